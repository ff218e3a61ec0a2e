"""Finding a box that was wiped by drawing its edges inward, as video editors remove a logo."""
