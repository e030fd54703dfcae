"""Pairs of objects drawn from annotated images: the examples of the image models."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.errors import require
from jaxvrd.geometry import centre
from jaxvrd.records import ImageAnnotation


class PairTable:
    """A split's objects and rows, each in one array."""

    def __init__(self, images: Sequence[ImageAnnotation], predicates: int) -> None:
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
