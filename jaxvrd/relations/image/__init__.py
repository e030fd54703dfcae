"""Relations between the boxes of an image."""
