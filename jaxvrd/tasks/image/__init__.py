"""Relations in images."""
