"""The objects of one image or frame."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from jaxvrd.core import limits
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.geometry import suppress
from jaxvrd.core.records.checks import as_boxes, as_float32, as_ids, finite, known_ids, require_pixels
from jaxvrd.core.records.vocabulary import Labeller

UNNAMED = "object"  # the label of a box without a class


class Detection(NamedTuple):
    """One row of `Detections`."""

    label: str
    score: float
    box: np.ndarray  # [4]
    id: int | None


@dataclass(frozen=True, eq=False, init=False)
class Detections:
    """The objects of one image or frame. An index or a loop gives a `Detection`.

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
        limits.CANDIDATES.check(len(labels))
        boxes = as_boxes(boxes)
        require_pixels(boxes)
        scores = np.ones(len(boxes)) if scores is None else finite(scores, "the scores")
        require(len(labels) == len(boxes) and scores.shape == (len(boxes),), "each box needs one label and one score.")
        named = all(isinstance(label, str) and label.strip() for label in labels)
        require(named, "labels must be class names, not numbers or blanks.")
        require((scores >= 0).all(), "scores must not be negative. Give probabilities, not logits.")
        if features is not None:
            features = as_float32(features, "the features")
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
        """Builds from values that were checked already. A second check would take a sixth of a tracker's time."""
        detections = object.__new__(cls)
        vars(detections).update(boxes=boxes, labels=labels, scores=scores, features=features, ids=ids, encoder="")
        return detections

    @classmethod
    def from_arrays(cls, *arrays: Any, **named: Any) -> Self:
        """The same as the constructor, with the same arguments.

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
            names: a list or a dict of class names by `class_id`, unless it carries `class_name`. A box with no
                class, or the `class_id` -1, is an `object`.

        Example:
            >>> from types import SimpleNamespace
            >>> given = SimpleNamespace(xyxy=np.array([[0, 0, 10, 20]]), class_id=[1], confidence=None, tracker_id=[7])
            >>> found = Detections.from_supervision(given, ["cat", "dog"])
            >>> found.boxes.tolist(), found[0].label, found[0].id
            ([[0.0, 0.0, 9.0, 19.0]], 'dog', 7)
        """
        if not len(detections.xyxy):
            return cls([], [])
        labels = _supervision_labels(detections, names)
        corners = as_boxes(detections.xyxy)
        require_pixels(corners)
        boxes = np.hstack([corners[:, :2], np.maximum(corners[:, 2:] - 1, corners[:, :2])])
        return cls(boxes, labels, detections.confidence, ids=getattr(detections, "tracker_id", None))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, row: int) -> Detection:
        (identity,) = known_ids(None if self.ids is None else self.ids[[row]], 1)
        return Detection(self.labels[row], float(self.scores[row]), self.boxes[row], identity)

    def __iter__(self) -> Iterator[Detection]:
        return (self[row] for row in range(len(self)))

    def take(self, rows: np.ndarray) -> Self:
        """Selects some of the objects.

        Args:
            rows: their indices [n], or a mask [N].

        Example:
            >>> found = Detections([[0, 0, 9, 9], [20, 0, 29, 9]], ["cat", "dog"], [0.2, 0.9])
            >>> found.take(found.scores > 0.5).labels
            ('dog',)
        """
        rows = np.arange(len(self))[rows]
        features = None if self.features is None else self.features[rows]
        ids = None if self.ids is None else self.ids[rows]
        labels = tuple(self.labels[row] for row in rows)
        return replace(
            self, boxes=self.boxes[rows], labels=labels, scores=self.scores[rows], features=features, ids=ids
        )

    def distinct(self, threshold: float) -> Self:
        """Applies non-maximum suppression, and returns the remaining objects, best first.

        Args:
            threshold: the IoU above which a box suppresses a weaker one of its class.

        Example:
            >>> boxes = [[0, 0, 99, 99], [20, 0, 119, 99], [40, 0, 139, 99]]
            >>> Detections(boxes, ["dog"] * 3, [0.9, 0.8, 0.7]).distinct(0.5).scores.tolist()
            [0.9, 0.7]
        """
        return self.take(suppress(self.boxes, self.scores, threshold, Labeller().number(self.labels)))


def _supervision_labels(detections: Any, names: Any) -> Sequence[str]:
    class_names = getattr(detections, "data", {}).get("class_name")
    if class_names is not None and (names is None or detections.class_id is None):
        return list(class_names)
    require(names is not None, "these detections carry no class names. Use Detections.from_supervision(d, names).")
    require(not isinstance(names, str), "names must be a list or a dict of class names by class_id.")
    by_id = dict(names) if isinstance(names, Mapping) else dict(enumerate(names))
    class_ids = [None] * len(detections.xyxy) if detections.class_id is None else detections.class_id
    labels = []
    for row, class_id in enumerate(class_ids):
        if class_id in by_id:
            labels.append(by_id[class_id])
        elif class_id is None or class_id == NONE:
            labels.append(UNNAMED if class_names is None else class_names[row])
        else:
            raise InputError(f"class_id {class_id} is not among the {len(by_id)} names. Give the detector's own names.")
    return labels


NO_DETECTIONS = Detections([], [])
