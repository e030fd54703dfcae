"""Datasets: TFDS builders (in `builders`), their splits, generated stand-ins, and batching."""
