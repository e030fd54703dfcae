"""Relations in videos."""
