"""Which pairs are looked at. A crop costs a third of a detector's pass, so there is a budget."""

from dataclasses import dataclass

import numpy as np

from jaxvrd.core.geometry import enclosing
from jaxvrd.core.records import Detections
from jaxvrd.formats.images import ImageSource
from jaxvrd.vision.protocols import RegionEncoder
from jaxvrd.vision.siglip.model import DIMENSION

CROPS = 8  # for an image


@dataclass(frozen=True)
class BestPairs:
    """The `Look` of an image: its most promising pairs."""

    encoder: RegionEncoder
    image: ImageSource
    budget: int = CROPS

    def __call__(self, objects: Detections, pairs: np.ndarray, promise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.argsort(-promise, kind="stable")[: min(self.budget, np.count_nonzero(promise))]
        return rows, describe_pairs(self.encoder, self.image, objects.boxes[pairs[rows]])


def describe_pairs(encoder: RegionEncoder, image: ImageSource, boxes: np.ndarray) -> np.ndarray:
    """Vectors [n, D] of the crops around pairs of boxes [n, 2, 4]."""
    if not len(boxes):
        return np.zeros((0, DIMENSION), np.float32)
    around, places = _distinct_unions(boxes)
    # Each crop goes as an image of its own, so that a cache keeps it whichever others are wanted with it.
    return np.concatenate(encoder.regions([image] * len(around), list(around[:, None])))[places]


def describe_unions(encoder: RegionEncoder, image: ImageSource, boxes: np.ndarray) -> np.ndarray:
    """The same from an encoder that describes all of an image's regions in one pass."""
    around, places = _distinct_unions(boxes)
    return encoder.regions([image], [around])[0][places] if len(boxes) else np.zeros((0, 0), np.float32)


def union_boxes(boxes: np.ndarray) -> np.ndarray:
    """[n, 4]: the whole pixels around pairs of boxes [n, 2, 4]."""
    return enclosing(boxes[:, 0], boxes[:, 1]).round() + 0.0  # no -0.0, whose bytes would differ in a cache's key


def _distinct_unions(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    around, places = np.unique(union_boxes(boxes), axis=0, return_inverse=True)
    return around, places.ravel()
