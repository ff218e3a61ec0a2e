"""What a reviewer is given, made from records."""
