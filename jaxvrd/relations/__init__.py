"""Relation models as pure Flax modules: `image` for pairs of boxes, `video` for pairs of tracklets."""
