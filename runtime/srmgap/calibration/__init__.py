"""Thresholds from genuine pictures and video, for a chosen false-alarm rate."""

from srmgap.calibration.outcome import DEFAULT_RATE, Calibration, calibrate, refuse_forgeries

__all__ = ["DEFAULT_RATE", "Calibration", "calibrate", "refuse_forgeries"]
