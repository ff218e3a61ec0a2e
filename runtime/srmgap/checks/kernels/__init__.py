"""Calling the compiled inner loops of the matcher and the JPEG history."""
