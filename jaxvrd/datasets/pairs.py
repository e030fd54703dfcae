"""Pairs of objects drawn from annotated images: the examples of the image models."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import centre, enclosing, size
from jaxvrd.core.records import ImageAnnotation
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.relations.image.inputs import Pairs, union_boxes
from jaxvrd.relations.scopes import ScopeTable

_MAX_LAYOUTS = 1024


def typical_layouts(boxes: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """A sample of related pairs' boxes [n, 2, 4], each pair scaled to 1,000 pixels; and the rows that were drawn."""
    rows = np.random.default_rng(0).integers(len(boxes), size=min(_MAX_LAYOUTS, len(boxes)))
    around = enclosing(boxes[rows, :1], boxes[rows, 1:])
    scaled = (boxes[rows] - np.tile(around[..., :2], 2)) * 1000 / size(around).max(-1, keepdims=True)
    return scaled.round().astype(int).tolist(), rows


class PairTable:
    """A split's objects and rows, each in one array. `features` [N, D] describe its `regions`, image after image."""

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

    @staticmethod
    def regions(image: ImageAnnotation) -> np.ndarray:
        """The boxes [n, 4] of an image that have features."""
        return image.boxes

    def sample(self, rng: np.random.Generator, count: int, negatives: float = 0, pasted: float = 0) -> np.ndarray:
        """Rows [count, 3], with about `negatives` unannotated pairs to each annotated one.

        Some datasets box only objects that are in a relation. So that a model meets bystanders too, a share `pasted`
        of the negatives joins a row's subject with the object of any other row.
        """
        wanted = int(count * negatives / (1 + negatives))
        unrelated = self._sample_unrelated(rng, wanted - int(pasted * wanted))
        if pasted:
            subjects, objects = self.rows[rng.integers(len(self.rows), size=(2, int(pasted * wanted))), [[0], [2]]]
            unrelated = np.concatenate([unrelated, self._unrelated_rows(subjects, objects)])
        return np.concatenate([self.rows[rng.integers(len(self.rows), size=count - len(unrelated))], unrelated])

    def load(self, rows: np.ndarray) -> tuple[Pairs, np.ndarray]:
        """The pairs of some rows, and their predicates."""
        ends = rows[:, ::2]
        features = None if self._features is None else self._features[ends]
        return Pairs(self.classes[ends], self.boxes[ends], features), rows[:, 1].astype(np.int32)

    def layouts(self) -> tuple[list[Any], list[Any]]:
        """The `typical_layouts`, and their classes [n][2]."""
        ends = self.rows[:, ::2]
        layouts, rows = typical_layouts(self.boxes[ends])
        return layouts, self.classes[ends[rows]].tolist()

    def rightwards(self) -> np.ndarray:
        """For each row, the sign of the subject's offset to the right of the object."""
        across = centre(self.boxes)[:, 0]
        return np.sign(across[self.rows[:, 0]] - across[self.rows[:, 2]])

    def _sample_unrelated(self, rng: np.random.Generator, count: int) -> np.ndarray:
        images = np.searchsorted(self._pairs_before, rng.integers(self._pairs_before[-1], size=3 * count), "right")
        subjects, objects = self._firsts[images] + rng.integers(self._counts[images], size=(2, len(images)))
        return self._unrelated_rows(subjects, objects)[:count]

    def _unrelated_rows(self, subjects: np.ndarray, objects: np.ndarray) -> np.ndarray:
        codes = self._codes(subjects, objects)
        nearest = self._annotated.take(np.searchsorted(self._annotated, codes), mode="clip")
        rows = np.column_stack([subjects, np.full(len(codes), self._unrelated), objects])
        return rows[(subjects != objects) & (nearest != codes)]

    def _codes(self, subjects: np.ndarray, objects: np.ndarray) -> np.ndarray:
        return subjects.astype(np.int64) * len(self.boxes) + objects


class UnionTable(PairTable):
    """For a model that `SEES_UNION`: the features describe the box around each annotated pair."""

    @staticmethod
    def regions(image: ImageAnnotation) -> np.ndarray:
        """The union box of each distinct pair, sorted by subject and then by object."""
        return union_boxes(image.boxes[np.unique(image.pairs, axis=0)])

    def load(self, rows: np.ndarray) -> tuple[Pairs, np.ndarray]:
        assert self._features is not None
        ends = rows[:, ::2]
        unions = self._features[np.searchsorted(self._annotated, self._codes(*ends.T))]
        return Pairs(self.classes[ends], self.boxes[ends], None, unions), rows[:, 1].astype(np.int32)


class MultiLabelTable(PairTable):
    """Each pair that has a row, true or refuted, is one example, whose labels are all its predicates.

    A predicate that a pair lacks is false only within its image's scope, and only if no earlier scope overrules it.
    """

    def __init__(self, dataset: ImageDataset, features: np.ndarray | None = None) -> None:
        images, predicates = dataset.split("train"), len(dataset.vocabulary.predicates)
        super().__init__(images, predicates, features)
        refuted = [
            image.refuted + np.array([first, 0, first]) for image, first in zip(images, self._firsts, strict=True)
        ]
        rows = np.concatenate([*refuted, self.rows])
        codes = self._codes(rows[:, 0], rows[:, 2])
        self._annotated, first, pair = np.unique(codes, return_index=True, return_inverse=True)
        self._labels = np.full((len(first) + 1, predicates), NONE, np.int8)  # the last row is for unrelated pairs
        self._labels[pair, rows[:, 1]] = 0
        self._labels[pair[-len(self.rows) :], self.rows[:, 1]] = 1
        self.rows = np.column_stack([rows[first, 0], np.arange(len(first)), rows[first, 2]])
        self._unrelated = len(first)

        self._scopes = ScopeTable.of(dataset.scopes, np.arange(len(dataset.vocabulary.objects)), predicates)
        self._sources = np.repeat([image.source for image in images], self._counts)
        self._in_scope = self._scopes.subjects[self.classes, self._sources]

    def load(self, rows: np.ndarray) -> tuple[Pairs, np.ndarray]:
        """The pairs of some rows, and their labels [B, predicates]: 1, 0, or NONE if not judged."""
        pairs, _ = super().load(rows)
        source = self._sources[rows[:, 0]]
        overruled = self._scopes.overruled(pairs.classes[:, 0], pairs.classes[:, 1], source)
        judged = self._scopes.predicates[source] & ~overruled
        labels = self._labels[rows[:, 1]]
        outside_scope = np.where(overruled, NONE, labels)
        return pairs, np.where(judged, labels == 1, outside_scope).astype(np.int8)

    def _unrelated_rows(self, subjects: np.ndarray, objects: np.ndarray) -> np.ndarray:
        kept = self._in_scope[subjects]
        return super()._unrelated_rows(subjects[kept], objects[kept])
