"""Forgeries, and the genuine pictures most like them, made from genuine photos."""
