"""From results to records: printing aside, all that `srmgap predict` does with a verdict."""
