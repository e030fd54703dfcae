"""Objects by name. DETR finds the classes that it knows; OWL-ViT confirms those, and finds the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import take
from jaxvrd.core.geometry import area, iou, suppress
from jaxvrd.core.logistic import logit, sigmoid
from jaxvrd.core.records import Detections, label_key
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.core.threads import in_background
from jaxvrd.vision.network import NetworkDetector
from jaxvrd.vision.owlvit.model import Proposals
from jaxvrd.vision.queries import Queries

_LEAST_DETR, _LEAST_LOGIT = 0.05, -5.0  # of a candidate
_NO_SUPPORT = -8.0  # OWL-ViT's logit for what it does not see at all
_MANY_NAMES, _CLEAR_LOGIT, _DOUBT = 200, -1.0, 1.5
_SECOND_OPINION = 1.0  # the log odds that a box of OWL-ViT's loses if DETR knows its class
_AGREEING, _PULL = 0.5, 0.4  # the IoU at which the two have found one object, and OWL-ViT's share in its box
_SAME_PROPOSAL, _SAME_PLACE = 0.4, 0.8  # the IoU at which a box of OWL-ViT's suppresses its own class, and any class


class Calibration(NamedTuple):
    """The weights that turn the features of `Candidates` into log odds. benchmarks/ready_model.py fits them."""

    detr: Sequence[float]  # for DETR's logit, OWL-ViT's support, and 1
    owlvit: Sequence[float]  # for the logit, its lead, its lag behind the class's best, the log of the size, and 1
    offsets: Mapping[str, float]  # OWL-ViT's, for the classes that the photographs have


class Sighting(NamedTuple):
    """What OWL-ViT sees in one image."""

    boxes: np.ndarray  # [N, 4]
    logits: np.ndarray  # [N, names of the queries]
    pixels: int  # the image's area


class Candidates(NamedTuple):
    boxes: np.ndarray  # [n, 4]
    classes: np.ndarray  # [n], among the wanted ones
    features: np.ndarray  # [n, F]


@dataclass(frozen=True, eq=False)
class NamedDetector:
    """A `Detector` of any classes. A score is the chance that the box and its name are right."""

    propose: Callable[[Sequence[np.ndarray]], Proposals] = field(repr=False)
    detr: NetworkDetector | None
    queries: Queries = field(repr=False)
    calibration: Calibration = field(repr=False)
    confidence: float = 0.05  # the least score of an object
    nms: float = 0.6  # the IoU above which a box suppresses another of its class

    @property
    def classes(self) -> tuple[str, ...]:
        return self.queries.wanted

    def __call__(self, images: list[np.ndarray], /) -> list[Detections]:
        return self.detect(images, self.confidence)

    def detect(self, images: Sequence[np.ndarray], least: float = 0.05) -> list[Detections]:
        """Each image's objects, best first.

        Args:
            images: RGB arrays [H, W, 3].
            least: the least score.
        """
        finding = in_background(self.known, images)
        sightings = self.sightings(images)
        both = zip(finding.result(), sightings, strict=True)
        candidates = ((self.confirmed(known, seen), self.proposed(seen)) for known, seen in both)
        return [self.join(_averaged(confirmed, proposed), proposed, least) for confirmed, proposed in candidates]

    def at_size(self, shorter: int | None) -> Self:
        """The detector whose DETR sees images at this shorter side. OWL-ViT has only one size."""
        return replace(self, detr=self.detr and self.detr.at_size(shorter))

    def known(self, images: Sequence[np.ndarray]) -> list[Detections]:
        """DETR's boxes, under its own names."""
        if self.detr is None:
            return [NO_DETECTIONS] * len(images)
        found = self.detr.detect(images, _LEAST_DETR)
        return [own.take(np.isin(own.labels, list(self.queries.served))).distinct(self.nms) for own in found]

    def sightings(self, images: Sequence[np.ndarray]) -> list[Sighting]:
        proposals: Any = self.propose(images) if images else ()
        results = []
        for row, image in enumerate(images):
            own, (height, width) = take(proposals, row), image.shape[:2]
            middle, half = own.boxes[:, :2], own.boxes[:, 2:] / 2
            low, high = (np.clip(corner, 0, 1) * (width, height) for corner in (middle - half, middle + half))
            boxes = np.hstack([low, np.maximum(high - 1, low)])
            results.append(Sighting(boxes, own.vectors @ self.queries.vectors.T + own.offsets[:, None], height * width))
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
        classes, best = wanted.argmax(1), wanted.max(1)
        lead = best - np.where(self.queries.rivals[classes], seen.logits, _NO_SUPPORT).max(1)
        size = np.log(area(seen.boxes) / seen.pixels) / 2
        features = np.column_stack([best, lead.clip(max=2), best - wanted.max(0)[classes], size, np.ones(len(best))])
        rows = np.flatnonzero(best > _LEAST_LOGIT)
        rows = rows[suppress(seen.boxes[rows], best[rows], _SAME_PROPOSAL, classes[rows])]
        rows = rows[suppress(seen.boxes[rows], best[rows], _SAME_PLACE, np.zeros_like(rows))]
        return Candidates(seen.boxes[rows], classes[rows], features[rows])

    def join(self, confirmed: Candidates, proposed: Candidates, least: float) -> Detections:
        detr, owlvit, offsets = self.calibration
        names = [label_key(self.classes[own]) for own in proposed.classes]
        # Among hundreds of names some always fits a box a little, so an unfitted one needs a clear logit.
        doubts = _DOUBT * np.minimum(proposed.features[:, 0] - _CLEAR_LOGIT, 0) * (len(self.classes) > _MANY_NAMES)
        offset = np.array([offsets.get(name, doubt) for name, doubt in zip(names, doubts, strict=True)])
        offset = offset - _SECOND_OPINION * self.queries.known_to_detr[proposed.classes]
        scores = sigmoid(np.concatenate([confirmed.features @ detr, proposed.features @ owlvit + offset]))
        boxes, classes = (np.concatenate(both) for both in zip(confirmed[:2], proposed[:2], strict=True))
        rows = np.flatnonzero(scores >= least)
        rows = rows[suppress(boxes[rows], scores[rows], self.nms, classes[rows])][: limits.BOXES.most]
        return Detections(boxes[rows], [self.classes[own] for own in classes[rows]], scores[rows])


def _averaged(confirmed: Candidates, proposed: Candidates) -> Candidates:
    """Where both have found an object, the mean of their boxes is better than either."""
    if not len(proposed.boxes):
        return confirmed
    overlaps = iou(confirmed.boxes[:, None], proposed.boxes) * (confirmed.classes[:, None] == proposed.classes)
    pull = _PULL * (overlaps.max(1, keepdims=True) > _AGREEING)
    return confirmed._replace(boxes=(1 - pull) * confirmed.boxes + pull * proposed.boxes[overlaps.argmax(1)])
