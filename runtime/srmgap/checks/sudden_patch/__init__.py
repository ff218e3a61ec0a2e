"""Finding a part of the picture that is replaced between one frame and the next."""
