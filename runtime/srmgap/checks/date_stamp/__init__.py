"""Finding the date that a camera printed in a corner of its photo, which is no forgery."""
