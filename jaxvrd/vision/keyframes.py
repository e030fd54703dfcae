"""A `NamedDetector` on the frames of one shot. OWL-ViT costs more than DETR, so it sees only some of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxvrd.core.arrays import take
from jaxvrd.core.geometry import area, centre, iou, shared_area, size
from jaxvrd.core.records import Detections
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.knowledge.names import is_animate
from jaxvrd.vision.detector import FramePatches
from jaxvrd.vision.sightings import Candidates, Check, Sighting, find_candidates
from jaxvrd.vision.tiles import actors

if TYPE_CHECKING:
    from jaxvrd.vision.named import NamedDetector

# The least seconds from the first keyframe to the second, and between later ones. A short clip thus has two.
FIRST_GAP, USUAL_GAP = 0.6, 2.5
_LONGEST_GAP = 6.0  # if nothing moves
_SURE = 0.7  # a score of DETR's
STILL_IOU = 0.7  # of a box that has not moved
_INSIDE = 0.7  # the share of a box that lies in the one that carries it
COARSE = 5 / 7  # the size at which DETR sees a frame of large people, as a share of its usual size
LARGE = 0.15  # the side of such a person or animal, as a share of the frame's shorter side


class KeyframeDetector:
    """Between keyframes, what OWL-ViT found moves with the box of DETR's that it lies in, as a hat does with a person.

    Args:
        detector: its settings hold.
        patches: SigLIP's view of a frame, with which a keyframe's boxes are checked.
        weak: add the weak boxes that a relation could raise.
    """

    _seen: Sighting  # OWL-ViT's boxes of the keyframe, where they have moved to
    _check: Check | None

    def __init__(self, detector: "NamedDetector", patches: FramePatches, weak: bool) -> None:
        self._detector, self._patches, self._weak = detector, patches, weak
        self._is_animate = np.array(list(map(is_animate, detector.queries.wanted)))
        self._key_second = -np.inf
        self._gap = FIRST_GAP
        self._key = NO_DETECTIONS  # DETR's sure objects in the keyframe
        self._followed = NO_DETECTIONS  # where those were in the frame before
        self._actors = NO_DETECTIONS  # of the frame before

    def __call__(self, images: list[np.ndarray], seconds: Sequence[float]) -> list[Detections]:
        """The objects of the next frames, which are shown at these seconds."""
        return [self._step(*frame) for frame in zip(images, seconds, strict=True)]

    def _step(self, image: np.ndarray, second: float) -> Detections:
        detector, age = self._detector, second - self._key_second
        (known,) = detector.known([image], self._scale(image, age))
        sure = known.scores > _SURE
        if age >= _LONGEST_GAP or (age > self._gap and self._changed(known.take(sure))):
            self._start_keyframe(image, second, known.take(sure))
            candidates = find_candidates(known, self._seen, detector.queries)
        else:
            followed = sure & (_links(known, self._followed).max(1, initial=0) > 0)
            self._seen = self._seen._replace(boxes=_carried(self._seen.boxes, self._followed, known.take(followed)))
            self._followed = known.take(followed)
            candidates = find_candidates(known, self._seen, detector.queries, unseen=sure & ~followed)
            candidates = take(candidates, ~self._are_ghosts(candidates))
        found = detector.select(candidates, self._seen, self._check, detector.confidence, self._weak)
        self._actors = actors(found)
        return found

    def _are_ghosts(self, candidates: Candidates) -> np.ndarray:
        """A carried box is stale if DETR finds its class in this frame, or if it is of a person whom DETR has lost."""
        queries = self._detector.queries
        is_stale = queries.known_to_detr & self._is_animate
        is_stale[candidates.classes[candidates.by_detr]] = True
        return ~candidates.by_detr & is_stale[candidates.classes]

    def _start_keyframe(self, image: np.ndarray, second: float, sure: Detections) -> None:
        (self._seen,) = self._detector.sightings([image])
        self._check = self._detector.check(self._patches(image), self._seen)
        if self._key_second > -np.inf:
            self._gap = USUAL_GAP
        self._key_second = second
        self._key = self._followed = sure

    def _scale(self, image: np.ndarray, age: float) -> float:
        """The full size pays only for small people. A scene that seems empty is searched for them at keyframes."""
        if not len(self._actors):
            return 1 if self._gap < age < np.inf else COARSE
        return COARSE if are_large(self._actors, image.shape) else 1

    def _changed(self, sure: Detections) -> bool:
        """Whether an object has come, moved or gone since the keyframe. Without DETR there is no telling."""
        if not len(sure):
            return True
        stayed = iou(sure.boxes[:, None], self._key.boxes) >= STILL_IOU
        return not (stayed.any(0).all() and stayed.any(1).all())


def are_large(objects: Detections, shape: Sequence[int]) -> bool:
    """Whether DETR finds them all in a coarse copy of a frame of this shape."""
    return bool((np.sqrt(area(objects.boxes)) >= LARGE * min(shape[:2])).all())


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
