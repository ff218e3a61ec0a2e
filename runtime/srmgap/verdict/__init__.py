"""What users get back: results, alarms, overlays and reports."""
