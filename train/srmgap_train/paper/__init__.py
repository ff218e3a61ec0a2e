"""The experiments of the SRM-GAP paper."""
