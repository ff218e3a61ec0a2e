"""Finding a part of the picture that has stopped while the rest lives."""
