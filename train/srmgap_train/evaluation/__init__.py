"""A model's accuracy on labelled pictures and video."""
