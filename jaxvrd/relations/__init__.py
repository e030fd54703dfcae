"""Relation models, their losses and their predictors: `image` for pairs of boxes, `video` for pairs of tracklets."""
