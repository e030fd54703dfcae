"""Objects and relations in one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from jaxvrd.core import limits
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import suppress
from jaxvrd.core.records.checks import as_boxes, as_ids, finite, known_ids, require_pixels
from jaxvrd.core.records.vocabulary import Labeller, Vocabulary


class Detection(NamedTuple):
    """One row of `Detections`."""

    label: str
    score: float
    box: np.ndarray  # [4]
    id: int | None


@dataclass(frozen=True, eq=False, init=False)
class Detections:
    """The objects of one image or frame. An index gives a `Detection`.

    Args:
        boxes: [N, 4] as x1, y1, x2, y2 in pixels, ends included.
        labels: [N] class names.
        scores: [N] confidences; 1 if left out.
        features: [N, D] appearance, for a model that was trained on such features.
        ids: [N] whole numbers, alike for one object in all frames of a video. -1 is unknown.
        encoder: the fingerprint of the `RegionEncoder` that made the features, if one did.

    Example:
        >>> found = Detections([[130, 30, 189, 169], [70, 100, 269, 229]], ["person", "horse"], [0.9, 0.8])
        >>> found[1].label, found[1].score
        ('horse', 0.8)
    """

    boxes: np.ndarray
    labels: tuple[str, ...]
    scores: np.ndarray
    features: np.ndarray | None
    ids: np.ndarray | None
    encoder: str

    def __init__(
        self,
        boxes: ArrayLike,
        labels: Sequence[str],
        scores: ArrayLike | None = None,
        features: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        encoder: str = "",
    ) -> None:
        require(not isinstance(labels, str), "labels must be a list, with one class name for each box.")
        limits.BOXES.check(len(labels))
        boxes = as_boxes(boxes)
        require_pixels(boxes)
        scores = np.ones(len(boxes)) if scores is None else finite(scores, "the scores")
        require(len(labels) == len(boxes) and scores.shape == (len(boxes),), "each box needs one label and one score.")
        named = all(isinstance(label, str) and label.strip() for label in labels)
        require(named, "labels must be class names, not numbers or blanks.")
        require((scores >= 0).all(), "scores must not be negative. Give probabilities, not logits.")
        if features is not None:
            features = finite(features, "the features").astype(np.float32)
            require(features.ndim == 2 and len(features) == len(boxes), "features must be [boxes, D].")
        if ids is not None:
            ids = as_ids(ids, len(boxes))
        labels = tuple(map(str, labels))
        vars(self).update(boxes=boxes, labels=labels, scores=scores, features=features, ids=ids, encoder=encoder)

    @classmethod
    def unchecked(
        cls,
        boxes: np.ndarray,
        labels: tuple[str, ...],
        scores: np.ndarray,
        features: np.ndarray | None,
        ids: np.ndarray,
    ) -> Self:
        """From values that come out of checked ones. Checking them again would take a sixth of a tracker's time."""
        made = object.__new__(cls)
        vars(made).update(boxes=boxes, labels=labels, scores=scores, features=features, ids=ids, encoder="")
        return made

    @classmethod
    def from_arrays(cls, *arrays: Any, **named: Any) -> Self:
        """The same as the constructor.

        Example:
            >>> len(Detections.from_arrays([[0, 0, 9, 9]], ["dog"], scores=[0.5]))
            1
        """
        return cls(*arrays, **named)

    @classmethod
    def from_supervision(cls, detections: Any, names: Any = None) -> Self:
        """Converts a `supervision.Detections`, whose boxes leave out their ends. `tracker_id` gives the ids.

        Args:
            detections: anything with its attributes.
            names: a list or a dict of class names by `class_id`, unless it carries `class_name`.

        Example:
            >>> from types import SimpleNamespace
            >>> given = SimpleNamespace(xyxy=np.array([[0, 0, 10, 20]]), class_id=[1], confidence=None, tracker_id=[7])
            >>> found = Detections.from_supervision(given, ["cat", "dog"])
            >>> found.boxes.tolist(), found[0].label, found[0].id
            ([[0.0, 0.0, 9.0, 19.0]], 'dog', 7)
        """
        if not len(detections.xyxy):
            return cls([], [])
        labels = detections.data.get("class_name") if names is None else [names[i] for i in detections.class_id]
        require(labels is not None, "these detections carry no class names. Use Detections.from_supervision(d, names).")
        corners = as_boxes(detections.xyxy)
        require_pixels(corners)
        boxes = np.hstack([corners[:, :2], np.maximum(corners[:, 2:] - 1, corners[:, :2])])
        return cls(boxes, labels, detections.confidence, ids=getattr(detections, "tracker_id", None))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, row: int) -> Detection:
        (identity,) = known_ids(None if self.ids is None else self.ids[[row]], 1)
        return Detection(self.labels[row], float(self.scores[row]), self.boxes[row], identity)

    def take(self, rows: np.ndarray) -> Self:
        """The objects at some indices [n], or where a mask [N] is true.

        Example:
            >>> found = Detections([[0, 0, 9, 9], [20, 0, 29, 9]], ["cat", "dog"], [0.2, 0.9])
            >>> found.take(found.scores > 0.5).labels
            ('dog',)
        """
        rows = np.arange(len(self))[rows]
        features, ids = (None if own is None else own[rows] for own in (self.features, self.ids))
        labels = tuple(self.labels[row] for row in rows)
        return replace(
            self, boxes=self.boxes[rows], labels=labels, scores=self.scores[rows], features=features, ids=ids
        )

    def distinct(self, threshold: float) -> Self:
        """What non-maximum suppression keeps, best first. A box suppresses its own class above this IoU.

        Example:
            >>> boxes = [[0, 0, 99, 99], [20, 0, 119, 99], [40, 0, 139, 99]]
            >>> Detections(boxes, ["dog"] * 3, [0.9, 0.8, 0.7]).distinct(0.5).scores.tolist()
            [0.9, 0.7]
        """
        return self.take(suppress(self.boxes, self.scores, threshold, Labeller().number(self.labels)))


