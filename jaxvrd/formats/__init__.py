"""Every reader and writer. Boxes leave here as [x1, y1, x2, y2] in pixels, ends included."""
