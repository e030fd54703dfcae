"""A `NamedDetector` on the frames of one shot. OWL-ViT costs more than DETR, so it sees only some of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxvrd.core.arrays import take
from jaxvrd.core.geometry import area, centre, iou, shared_area, size, suppress
from jaxvrd.core.records import Detections
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.vision.sightings import Candidates, Sighting

if TYPE_CHECKING:
    from jaxvrd.vision.named import NamedDetector

_SOONEST, _LATEST = 0.9, 6.0  # seconds between keyframes, if things move and if nothing does
_SURE = 0.7  # a score of DETR's
_REMEMBERED, _FADING = -1.3, 0.15  # the least logit of a name that carries over, and what it loses at each keyframe
_FOLLOWS, _AN_OBJECT = 0.25, -2.5  # the least IoU and best logit of the box that takes it
_CLASS_AGNOSTIC_NMS_IOU = 0.7
_MANY_NAMES, _CLEAR_LOGIT, _UNCALIBRATED_PENALTY = 200, -1.0, 1.5
_STILL = 0.7  # the IoU of a box that has not moved
_INSIDE = 0.7  # the share of a box that lies in the one that carries it


class KeyframeDetector:
    """Between keyframes, what OWL-ViT found moves with the box of DETR's that it lies in, as a hat does with a person.

    Args:
        detector: its settings hold.
    """

    def __init__(self, detector: "NamedDetector") -> None:
        self._detector = detector
        self._key_second = -np.inf
        self._previous = NO_DETECTIONS  # DETR's sure objects in the frame before
        self._proposed = Candidates(np.zeros((0, 4)), np.zeros(0, int), np.zeros((0, 5)))

    def __call__(self, images: list[np.ndarray], seconds: Sequence[float]) -> list[Detections]:
        """The objects of the next frames, which are shown at these seconds."""
        frames = zip(images, seconds, self._detector.known(images), strict=True)
        return [self._step(*frame) for frame in frames]

    def _step(self, image: np.ndarray, second: float, known: Detections) -> Detections:
        detector, sure, age = self._detector, known.take(known.scores > _SURE), second - self._key_second
        carried = self._proposed._replace(boxes=_carried(self._proposed.boxes, self._previous, sure))
        self._previous = sure
        if age < _LATEST and not (age > _SOONEST and self._changed(sure)):
            self._proposed = carried
            return self._joined(self._between(known), self._beyond_detr(carried))
        (seen,) = detector.sightings([image])
        self._seen = self._remembering(seen, carried) if age < _LATEST else seen
        self._key_second, self._key = second, sure
        self._proposed, self._confirmed = self._proposals(self._seen), detector.confirmed(known, self._seen)
        self._traces = self._seen.logits[iou(self._proposed.boxes[:, None], self._seen.boxes).argmax(1)]
        return self._joined(self._confirmed, self._proposed)

    def _proposals(self, seen: Sighting) -> Candidates:
        """Each box under its best name alone, since two names would become two tracks.

        Among hundreds of names some always fits a box a little, so one that was not calibrated needs a clear logit.
        """
        detector = self._detector
        proposed = detector.proposed(seen)
        logits = proposed.features[:, 0]
        proposed = take(proposed, np.isin(logits, seen.logits[:, : len(detector.classes)].max(1)))
        if len(detector.classes) > _MANY_NAMES:
            shortfall = np.maximum(_CLEAR_LOGIT - proposed.features[:, 0], 0) * ~detector.fitted[proposed.classes]
            proposed.features[:, -1] -= _UNCALIBRATED_PENALTY * shortfall / detector.calibration.owlvit[-1]
        return proposed

    def _beyond_detr(self, proposed: Candidates) -> Candidates:
        """DETR sees its own classes in every frame, and a carried box of one would trail it as a ghost."""
        return take(proposed, ~self._detector.queries.known_to_detr[proposed.classes])

    def _joined(self, confirmed: Candidates, proposed: Candidates) -> Detections:
        found = self._detector.join(confirmed, proposed, self._detector.confidence)
        # Two names for one thing would become two tracks.
        return found.take(suppress(found.boxes, found.scores, _CLASS_AGNOSTIC_NMS_IOU, np.zeros(len(found))))

    def _remembering(self, seen: Sighting, carried: Candidates) -> Sighting:
        """A thing that turns, or half leaves the picture, is hard to name. Its box keeps a fading trace of its logits.

        Where the new view nearly agrees, the two are averaged, so that a close call between two names is settled.
        """
        clear = self._traces.max(1, initial=-np.inf) > _REMEMBERED
        logits, best = seen.logits.copy(), seen.logits.max(1)
        for trace, overlap in zip(self._traces[clear], iou(carried.boxes[clear, None], seen.boxes), strict=True):
            row = np.where(overlap > _FOLLOWS, best + np.log(overlap + 1e-6), -np.inf).argmax()
            if overlap[row] > _FOLLOWS and best[row] > _AN_OBJECT:
                agrees = seen.logits[row, trace.argmax()] > best[row] - 1
                both = (trace + seen.logits[row]) / 2 if agrees else trace
                logits[row] = np.maximum(logits[row], both - both.max() + trace.max() - _FADING)
        return seen._replace(logits=logits)

    def _between(self, known: Detections) -> Candidates:
        """A sure box that has moved takes its class's support from anywhere in the keyframe."""
        here, anywhere = (self._detector.confirmed(known, self._seen, own) for own in (False, True))
        stayed = iou(known.boxes[:, None], self._confirmed.boxes).max(1, initial=0) > _STILL
        moved = (known.scores > _SURE) & ~stayed
        return here._replace(features=np.where(moved[:, None], anywhere.features, here.features))

    def _changed(self, sure: Detections) -> bool:
        """Whether an object has come, moved or gone since the keyframe. Without DETR there is no telling."""
        if self._detector.detr is None or not len(sure):
            return True
        stayed = iou(sure.boxes[:, None], self._key.boxes) >= _STILL
        return not (stayed.any(0).all() and stayed.any(1).all())


def _carried(boxes: np.ndarray, before: Detections, after: Detections) -> np.ndarray:
    """Moves and stretches each box as happened to the one in `before` that holds most of it."""
    if not (len(boxes) and len(before) and len(after)):
        return boxes
    links = iou(before.boxes[:, None], after.boxes) * np.equal.outer(before.labels, after.labels)
    inside = shared_area(boxes[:, None], before.boxes) / area(boxes)[:, None]
    hosts = (inside - 0.1 * area(before.boxes) / area(before.boxes).max()).argmax(1)  # the smaller of two
    old, new = before.boxes[hosts], after.boxes[links.argmax(1)[hosts]]
    moved = (boxes - np.tile(centre(old), 2)) * np.tile(size(new) / size(old), 2) + np.tile(centre(new), 2)
    return np.where(((inside.max(1) > _INSIDE) & (links.max(1)[hosts] > 0))[:, None], moved, boxes)
