"""Objects by name. DETR finds the classes that it knows, OWL-ViT finds any, and SigLIP checks their boxes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import take
from jaxvrd.core.geometry import iou, suppress
from jaxvrd.core.records import Detections, label_key
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.core.threads import in_background
from jaxvrd.knowledge.names import usual_class, with_everyday_classes
from jaxvrd.knowledge.understanding import check_classes, log_readings
from jaxvrd.vision.calibration import Calibration, shipped_calibration
from jaxvrd.vision.detector import FramePatches, ObjectFinder, ShotDetector
from jaxvrd.vision.detr.weights import UNUSED_LABEL
from jaxvrd.vision.keyframes import KeyframeDetector
from jaxvrd.vision.lessons import UNTAUGHT, Taught
from jaxvrd.vision.network import NetworkDetector
from jaxvrd.vision.owlvit.model import Proposals
from jaxvrd.vision.patches import Patches
from jaxvrd.vision.queries import Queries, base_classes, class_sentence, make_queries
from jaxvrd.vision.sightings import (
    SAME_OBJECT_IOU,
    Candidates,
    Check,
    Sighting,
    find_candidates,
    fused_boxes,
    sighting_of,
)
from jaxvrd.vision.siglip.weights import SIGLIP
from jaxvrd.vision.text import TextEncoder

MIN_SCORE = 0.05  # DETR's boxes below this are dropped; it is also the default `confidence`


@dataclass(frozen=True, eq=False)
class NamedDetector(ObjectFinder):
    """A `Detector` of any classes. A score is the chance that the box and its name are right.

    Each class is scored against the everyday ones alone, so its scores do not depend on what else is wanted.
    """

    PICTURE_OBJECTS: ClassVar[int] = 40
    VIDEO_OBJECTS: ClassVar[int] = 28
    FINDS_CLUTTER: ClassVar[bool] = True
    TAKES_NAMES: ClassVar[bool] = True
    TILES: ClassVar[bool] = True

    propose: Callable[[Sequence[np.ndarray]], Proposals] = field(repr=False)
    text: TextEncoder = field(repr=False)
    detr: NetworkDetector | None
    wanted: tuple[str, ...] = field(default=(), repr=False)  # empty for its `usual_classes`
    taught: Taught = field(default=UNTAUGHT, repr=False)
    calibration: Calibration = field(default_factory=shipped_calibration, repr=False)
    confidence: float = MIN_SCORE  # the least score of an object
    nms: float = SAME_OBJECT_IOU  # the IoU above which a box suppresses another of its class

    @property
    def classes(self) -> tuple[str, ...]:
        return self.wanted or self.usual_classes()

    @cached_property
    def queries(self) -> Queries:
        return make_queries(self.classes, self._detr_labels, self.text, self.taught)

    def __call__(self, images: list[np.ndarray], /) -> list[Detections]:
        return self.detect(images, self.confidence)

    @property
    def start_score(self) -> float:
        return 0.5  # a box that is more likely right than wrong starts a track

    def candidates(self, images: list[np.ndarray], patches: Sequence[Patches | None], weak: bool) -> list[Detections]:
        return self.detect(images, self.confidence, weak, patches)

    def configured(self, size: int | None, **thresholds: Any) -> Self:
        return replace(self, detr=self.detr.at_size(size) if self.detr else None, **thresholds)

    def for_shot(self, patches: FramePatches, weak: bool) -> ShotDetector:
        return KeyframeDetector(self, patches, weak)

    def for_classes(self, classes: Sequence[str]) -> Self:
        return replace(self, wanted=tuple(classes))

    def with_lessons(self, taught: Taught) -> Self:
        return replace(self, taught=taught) if taught.names else self

    def usual_classes(self) -> tuple[str, ...]:
        return with_everyday_classes([*self._detr_labels, *self.taught.names])

    def check_names(self, classes: Sequence[str]) -> None:
        trained = [*self._detr_labels, *self.taught.names]
        known = set(map(usual_class, trained))
        check_classes(name for name in classes if usual_class(name) not in known)
        readings = {}
        for name, base in zip(classes, base_classes(classes, trained, self.text), strict=True):
            if base != label_key(name):
                readings[name] = f'"{base}"' if base == usual_class(name) else f'a kind of "{base}"'
        log_readings(readings)

    def detect(
        self,
        images: Sequence[np.ndarray],
        least: float = MIN_SCORE,
        weak: bool = False,
        patches: Sequence[Patches | None] = (),
    ) -> list[Detections]:
        """Each image's objects, best first.

        Args:
            images: RGB arrays [H, W, 3].
            least: the least score.
            weak: add weaker boxes after those, for which the classes take turns.
            patches: SigLIP's view of each image, to check the boxes with.
        """
        detr_job = in_background(self.known, images)
        sightings = self.sightings(images)
        results = []
        for known, seen, view in zip(detr_job.result(), sightings, patches or [None] * len(images), strict=True):
            candidates = find_candidates(known, seen, self.queries)
            results.append(self.select(candidates, seen, self.check(view, seen), least, weak))
        return results

    def known(self, images: Sequence[np.ndarray], scale: float = 1) -> list[Detections]:
        """Runs DETR at `scale` times its size. Returns its boxes that serve a wanted class, under DETR's labels."""
        if self.detr is None or not self.queries.served:
            return [NO_DETECTIONS] * len(images)
        detr = self.detr if scale == 1 else self.detr.at_size(round(scale * self.detr.scaling.shorter))
        found = detr.detect(images, MIN_SCORE)
        return [boxes.take(np.isin(boxes.labels, list(self.queries.served))).distinct(self.nms) for boxes in found]

    def sightings(self, images: Sequence[np.ndarray]) -> list[Sighting]:
        """Runs OWL-ViT on each image."""
        proposals: Any = self.propose(images) if images else ()
        return [sighting_of(take(proposals, row), image.shape, self.queries) for row, image in enumerate(images)]

    def check(self, patches: Patches | None, seen: Sighting) -> Check | None:
        """Prepares SigLIP's check of the boxes. It is None for other encoders, which the calibration does not know."""
        if patches is None or patches.encoder.fingerprint != SIGLIP.revision:
            return None
        sentences = patches.encoder.sentences(list(map(class_sentence, self.queries.names)))
        return Check(patches, seen.boxes, np.asarray(sentences))

    def select(
        self, candidates: Candidates, seen: Sighting, check: Check | None, least: float, weak: bool = False
    ) -> Detections:
        """Scores one image's candidates and drops duplicates. `least` and `weak` are as in `detect`."""
        classes = candidates.classes
        scores = self.calibration.scores(candidates, seen, self.queries, check)
        boxes = fused_boxes(candidates, seen, self.calibration.box_weight)

        order = _round_robin_order(scores, classes) if weak else np.zeros(0, int)
        weaker = order[scores[order] < least][: self.PICTURE_OBJECTS]
        rows = np.concatenate([np.flatnonzero(scores >= least), weaker])
        kept = rows[suppress(boxes[rows], scores[rows], self.nms, classes[rows])]
        kept = kept[self._has_best_name(boxes[kept], scores[kept], classes[kept])]
        rows = np.concatenate([kept[scores[kept] >= least], weaker[np.isin(weaker, kept)]])[: limits.BOXES.most]
        return Detections(boxes[rows], [self.queries.wanted[index] for index in classes[rows]], scores[rows])

    def _has_best_name(self, boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """[n]: which boxes to keep where one object has two names, such as `person` and `woman`.

        The narrower name wins if it scores more than half of what the broader one does.
        """
        is_narrower = self.queries.kinds[np.ix_(classes, classes)] & (iou(boxes[:, None], boxes) > self.nms)
        narrower_wins = scores[:, None] > scores / 2
        return ~(is_narrower & narrower_wins).any(0) & ~(is_narrower & ~narrower_wins).any(1)

    @property
    def _detr_labels(self) -> tuple[str, ...]:
        return tuple(label for label in self.detr.classes if label != UNUSED_LABEL) if self.detr else ()


def _round_robin_order(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Orders boxes so that each class's best comes first, then each one's second best, and so on."""
    by_class = np.lexsort((-scores, classes))
    turns = np.arange(len(scores)) - np.searchsorted(classes[by_class], classes[by_class])
    return by_class[np.lexsort((-scores[by_class], turns))]
