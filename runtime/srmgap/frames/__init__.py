"""Pixels on their way in: frames, their formats, picture files, and which parts count."""
