"""Pairs of objects drawn from annotated images: the examples of the image models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.core.geometry import centre, enclosing, size
from jaxvrd.core.records import ImageAnnotation
from jaxvrd.relations.image.inputs import Pairs

_LAYOUTS = 1024


class PairTable:
    """A split's objects and rows, each in one array. `features` [objects, D] describe them, image after image."""

    def __init__(self, images: Sequence[ImageAnnotation], predicates: int, features: np.ndarray | None = None) -> None:
        self._features = features
        self._counts = np.array([len(image.boxes) for image in images])
        self._firsts = np.cumsum(self._counts) - self._counts
        self.boxes = np.concatenate([image.boxes for image in images]).astype(np.float32)
        self.classes = np.concatenate([image.classes for image in images])
        self.rows = np.concatenate(
            [image.rows + np.array([first, 0, first]) for image, first in zip(images, self._firsts, strict=True)]
        )
        require(len(self.rows), "The training split has no relations. Annotate some, or check --data.")
        self._unrelated = predicates  # the outcome after the last predicate
        self._annotated = np.unique(self._codes(self.rows[:, 0], self.rows[:, 2]))
        self._pairs_before = np.cumsum(self._counts**2)

    def sample(self, rng: np.random.Generator, count: int, negatives: float = 0) -> np.ndarray:
        """Rows [count, 3], with about `negatives` unannotated pairs to each annotated one."""
        unrelated = self._unannotated(rng, int(count * negatives / (1 + negatives)))
        return np.concatenate([self.rows[rng.integers(len(self.rows), size=count - len(unrelated))], unrelated])

    def load(self, rows: np.ndarray) -> tuple[Pairs, np.ndarray]:
        """The pairs of some rows, and their predicates."""
        ends = rows[:, ::2]
        features = None if self._features is None else self._features[ends]
        return Pairs(self.classes[ends], self.boxes[ends], features), rows[:, 1].astype(np.int32)

    def layouts(self) -> list[Any]:
        """[n][2][4]: typical arrangements of related pairs, each scaled to 1,000 pixels."""
        boxes = self.boxes[self.sample(np.random.default_rng(0), min(_LAYOUTS, len(self.rows)))[:, ::2]]
        around = enclosing(boxes[:, :1], boxes[:, 1:])
        scaled = (boxes - np.tile(around[..., :2], 2)) * 1000 / size(around).max(-1, keepdims=True)
        return scaled.round().astype(int).tolist()

    def rightwards(self) -> np.ndarray:
        """For each row, the sign of the subject's offset to the right of the object."""
        across = centre(self.boxes)[:, 0]
        return np.sign(across[self.rows[:, 0]] - across[self.rows[:, 2]])

    def _unannotated(self, rng: np.random.Generator, count: int) -> np.ndarray:
        images = np.searchsorted(self._pairs_before, rng.integers(self._pairs_before[-1], size=3 * count), "right")
        subjects, objects = self._firsts[images] + rng.integers(self._counts[images], size=(2, len(images)))
        codes = self._codes(subjects, objects)
        nearest = self._annotated.take(np.searchsorted(self._annotated, codes), mode="clip")
        rows = np.column_stack([subjects, np.full(len(codes), self._unrelated), objects])
        return rows[(subjects != objects) & (nearest != codes)][:count]

    def _codes(self, subjects: np.ndarray, objects: np.ndarray) -> np.ndarray:
        return subjects.astype(np.int64) * len(self.boxes) + objects
