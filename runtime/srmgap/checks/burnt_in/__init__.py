"""Finding the clock, name and logo that a camera draws on its own frames."""
