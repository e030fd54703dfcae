"""The relations of one image, predicted or annotated."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, overload

import numpy as np

from jaxvrd.core.records.checks import known_ids
from jaxvrd.core.records.detections import Detections
from jaxvrd.core.records.vocabulary import Vocabulary


class ImageRelation(NamedTuple):
    """One row of `ImageRelations`. The ids are rows of its `objects`.

    Example:
        >>> best = image_relations[0]
        >>> best.subject, best.subject_box.tolist()
        ('person', [130.0, 30.0, 189.0, 169.0])
    """

    subject: str
    predicate: str
    object: str
    score: float
    subject_box: np.ndarray  # [4], as x1, y1, x2, y2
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
    """Replaces a record's arrays with lists."""
    return {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in record.items()}


@dataclass(frozen=True, eq=False)
class ImageRelations:
    """An image's relations as arrays. An index or a loop gives `ImageRelation`s, and a slice gives fewer relations.

    Example:
        >>> best = image_relations[0]
        >>> best.subject, image_relations.objects[best.object_id].label
        ('person', 'horse')
    """

    vocabulary: Vocabulary  # the names of the classes and predicates
    triplets: np.ndarray  # [R, 3]: subject class, predicate and object class, as indices into the vocabulary
    scores: np.ndarray  # [R]
    boxes: np.ndarray  # [R, 2, 4], subject and object
    ids: np.ndarray | None = None  # [R, 2], rows of `objects`
    objects: Detections | None = None  # all that were detected, related or not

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

    def exchanged(self, rows: np.ndarray) -> Self:
        """Swaps subject and object where the mask `rows` [R] is true, as a passive predicate needs."""
        triplets = np.where(rows[:, None], self.triplets[:, ::-1], self.triplets)
        boxes = np.where(rows[:, None, None], self.boxes[:, ::-1], self.boxes)
        ids = None if self.ids is None else np.where(rows[:, None], self.ids[:, ::-1], self.ids)
        return replace(self, triplets=triplets, boxes=boxes, ids=ids)

    def to_dict(self) -> dict[str, list[dict[str, Any]]]:
        """The `objects` and the `relations` as plain values, ready for JSON.

        Example:
            >>> image_relations.to_dict()["objects"][0]
            {'id': 0, 'label': 'person', 'score': 0.9, 'box': [130.0, 30.0, 189.0, 169.0]}
        """
        objects = []
        for row, (label, score, box, track_id) in enumerate(self.objects or ()):
            record = {"id": row, "label": label, "score": score, "box": box.tolist()}
            if track_id is not None:
                record["track_id"] = track_id
            objects.append(record)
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
    # [k, 3] triplets, for an image that is labelled only with actions. Any box that it has is then the subject's.
    actions: np.ndarray | None = None

    @property
    def pairs(self) -> np.ndarray:
        return self.rows[:, ::2]

    @property
    def triplets(self) -> np.ndarray:
        if self.actions is not None:
            return self.actions
        return np.stack([self.classes[self.rows[:, 0]], self.rows[:, 1], self.classes[self.rows[:, 2]]], 1)

    def detections(self, vocabulary: Vocabulary) -> Detections:
        return Detections(self.boxes, [vocabulary.objects[index] for index in self.classes])

    def relations(self, vocabulary: Vocabulary) -> ImageRelations:
        boxes = self.boxes[self.pairs].astype(np.float64)
        return ImageRelations(vocabulary, self.triplets, np.ones(len(boxes)), boxes)
