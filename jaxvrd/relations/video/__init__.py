"""Segment predictors. Each module of `models` holds one, under the name `Model`."""
