"""The inner loops of the matcher and the JPEG history. `srmgap.checks.kernels` calls them."""
