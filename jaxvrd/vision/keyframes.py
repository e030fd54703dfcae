"""A `NamedDetector` on the frames of one shot. OWL-ViT costs more than DETR, so it sees only some of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from jaxvrd.core.arrays import take
from jaxvrd.core.geometry import area, centre, iou, shared_area, size
from jaxvrd.core.records import Detections
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.knowledge.names import is_animate
from jaxvrd.vision.boxes import same_class_iou
from jaxvrd.vision.detector import FramePatches
from jaxvrd.vision.sightings import Candidates, Check, Sighting, find_candidates
from jaxvrd.vision.tiles import actors

if TYPE_CHECKING:
    from jaxvrd.vision.named import NamedDetector

# The least seconds between keyframes. The first gap is short, so that a short clip has two keyframes.
_FIRST_GAP = 0.6
_USUAL_GAP = 2.5
_LONGEST_GAP = 6.0  # after this many seconds a keyframe is taken, even if nothing has moved
_CONFIDENT_SCORE = 0.7  # DETR's boxes above this score are followed, and their changes start a keyframe
STILL_IOU = 0.7  # a box has not moved if it has this IoU with its earlier place
_CARRIED_SHARE = 0.7  # a box moves with one of DETR's if more than this share of it lies inside
_COARSE_SCALE = 5 / 7  # DETR sees a frame of large people at this share of its usual size
_LARGE_SIDE = 0.15  # a person or animal is large if its side is this share of the frame's shorter side


class KeyframeDetector:
    """Runs OWL-ViT on keyframes only. In between, its boxes move with DETR's, as a hat moves with its wearer.

    Args:
        detector: gives the networks and the settings.
        patches: SigLIP's view of a frame, with which a keyframe's boxes are checked.
        weak: add the weak boxes that a relation could raise.
    """

    _seen: Sighting  # OWL-ViT's boxes of the keyframe, moved to the latest frame
    _check: Check | None

    def __init__(self, detector: "NamedDetector", patches: FramePatches, weak: bool) -> None:
        self._detector, self._patches, self._weak = detector, patches, weak
        self._is_animate = np.array(list(map(is_animate, detector.queries.wanted)))
        self._key_second = -np.inf
        self._gap = _FIRST_GAP
        self._key_objects = NO_DETECTIONS  # DETR's confident objects in the keyframe
        self._followed = NO_DETECTIONS  # those objects in the previous frame
        self._actors = NO_DETECTIONS  # the previous frame's `actors`

    def __call__(self, images: list[np.ndarray], seconds: Sequence[float]) -> list[Detections]:
        """Detects the objects in the next frames, which are shown at these seconds."""
        return [self._step(image, second) for image, second in zip(images, seconds, strict=True)]

    def _step(self, image: np.ndarray, second: float) -> Detections:
        detector = self._detector
        key_age = second - self._key_second
        (known,) = detector.known([image], self._detr_scale(image, key_age))
        is_confident = known.scores > _CONFIDENT_SCORE
        if key_age >= _LONGEST_GAP or (key_age > self._gap and self._has_changed(known.take(is_confident))):
            self._start_keyframe(image, second, known.take(is_confident))
            candidates = find_candidates(known, self._seen, detector.queries)
        else:
            is_followed = is_confident & _overlaps(known, self._followed).any(1)
            followed = known.take(is_followed)
            self._seen = replace(self._seen, boxes=_move_along(self._seen.boxes, self._followed, followed))
            self._followed = followed
            candidates = find_candidates(known, self._seen, detector.queries, unseen=is_confident & ~is_followed)
            candidates = take(candidates, ~self._are_stale(candidates))
        found = detector.select(candidates, self._seen, self._check, detector.confidence, self._weak)
        self._actors = actors(found)
        return found

    def _are_stale(self, candidates: Candidates) -> np.ndarray:
        """A moved box is stale if DETR finds its class in this frame, or if it is of a person whom DETR has lost."""
        is_left_to_detr = self._detector.queries.known_to_detr & self._is_animate
        is_left_to_detr[candidates.classes[candidates.by_detr]] = True
        return ~candidates.by_detr & is_left_to_detr[candidates.classes]

    def _start_keyframe(self, image: np.ndarray, second: float, confident: Detections) -> None:
        (self._seen,) = self._detector.sightings([image])
        self._check = self._detector.check(self._patches(image), self._seen)
        if self._key_second > -np.inf:
            self._gap = _USUAL_GAP
        self._key_second = second
        self._key_objects = self._followed = confident

    def _detr_scale(self, image: np.ndarray, key_age: float) -> float:
        """Chooses DETR's size. The full size is for small people, and for later keyframes of an empty scene."""
        if not len(self._actors):
            return 1 if self._gap < key_age < np.inf else _COARSE_SCALE
        return _COARSE_SCALE if are_large(self._actors, image.shape) else 1

    def _has_changed(self, confident: Detections) -> bool:
        """Whether an object has come, moved or gone since the keyframe. It is true if DETR finds nothing."""
        if not len(confident):
            return True
        stayed = iou(confident.boxes[:, None], self._key_objects.boxes) >= STILL_IOU
        return not (stayed.any(0).all() and stayed.any(1).all())


def are_large(objects: Detections, shape: Sequence[int]) -> bool:
    """Whether all the objects are large enough for DETR to find in a coarse copy of a frame of this shape."""
    return bool((np.sqrt(area(objects.boxes)) >= _LARGE_SIDE * min(shape[:2])).all())


def _overlaps(first: Detections, second: Detections) -> np.ndarray:
    return same_class_iou(first.boxes, first.labels, second.boxes, second.labels)


def _move_along(boxes: np.ndarray, before: Detections, after: Detections) -> np.ndarray:
    """Moves and stretches each box with its host, which is the object in `before` that holds most of it."""
    if not (len(boxes) and len(before) and len(after)):
        return boxes
    overlaps = _overlaps(before, after)
    inside = shared_area(boxes[:, None], before.boxes) / area(boxes)[:, None]
    hosts = (inside - 0.1 * area(before.boxes) / area(before.boxes).max()).argmax(1)  # a tie goes to the smaller host
    old = before.boxes[hosts]
    new = after.boxes[overlaps.argmax(1)[hosts]]
    moved = (boxes - np.tile(centre(old), 2)) * np.tile(size(new) / size(old), 2) + np.tile(centre(new), 2)
    is_carried = (inside.max(1) > _CARRIED_SHARE) & (overlaps.max(1)[hosts] > 0)
    return np.where(is_carried[:, None], moved, boxes)
