"""Whole jobs: from media to relations, and sweeps over association settings."""
