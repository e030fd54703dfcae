"""Images on square canvases, with their boxes: the examples of a detector."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from jaxvrd.core.arrays import capacity, pad_to, stack
from jaxvrd.core.errors import require
from jaxvrd.core.records import ImageAnnotation
from jaxvrd.formats.images import ImageSource, resize
from jaxvrd.vision.boxes import to_continuous
from jaxvrd.vision.faster_rcnn.model import Targets
from jaxvrd.vision.network import Scaling

_CACHED_BYTES = 2**28


class CanvasTable:
    """The images of a split that have boxes. They are read as they are drawn, and a bounded number are kept."""

    def __init__(
        self, sources: Sequence[ImageSource], images: Sequence[ImageAnnotation], side: int, mirror: bool
    ) -> None:
        self._examples = [(source, image) for source, image in zip(sources, images, strict=True) if len(image.boxes)]
        require(self._examples, "The training split has no boxes. Annotate some, or check --data.")
        self._side, self._mirror = side, mirror
        self._rows = capacity(max(len(image.boxes) for image in images), 4)
        self._scaled = lru_cache(_CACHED_BYTES // (3 * side**2))(self._scale)

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draws rows [count, 2]: an image's index, and whether it is flipped."""
        return rng.integers([len(self._examples), 1 + self._mirror], size=(count, 2))

    def load(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, Targets]:
        """Canvases [B, side, side, 3], the images' sizes [B, 2] on them, and their objects."""
        return stack([self._example(*row) for row in rows.tolist()])

    def _example(self, index: int, flipped: int) -> tuple[np.ndarray, np.ndarray, Targets]:
        pixels, boxes = self._scaled(index)
        if flipped:
            pixels = pixels[:, ::-1]
            boxes = boxes[:, [2, 1, 0, 3]]
            boxes[:, ::2] = pixels.shape[1] - boxes[:, ::2]
        fields = boxes, self._examples[index][1].classes, np.ones(len(boxes), bool)
        targets = Targets(*(pad_to(field, [self._rows]) for field in fields))
        return pad_to(pixels, (self._side, self._side)), np.array(pixels.shape[:2], np.int32), targets

    def _scale(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        source, image = self._examples[index]
        pixels = np.asarray(source)
        scaling = Scaling(self._side, self._side)
        boxes = to_continuous(image.boxes) * scaling.factors(pixels)
        return resize(pixels, *scaling(*pixels.shape[:2])), np.asarray(boxes, np.float32)
