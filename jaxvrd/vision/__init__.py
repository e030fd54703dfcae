"""Detectors and region encoders: each network with its weights, and the feature cache.

Inside the networks a box is continuous, as they were trained: its width is x2 - x1.
"""

DEFAULT_DETECTOR = "detr+owlvit"  # defined here, so that a command's help can name it without importing JAX
