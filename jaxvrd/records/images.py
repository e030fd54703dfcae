"""Objects and relations in one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxvrd import limits
from jaxvrd.errors import require
from jaxvrd.geometry import iou
from jaxvrd.records.checks import as_boxes, finite, require_pixels
from jaxvrd.records.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: np.ndarray  # [N, 4]
    labels: tuple[str, ...]  # [N]
    scores: np.ndarray  # [N]
    features: np.ndarray | None = None  # [N, D], pooled regions

    @classmethod
    def from_arrays(cls, boxes: Any, labels: Sequence[str], scores: Any = None, features: Any = None) -> "Detections":
        """Checks boxes [N, 4] as x1, y1, x2, y2 in pixels, their class names, and scores (1 if left out)."""
        limits.BOXES.check(len(boxes))
        boxes = as_boxes(boxes)
        require_pixels(boxes)
        scores = np.ones(len(boxes)) if scores is None else finite(scores, "the scores")
        features = None if features is None else finite(features, "the features").astype(np.float32)
        require(len(labels) == len(boxes) and scores.shape == (len(boxes),), "each box needs one label and one score.")
        require(
            features is None or (features.ndim == 2 and len(features) == len(boxes)), "features must be [boxes, D]."
        )
        require(
            all(isinstance(label, str) and label.strip() for label in labels),
            "labels must be class names, not numbers or blanks.",
        )
        require((scores >= 0).all(), "scores must not be negative. Give probabilities, not logits.")
        return cls(boxes, tuple(map(str, labels)), scores, features)

    @classmethod
    def from_supervision(cls, detections: Any, names: Any = None) -> "Detections":
        """Converts a `supervision.Detections`. `names` maps its class ids, unless it carries `class_name`."""
        if not len(detections.xyxy):
            return cls.from_arrays([], [])
        labels = detections.data.get("class_name") if names is None else [names[i] for i in detections.class_id]
        require(labels is not None, "these detections carry no class names. Use Detections.from_supervision(d, names).")
        return cls.from_arrays(detections.xyxy, labels, detections.confidence)

    def __len__(self) -> int:
        return len(self.boxes)

    def take(self, rows: np.ndarray) -> "Detections":
        features = None if self.features is None else self.features[rows]
        return Detections(self.boxes[rows], tuple(self.labels[row] for row in rows), self.scores[rows], features)

    def best(self, count: int, least: float = 0) -> "Detections":
        order = np.argsort(-self.scores, kind="stable")[:count]
        return self.take(order[self.scores[order] >= least])

    def distinct(self, overlap: float) -> "Detections":
        """Without any box that overlaps a better one of its class by more than this."""
        labels, index = np.array(self.labels), np.arange(len(self))
        better = (self.scores[:, None] > self.scores) | (
            (self.scores[:, None] == self.scores) & (index[:, None] < index)
        )
        covers = better & (labels[:, None] == labels) & (iou(self.boxes[:, None], self.boxes) > overlap)
        return self.take(index[~covers.any(0)])


class ImageRelation(NamedTuple):
    subject: str
    predicate: str
    object: str
    score: float
    subject_box: np.ndarray  # [4]
    object_box: np.ndarray  # [4]


@dataclass(frozen=True, eq=False)
class ImageRelations:
    """An image's relations as arrays. Indexing or iterating gives `ImageRelation`s."""

    vocabulary: Vocabulary
    triplets: np.ndarray  # [R, 3]
    scores: np.ndarray  # [R]
    boxes: np.ndarray  # [R, 2, 4], subject and object

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, row: Any) -> Any:
        if not isinstance(row, int | np.integer):
            return ImageRelations(self.vocabulary, self.triplets[row], self.scores[row], self.boxes[row])
        return ImageRelation(*self.vocabulary.names(self.triplets[row]), float(self.scores[row]), *self.boxes[row])

    def __iter__(self) -> Iterator[ImageRelation]:
        return (self[row] for row in range(len(self)))


@dataclass(frozen=True, eq=False)
class ImageAnnotation:
    name: str
    boxes: np.ndarray  # [N, 4], the distinct objects
    classes: np.ndarray  # [N]
    rows: np.ndarray  # [R, 3]: the subject's index in boxes, the predicate, the object's index

    @property
    def pairs(self) -> np.ndarray:
        return self.rows[:, ::2]

    @property
    def triplets(self) -> np.ndarray:
        return np.stack([self.classes[self.rows[:, 0]], self.rows[:, 1], self.classes[self.rows[:, 2]]], 1)

    def detections(self, vocabulary: Vocabulary) -> Detections:
        labels = tuple(vocabulary.objects[index] for index in self.classes)
        return Detections(self.boxes.astype(np.float64), labels, np.ones(len(labels)))

    def relations(self, vocabulary: Vocabulary) -> ImageRelations:
        boxes = self.boxes[self.pairs].astype(np.float64)
        return ImageRelations(vocabulary, self.triplets, np.ones(len(boxes)), boxes)
