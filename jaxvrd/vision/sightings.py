"""What DETR and OWL-ViT put forward in one image, before it is scored."""

from typing import NamedTuple

import numpy as np


class Sighting(NamedTuple):
    """What OWL-ViT sees in one image."""

    boxes: np.ndarray  # [N, 4]
    logits: np.ndarray  # [N, names of the queries]
    pixels: int  # the image's area


class Candidates(NamedTuple):
    boxes: np.ndarray  # [n, 4]
    classes: np.ndarray  # [n], among the wanted ones
    features: np.ndarray  # [n, F], for the detector's calibration
