"""What an encoder sees of one picture: its patches, and a vector for the whole and for each object."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.geometry import area
from jaxvrd.core.records import Detections
from jaxvrd.relations.scene.inputs import Sight
from jaxvrd.vision.patches import Patches, crop, patches_of

CROPS = 3  # passes of the encoder for a picture
_SMALL = 0.05  # the share of the picture under which a person gets a close-up: about ten of SigLIP's patches
_LIKELY = 0.5  # the least score of such a person


def pool_regions(patches: Patches, boxes: np.ndarray) -> Sight:
    """The sight of some boxes [N, 4] of a picture."""
    return Sight(patches.size, patches.tokens, patches.with_whole(boxes), np.zeros(len(boxes), bool))


def mean_sight(sights: Sequence[Sight]) -> Sight:
    """One sight for several frames of the same objects. It has the middle frame's patches."""
    sums = np.sum([sight.vectors for sight in sights], 0)
    return sights[len(sights) // 2]._replace(vectors=sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9))


def look(image: np.ndarray, patches: Patches, objects: Detections, people: np.ndarray, crops: int) -> Sight:
    """The sight of a picture's objects, from its `patches` and up to `crops - 1` close-ups of small `people` [N]."""
    sight = pool_regions(patches, objects.boxes)
    small = people & (objects.scores >= _LIKELY) & (area(objects.boxes) < _SMALL * np.prod(patches.size))
    by_weight = np.argsort(-objects.scores * area(objects.boxes), kind="stable")
    rows = by_weight[small[by_weight]][: crops - 1]
    close_ups = patches_of(patches.encoder, [crop(image, box) for box in objects.boxes[rows]])
    for row, close_up in zip(rows, close_ups, strict=True):
        sight.vectors[1 + row] = pool_regions(close_up, np.zeros((0, 4))).vectors[0]
    sight.close[rows] = True
    return sight
