"""Objects by name. DETR finds the classes that it knows; OWL-ViT confirms those, and finds the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import take
from jaxvrd.core.geometry import area, iou, suppress
from jaxvrd.core.logistic import logit, sigmoid
from jaxvrd.core.records import Detections
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.core.threads import in_background
from jaxvrd.knowledge.spellings import usual_class
from jaxvrd.vision.detector import ObjectFinder, ShotDetector
from jaxvrd.vision.keyframes import KeyframeDetector
from jaxvrd.vision.network import NetworkDetector
from jaxvrd.vision.owlvit.model import Proposals
from jaxvrd.vision.queries import Queries
from jaxvrd.vision.sightings import Candidates, Sighting

LEAST_SCORE = 0.05  # of DETR's boxes, and by default of the result's
_NO_SUPPORT = -8.0  # OWL-ViT's logit for what it does not see at all
_LEAST_LOGIT = -5.0  # of its candidates, besides the best of each class
_PROPOSAL_NMS_IOU = 0.4
_DETR_CLASS_PENALTY = 1.0  # the log odds that a box of OWL-ViT's loses if DETR knows its class
_BOX_FUSION_WEIGHT = 0.4  # OWL-ViT's share in a box that both have found


class Calibration(NamedTuple):
    """Weights from the features of `Candidates` to log odds. benchmarks/detector_calibration.py fits them."""

    detr: Sequence[float]  # for DETR's logit, OWL-ViT's support, and 1
    owlvit: Sequence[float]  # for the logit, its lead, its lag behind the class's best, the log of the size, and 1
    offsets: Mapping[str, float]  # OWL-ViT's, for the classes that the photographs have


@dataclass(frozen=True, eq=False)
class NamedDetector(ObjectFinder):
    """A `Detector` of any classes. A score is the chance that the box and its name are right.

    Each class is scored against the everyday ones alone, so its boxes do not depend on what else is wanted.
    """

    PICTURE_OBJECTS: ClassVar[int] = 40
    VIDEO_OBJECTS: ClassVar[int] = 20
    FINDS_CLUTTER: ClassVar[bool] = True
    TAKES_NAMES: ClassVar[bool] = True

    propose: Callable[[Sequence[np.ndarray]], Proposals] = field(repr=False)
    detr: NetworkDetector | None
    queries: Queries = field(repr=False)
    calibration: Calibration = field(repr=False)
    confidence: float = LEAST_SCORE  # the least score of an object
    nms: float = 0.6  # the IoU above which a box suppresses another of its class

    @property
    def classes(self) -> tuple[str, ...]:
        return self.queries.wanted

    def __call__(self, images: list[np.ndarray], /) -> list[Detections]:
        return self.detect(images, self.confidence)

    @property
    def start_score(self) -> float:
        return 0.5  # likelier right than wrong

    def candidates(self, images: list[np.ndarray]) -> list[Detections]:
        return self.detect(images, self.confidence, weak=True)

    def configured(self, size: int | None, **thresholds: Any) -> Self:
        return replace(self.at_size(size), **thresholds)

    def for_shot(self) -> ShotDetector:
        return KeyframeDetector(self)

    def detect(self, images: Sequence[np.ndarray], least: float = LEAST_SCORE, weak: bool = False) -> list[Detections]:
        """Each image's objects, best first.

        Args:
            images: RGB arrays [H, W, 3].
            least: the least score.
            weak: add weaker boxes after those, for which the classes take turns.
        """
        finding = in_background(self.known, images)
        sightings = self.sightings(images)
        results = []
        for known, seen in zip(finding.result(), sightings, strict=True):
            proposed = self.proposed(seen)
            results.append(self.join(_fused(self.confirmed(known, seen), proposed), proposed, least, weak))
        return results

    def at_size(self, shorter: int | None) -> Self:
        """The detector whose DETR sees images at this shorter side. OWL-ViT has only one size."""
        return replace(self, detr=self.detr and self.detr.at_size(shorter))

    def known(self, images: Sequence[np.ndarray]) -> list[Detections]:
        """DETR's boxes, under its own names."""
        if self.detr is None:
            return [NO_DETECTIONS] * len(images)
        found = self.detr.detect(images, LEAST_SCORE)
        return [boxes.take(np.isin(boxes.labels, list(self.queries.served))).distinct(self.nms) for boxes in found]

    def sightings(self, images: Sequence[np.ndarray]) -> list[Sighting]:
        proposals: Any = self.propose(images) if images else ()
        results = []
        for row, image in enumerate(images):
            found, (height, width) = take(proposals, row), image.shape[:2]
            middle, half = found.boxes[:, :2], found.boxes[:, 2:] / 2
            low, high = (np.clip(corner, 0, 1) * (width, height) for corner in (middle - half, middle + half))
            boxes = np.hstack([low, np.maximum(high - 1, low)])
            logits = found.vectors @ self.queries.vectors.T + found.offsets[:, None]
            results.append(Sighting(boxes, logits, height * width))
        return results

    def confirmed(self, known: Detections, seen: Sighting, anywhere: bool = False) -> Candidates:
        """DETR's boxes with OWL-ViT's support: its best logit for the class, less for a box that fits badly.

        With `anywhere` the fit does not count, since the sighting is of an earlier frame.
        """
        classes, columns = np.array([self.queries.served[label] for label in known.labels], int).reshape(-1, 2).T
        fit = 0 if anywhere else 3 * np.log(iou(known.boxes[:, None], seen.boxes) + 1e-3)
        support = (seen.logits[:, columns].T + fit).max(1, initial=_NO_SUPPORT)
        return Candidates(known.boxes, classes, np.column_stack([logit(known.scores), support, np.ones(len(known))]))

    def proposed(self, seen: Sighting) -> Candidates:
        """OWL-ViT's own boxes.

        Its logits are low, and differ by class. A box's lead over its next best name, and its lag behind the best
        box of its class, say much of what they do not.
        """
        wanted = seen.logits[:, : len(self.classes)]
        best = wanted.max(0)
        rows, classes = np.nonzero((wanted > _LEAST_LOGIT) | (wanted == best))
        logits = wanted[rows, classes]
        overlapping = iou(seen.boxes[:, None], seen.boxes) > _PROPOSAL_NMS_IOU
        kept = ~(overlapping[rows] & (wanted.T[classes] > logits[:, None])).any(1)
        rows, classes, logits = rows[kept], classes[kept], logits[kept]
        lead = logits - np.where(self.queries.rivals[classes], seen.logits[rows], _NO_SUPPORT).max(1)
        size = np.log(area(seen.boxes[rows]) / seen.pixels) / 2
        features = np.column_stack([logits, lead.clip(max=2), logits - best[classes], size, np.ones(len(rows))])
        return Candidates(seen.boxes[rows], classes, features)

    def join(self, confirmed: Candidates, proposed: Candidates, least: float, weak: bool = False) -> Detections:
        """Both networks' candidates as one list, by their calibrated scores."""
        by_owlvit = proposed.features @ self.calibration.owlvit + self._offsets[proposed.classes]
        scores = sigmoid(np.concatenate([confirmed.features @ self.calibration.detr, by_owlvit]))
        boxes = np.concatenate([confirmed.boxes, proposed.boxes])
        classes = np.concatenate([confirmed.classes, proposed.classes])
        rows = np.flatnonzero(scores >= least)
        order = _in_turns(scores, classes) if weak else np.zeros(0, int)
        weaker = order[scores[order] < least][: self.PICTURE_OBJECTS]
        rows = np.concatenate([rows, weaker])
        kept = rows[suppress(boxes[rows], scores[rows], self.nms, classes[rows])]
        rows = np.concatenate([kept[scores[kept] >= least], weaker[np.isin(weaker, kept)]])
        rows = rows[: limits.BOXES.most]
        return Detections(boxes[rows], [self.classes[index] for index in classes[rows]], scores[rows])

    @cached_property
    def fitted(self) -> np.ndarray:
        """[classes]: whether the calibration has an offset for each."""
        return np.array([usual_class(name) in self.calibration.offsets for name in self.classes])

    @cached_property
    def _offsets(self) -> np.ndarray:
        offsets = np.array([self.calibration.offsets.get(usual_class(name), 0) for name in self.classes])
        return offsets - _DETR_CLASS_PENALTY * self.queries.known_to_detr


def _in_turns(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The order that has each class's best box, then each one's second best, and so on."""
    by_class = np.lexsort((-scores, classes))
    turns = np.arange(len(scores)) - np.searchsorted(classes[by_class], classes[by_class])
    return by_class[np.lexsort((-scores[by_class], turns))]


def _fused(confirmed: Candidates, proposed: Candidates) -> Candidates:
    """Where both have found an object, the mean of their boxes is better than either."""
    overlaps = iou(confirmed.boxes[:, None], proposed.boxes) * (confirmed.classes[:, None] == proposed.classes)
    weight = _BOX_FUSION_WEIGHT * (overlaps.max(1, keepdims=True) > _PROPOSAL_NMS_IOU)
    return confirmed._replace(boxes=(1 - weight) * confirmed.boxes + weight * proposed.boxes[overlaps.argmax(1)])
