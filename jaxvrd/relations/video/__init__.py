"""Relations between the tracklets of a segment."""
