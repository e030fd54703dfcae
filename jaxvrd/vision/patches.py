"""Encoders that see a whole picture once, and describe any region of it from its patches."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from jaxvrd.formats.weights import Published

LOGIT_SCALE = 117.3  # SigLIP's learned factor from a cosine to a logit
_CROP_MARGIN = 0.1  # of a box's size, added on each side of a crop


class PatchEncoder(Protocol):
    """Makes the patch tokens that a `SceneModel` reads. A subclass needs only `fingerprint` and `patches`.

    Example:
        >>> from PIL import Image
        >>> class Colours(PatchEncoder):
        ...     fingerprint = "colours-1"
        ...
        ...     def patches(self, images):
        ...         return np.array([np.asarray(Image.fromarray(image).resize((8, 8))) / 255 for image in images])
        >>> Colours().patches([image]).shape
        (1, 8, 8, 3)
    """

    NETWORKS: Sequence[Published] = ()  # the pretrained networks that jaxvrd downloads for it

    @property
    def fingerprint(self) -> str:
        """Changes whenever the tokens would."""

    def patches(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Tokens [B, rows, columns, D] of RGB images. The grid covers the whole image, and has one size for all."""

    def pool(self, tokens: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Unit vectors [R, D] of regions, from tokens [T, D] and the share [R, T] of each patch in each region."""
        sums = shares @ tokens
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)

    def sentences(self, texts: Sequence[str]) -> np.ndarray | None:
        """Unit vectors [N, D] of texts, in the space of `pool`. None if the encoder has no text tower."""
        return None

    def load(self) -> object:
        """Reads its weights ahead of their first use. It may be called from any thread."""
        return None


class Patches(NamedTuple):
    """An encoder's view of one picture."""

    encoder: PatchEncoder
    tokens: np.ndarray  # [rows, columns, D], in the half precision in which training keeps them
    size: tuple[int, int]  # the picture's width and height

    def picture_and_box_vectors(self, boxes: np.ndarray) -> np.ndarray:
        """Unit vectors [1 + N, D] of the whole picture, and then of some boxes [N, 4]."""
        rows, columns, width = self.tokens.shape
        shares = np.vstack([np.ones(rows * columns), patch_shares(boxes, self.size, (rows, columns))])
        return np.array(self.encoder.pool(self.tokens.reshape(-1, width).astype(np.float32), shares), np.float32)


def patches_of(encoder: PatchEncoder, images: Sequence[np.ndarray]) -> list[Patches]:
    """The encoder's view of each RGB image."""
    grids = np.asarray(encoder.patches(images), np.float16) if images else ()
    return [Patches(encoder, grid, (image.shape[1], image.shape[0])) for grid, image in zip(grids, images, strict=True)]


def patch_shares(boxes: np.ndarray, size: tuple[int, int], grid: tuple[int, int]) -> np.ndarray:
    """[N, rows * columns]: the share of each patch in each box [N, 4], in a picture of this width and height."""

    def along(low: np.ndarray, high: np.ndarray, length: int, cells: int) -> np.ndarray:
        edges = np.arange(cells)
        begins = np.maximum(low[:, None] * cells / length, edges)
        ends = np.minimum(high[:, None] * cells / length, edges + 1)
        return (ends - begins).clip(0, 1)

    rows = along(boxes[:, 1], boxes[:, 3] + 1, size[1], grid[0])
    columns = along(boxes[:, 0], boxes[:, 2] + 1, size[0], grid[1])
    return (rows[:, :, None] * columns[:, None]).reshape(len(boxes), grid[0] * grid[1])


def crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Cuts a box and its margin out of an image. Any part outside the image is left out."""
    margin = _CROP_MARGIN * (box[2:] - box[:2] + 1)
    limit = np.array(image.shape[1::-1])
    low = np.clip(np.round(box[:2] - margin), 0, limit - 1).astype(int)
    high = np.clip(np.round(box[2:] + 1 + margin), low + 1, limit).astype(int)
    return image[low[1] : high[1], low[0] : high[0]]