class ImageRelation(NamedTuple):
    """One row of `ImageRelations`. The ids are rows of its `objects`."""

    subject: str
    predicate: str
    object: str
    score: float
    subject_box: np.ndarray  # [4]
    object_box: np.ndarray  # [4]
    subject_id: int | None
    object_id: int | None

    def record(self) -> dict[str, Any]:
        """Its entry in a predictions file, with the boxes still arrays."""
        boxes = {"sub_box": self.subject_box, "obj_box": self.object_box}
        return {"triplet": list(self[:3]), "score": self.score} | id_fields(self.subject_id, self.object_id) | boxes


def id_fields(subject_id: int | None, object_id: int | None) -> dict[str, int]:
    """A record's ids, where they are known."""
    return {key: value for key, value in (("subject_id", subject_id), ("object_id", object_id)) if value is not None}


def plain(record: dict[str, Any]) -> dict[str, Any]:
    """A record with lists in place of its arrays."""
    return {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in record.items()}


@dataclass(frozen=True, eq=False)
class ImageRelations:
    """An image's relations as arrays. An index or a loop gives `ImageRelation`s, and a slice gives fewer relations.

    Example:
        >>> best = image_relations[0]
        >>> best.subject, image_relations.objects[best.object_id].label
        ('person', 'horse')
    """

    vocabulary: Vocabulary
    triplets: np.ndarray  # [R, 3]
    scores: np.ndarray  # [R]
    boxes: np.ndarray  # [R, 2, 4], subject and object
    ids: np.ndarray | None = None  # [R, 2], rows of `objects`
    objects: Detections | None = None

    def __len__(self) -> int:
        return len(self.scores)

    @overload
    def __getitem__(self, row: int) -> ImageRelation: ...

    @overload
    def __getitem__(self, row: slice | np.ndarray) -> Self: ...

    def __getitem__(self, row: int | slice | np.ndarray) -> ImageRelation | Self:
        ids = None if self.ids is None else self.ids[row]
        if not isinstance(row, int | np.integer):
            return replace(self, triplets=self.triplets[row], scores=self.scores[row], boxes=self.boxes[row], ids=ids)
        subject_box, object_box = self.boxes[row]
        names = self.vocabulary.names(self.triplets[row])
        return ImageRelation(*names, float(self.scores[row]), subject_box, object_box, *known_ids(ids, 2))

    def __iter__(self) -> Iterator[ImageRelation]:
        return (self[row] for row in range(len(self)))

    def to_dict(self) -> dict[str, list[dict[str, Any]]]:
        """The `objects` and the `relations` as plain values, ready for JSON.

        Example:
            >>> image_relations.to_dict()["objects"][0]
            {'id': 0, 'label': 'person', 'score': 0.9, 'box': [130.0, 30.0, 189.0, 169.0]}
        """
        found = [self.objects[row] for row in range(len(self.objects))] if self.objects else []
        objects = [
            {"id": row, "label": own.label, "score": own.score, "box": own.box.tolist()}
            | ({} if own.id is None else {"track_id": own.id})
            for row, own in enumerate(found)
        ]
        return {"objects": objects, "relations": [plain(relation.record()) for relation in self]}


@dataclass(frozen=True, eq=False)
class ImageAnnotation:
    """One image's ground truth."""

    name: str
    boxes: np.ndarray  # [N, 4], the distinct objects
    classes: np.ndarray  # [N]
    rows: np.ndarray  # [R, 3]: the subject's index in boxes, the predicate, the object's index
    source: int = 0  # which of the datasets that were joined it comes from
    refuted: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int32))  # rows that a reviewer removed

    @property
    def pairs(self) -> np.ndarray:
        return self.rows[:, ::2]

    @property
    def triplets(self) -> np.ndarray:
        return np.stack([self.classes[self.rows[:, 0]], self.rows[:, 1], self.classes[self.rows[:, 2]]], 1)

    def detections(self, vocabulary: Vocabulary) -> Detections:
        return Detections(self.boxes, [vocabulary.objects[index] for index in self.classes])

    def relations(self, vocabulary: Vocabulary) -> ImageRelations:
        boxes = self.boxes[self.pairs].astype(np.float64)
        return ImageRelations(vocabulary, self.triplets, np.ones(len(boxes)), boxes)
