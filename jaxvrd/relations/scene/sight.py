"""What an encoder sees of one picture: its patches, and a vector for the whole and for each object."""

import numpy as np

from jaxvrd.core.geometry import area
from jaxvrd.core.records import Detections
from jaxvrd.relations.scene.inputs import Sight
from jaxvrd.vision.patches import PatchEncoder, crop, patch_shares

CROPS = 3  # passes of the encoder for a picture
_SMALL = 0.05  # the share of the picture under which a person gets a close-up: about ten of SigLIP's patches
_LIKELY = 0.5  # the least score of such a person


def patches_of(encoder: PatchEncoder, images: list[np.ndarray]) -> np.ndarray:
    """Tokens [B, rows, columns, D], in the half precision in which training keeps them."""
    return np.asarray(encoder.patches(images), np.float16)


def pool_regions(encoder: PatchEncoder, patches: np.ndarray, size: tuple[int, int], boxes: np.ndarray) -> Sight:
    """The sight of some boxes [N, 4], from their picture's tokens [rows, columns, D]."""
    shares = patch_shares(boxes, size, (patches.shape[0], patches.shape[1]))
    tokens = patches.reshape(-1, patches.shape[-1]).astype(np.float32)
    vectors = encoder.pool(tokens, np.vstack([np.ones(len(tokens)), shares]))
    return Sight(size, patches, np.array(vectors, np.float32), np.zeros(len(boxes), bool))


def look(
    encoder: PatchEncoder, image: np.ndarray, patches: np.ndarray, objects: Detections, people: np.ndarray, crops: int
) -> Sight:
    """The sight of a picture's objects, from its `patches` and up to `crops - 1` close-ups of small `people` [N]."""
    height, width = image.shape[:2]
    sight = pool_regions(encoder, patches, (width, height), objects.boxes)
    small = people & (objects.scores >= _LIKELY) & (area(objects.boxes) < _SMALL * width * height)
    by_weight = np.argsort(-objects.scores * area(objects.boxes), kind="stable")
    rows = by_weight[small[by_weight]][: crops - 1]
    if len(rows):
        close_ups = patches_of(encoder, [crop(image, box) for box in objects.boxes[rows]])
        sight.vectors[1 + rows] = [
            pool_regions(encoder, tokens, (1, 1), np.zeros((0, 4))).vectors[0] for tokens in close_ups
        ]
        sight.close[rows] = True
    return sight
