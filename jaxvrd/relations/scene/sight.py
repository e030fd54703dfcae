"""What an encoder sees of one picture: its patches, and a vector for the whole and for each object."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.geometry import area
from jaxvrd.core.records import Detections
from jaxvrd.relations.scene.inputs import Sight
from jaxvrd.vision.patches import Patches, crop, patches_of

CROPS = 3  # passes of the encoder for a picture
_CLOSE_UP_MAX_AREA = 0.05  # as a share of the picture: about ten of SigLIP's patches
_CLOSE_UP_MIN_SCORE = 0.5


def pool_regions(patches: Patches, boxes: np.ndarray) -> Sight:
    """Pools a picture's patches into one vector for the whole picture, and one for each box [N, 4]."""
    return Sight(patches.size, patches.tokens, patches.picture_and_box_vectors(boxes), np.zeros(len(boxes), bool))


def mean_sight(sights: Sequence[Sight]) -> Sight:
    """Averages the sights of several frames of the same objects. The result has the middle frame's patches."""
    sums = np.sum([sight.vectors for sight in sights], 0)
    return sights[len(sights) // 2]._replace(vectors=sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9))


def look(image: np.ndarray, patches: Patches, objects: Detections, people: np.ndarray, crops: int) -> Sight:
    """The sight of a picture's objects, from its `patches` and up to `crops - 1` close-ups of small `people` [N]."""
    sight = pool_regions(patches, objects.boxes)
    is_small = area(objects.boxes) < _CLOSE_UP_MAX_AREA * np.prod(patches.size)
    needs_close_up = people & is_small & (objects.scores >= _CLOSE_UP_MIN_SCORE)
    order = np.argsort(-objects.scores * area(objects.boxes), kind="stable")
    rows = order[needs_close_up[order]][: crops - 1]
    close_ups = patches_of(patches.encoder, [crop(image, box) for box in objects.boxes[rows]])
    for row, close_up in zip(rows, close_ups, strict=True):
        sight.vectors[1 + row] = pool_regions(close_up, np.zeros((0, 4))).vectors[0]
    sight.close[rows] = True
    return sight
