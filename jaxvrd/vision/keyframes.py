"""A `NamedDetector` on the frames of one shot. OWL-ViT costs more than DETR, so it sees only some of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxvrd.core.arrays import take
from jaxvrd.core.geometry import area, centre, iou, shared_area, size, suppress
from jaxvrd.core.records import Detections
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.vision.sightings import find_candidates

if TYPE_CHECKING:
    from jaxvrd.vision.named import NamedDetector

_SOONEST, _LATEST = 0.9, 6.0  # seconds between keyframes, if things move and if nothing does
_SURE = 0.7  # a score of DETR's
_CLASS_AGNOSTIC_NMS_IOU = 0.7
STILL_IOU = 0.7  # of a box that has not moved
_INSIDE = 0.7  # the share of a box that lies in the one that carries it


class KeyframeDetector:
    """Between keyframes, what OWL-ViT found moves with the box of DETR's that it lies in, as a hat does with a person.

    Args:
        detector: its settings hold.
    """

    def __init__(self, detector: "NamedDetector") -> None:
        self._detector = detector
        self._key_second = -np.inf
        self._key = NO_DETECTIONS  # DETR's sure objects in the keyframe
        self._followed = NO_DETECTIONS  # where those were in the frame before

    def __call__(self, images: list[np.ndarray], seconds: Sequence[float]) -> list[Detections]:
        """The objects of the next frames, which are shown at these seconds."""
        frames = zip(images, seconds, self._detector.known(images), strict=True)
        return [self._step(*frame) for frame in frames]

    def _step(self, image: np.ndarray, second: float, known: Detections) -> Detections:
        detector, age = self._detector, second - self._key_second
        sure = known.scores > _SURE
        if age >= _LATEST or (age > _SOONEST and self._changed(known.take(sure))):
            (self._seen,) = detector.sightings([image])
            self._key_second = second
            self._key = self._followed = known.take(sure)
            candidates = find_candidates(known, self._seen, detector.queries)
        else:
            followed = sure & (_links(known, self._followed).max(1, initial=0) > 0)
            self._seen = self._seen._replace(boxes=_carried(self._seen.boxes, self._followed, known.take(followed)))
            self._followed = known.take(followed)
            candidates = find_candidates(known, self._seen, detector.queries, unseen=sure & ~followed)
            # DETR sees its own classes in every frame, and a carried box of one would trail it as a ghost.
            candidates = take(candidates, candidates.by_detr | ~detector.queries.known_to_detr[candidates.classes])
        found = detector.select(candidates, self._seen, None, detector.confidence)
        # Two names for one thing would become two tracks.
        return found.take(suppress(found.boxes, found.scores, _CLASS_AGNOSTIC_NMS_IOU, np.zeros(len(found))))

    def _changed(self, sure: Detections) -> bool:
        """Whether an object has come, moved or gone since the keyframe. Without DETR there is no telling."""
        if not len(sure):
            return True
        stayed = iou(sure.boxes[:, None], self._key.boxes) >= STILL_IOU
        return not (stayed.any(0).all() and stayed.any(1).all())


def _links(first: Detections, second: Detections) -> np.ndarray:
    """[first, second]: the IoU of two objects of one class, and 0 for any others."""
    alike = np.array(first.labels, str)[:, None] == np.array(second.labels, str)
    return iou(first.boxes[:, None], second.boxes) * alike


def _carried(boxes: np.ndarray, before: Detections, after: Detections) -> np.ndarray:
    """Moves and stretches each box as happened to the one in `before` that holds most of it."""
    if not (len(boxes) and len(before) and len(after)):
        return boxes
    links = _links(before, after)
    inside = shared_area(boxes[:, None], before.boxes) / area(boxes)[:, None]
    hosts = (inside - 0.1 * area(before.boxes) / area(before.boxes).max()).argmax(1)  # the smaller of two
    old, new = before.boxes[hosts], after.boxes[links.argmax(1)[hosts]]
    moved = (boxes - np.tile(centre(old), 2)) * np.tile(size(new) / size(old), 2) + np.tile(centre(new), 2)
    return np.where(((inside.max(1) > _INSIDE) & (links.max(1)[hosts] > 0))[:, None], moved, boxes)
