"""PDFs: each picture at its own pixels, with whatever makes a viewer show something else."""
