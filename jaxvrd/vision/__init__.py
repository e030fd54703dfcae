"""Detectors and region encoders: each network with its weights, and the feature cache.

Inside the networks a box is continuous, as they were trained: its width is x2 - x1.
"""

DEFAULT_DETECTOR = "detr+owlvit"  # here, so that naming it in a command's help loads no network's code
