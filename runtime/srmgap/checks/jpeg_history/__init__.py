"""Finding a part of a picture that was not saved as JPEG together with the rest."""
