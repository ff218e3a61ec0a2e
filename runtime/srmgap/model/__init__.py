"""The model file, and what every backend shares: scoring, FP16 rounding and the probe."""
