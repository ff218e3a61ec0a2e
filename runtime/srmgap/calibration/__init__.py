"""Thresholds from genuine pictures and video, for a chosen false-alarm rate."""
