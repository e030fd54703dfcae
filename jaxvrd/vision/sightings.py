"""The boxes that DETR and OWL-ViT propose in one image, and the evidence for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import area, iou
from jaxvrd.core.logistic import logit
from jaxvrd.core.records import Detections
from jaxvrd.core.threads import dot_rows
from jaxvrd.formats.coco import coco_classes
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.vision.boxes import same_class_iou
from jaxvrd.vision.owlvit.model import Proposals
from jaxvrd.vision.patches import LOGIT_SCALE, Patches
from jaxvrd.vision.queries import Queries

_MIN_LOGIT = -4.5  # OWL-ViT's boxes below this are no candidates, except the best of each class
SAME_OBJECT_IOU = 0.6  # the IoU above which two boxes of a class are taken for one
_OVERLAP_POWER = 3  # an object is matched to the box with the highest odds times its IoU to this power
_LARGEST_LEAD = 2  # a larger lead over the best rival name adds nothing


@dataclass(frozen=True, eq=False)
class Sighting:
    """What OWL-ViT sees in one image."""

    boxes: np.ndarray  # [N, 4]
    logits: np.ndarray  # [N, K], for the names of the queries
    class_logits: np.ndarray  # [N, W], for the wanted classes
    pixels: int  # the image's area

    @cached_property
    def overlaps(self) -> np.ndarray:
        """[N, N]: the IoU of each pair of boxes."""
        return iou(self.boxes[:, None], self.boxes)


class Candidates(NamedTuple):
    """n boxes, each for one wanted class. A box that only OWL-ViT found has zeros for DETR's evidence."""

    boxes: np.ndarray  # [n, 4]
    classes: np.ndarray  # [n]
    rows: np.ndarray  # [n], the row of the sighting that gives its evidence
    by_detr: np.ndarray  # [n], whether DETR found it
    custom: np.ndarray  # [n], whether a user's DETR found it, under a class that COCO lacks
    detr_logits: np.ndarray  # [n]
    overlaps: np.ndarray  # [n], its IoU with the sighting's box


class Evidence(NamedTuple):
    """The features of n candidates, for the calibration. SigLIP's are zero if it did not look."""

    # OWL-ViT's logit, its lead over rival names, its lag behind the class's best box, its IoU with a better box, the
    # log of its size, SigLIP's logit, the log-sum-exp of SigLIP's logits for the everyday names, and 1
    found: np.ndarray
    narrow: np.ndarray  # the lead of a narrow name over its parent under OWL-ViT and under SigLIP, and 1


class Check:
    """Scores a sighting's boxes [N, 4] with SigLIP, against the names whose vectors are `sentences` [K, D]."""

    def __init__(self, patches: Patches, boxes: np.ndarray, sentences: np.ndarray) -> None:
        self._patches, self._boxes, self._sentences = patches, boxes, sentences
        self._logits = np.full((len(boxes), len(sentences)), np.nan, np.float32)  # a cache; NaN until computed

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The logits [n, K] of some of the boxes."""
        new = np.unique(rows[np.isnan(self._logits[rows, 0])])
        if len(new):
            vectors = self._patches.picture_and_box_vectors(self._boxes[new])[1:]
            self._logits[new] = dot_rows(LOGIT_SCALE * vectors, self._sentences)
        return self._logits[rows]


def sighting_of(proposals: Proposals, shape: tuple[int, ...], queries: Queries) -> Sighting:
    """Converts OWL-ViT's output for one image of this shape into boxes in pixels, and their logits."""
    height, width = shape[:2]
    middle, half = proposals.boxes[:, :2], proposals.boxes[:, 2:] / 2
    low, high = (np.clip(corner, 0, 1) * (width, height) for corner in (middle - half, middle + half))
    boxes = np.hstack([low, np.maximum(high - 1, low)])
    products = dot_rows(np.asarray(proposals.vectors), queries.vectors)
    logits = np.asarray(products + proposals.offsets[:, None] + queries.offsets)
    return Sighting(boxes, logits, class_logits(logits, queries), height * width)


def class_logits(logits: np.ndarray, queries: Queries) -> np.ndarray:
    """[N, W], from [N, K]: each class has the best logit of its members."""
    classes, columns = np.nonzero(queries.members)
    return np.maximum.reduceat(logits[:, columns], np.searchsorted(classes, np.arange(len(queries.wanted))), axis=1)


def match_boxes(logits: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """[n]: matches each of n objects to one of OWL-ViT's boxes, by their logits and IoUs [n, N]."""
    return (logits + _OVERLAP_POWER * np.log(overlaps + 1e-3)).argmax(1)


def find_candidates(
    known: Detections, seen: Sighting, queries: Queries, unseen: np.ndarray | None = None
) -> Candidates:
    """Lists DETR's boxes, and then the boxes that only OWL-ViT found.

    Args:
        known: DETR's objects.
        seen: OWL-ViT's boxes.
        queries: the wanted classes.
        unseen: [len(known)], the objects that came after the sighting. Each takes its class's best box as evidence.
    """
    pairs = [(row, wanted) for row, label in enumerate(known.labels) for wanted in queries.served[label]]
    objects, classes = np.array(pairs, int).reshape(-1, 2).T
    overlaps = iou(known.boxes[objects, None], seen.boxes)
    if unseen is not None:
        overlaps[unseen[objects]] = 1
    rows = match_boxes(seen.class_logits.T[classes], overlaps)
    from_detr = Candidates(
        boxes=known.boxes[objects],
        classes=classes,
        rows=rows,
        by_detr=np.ones(len(rows), bool),
        custom=~np.isin(known.labels, list(coco_classes().values()))[objects],
        detr_logits=logit(known.scores[objects]),
        overlaps=overlaps[np.arange(len(rows)), rows],
    )

    rows, classes = _local_maxima(seen)
    with_detr = same_class_iou(seen.boxes[rows], classes, from_detr.boxes, from_detr.classes)
    is_duplicate = (with_detr > SAME_OBJECT_IOU).any(1)
    rows, classes = rows[~is_duplicate], classes[~is_duplicate]
    falses = np.zeros(len(rows), bool)
    zeros = np.zeros(len(rows))
    from_owlvit = Candidates(
        seen.boxes[rows], classes, rows, by_detr=falses, custom=falses, detr_logits=zeros, overlaps=zeros
    )
    return Candidates(*map(np.concatenate, zip(from_detr, from_owlvit, strict=True)))


def gather_evidence(candidates: Candidates, seen: Sighting, queries: Queries, check: Check | None) -> Evidence:
    """Computes each candidate's features from OWL-ViT and, with `check`, from SigLIP."""
    rows, classes = candidates.rows, candidates.classes
    members, narrow = queries.members[classes], queries.narrow[classes]

    def of_class(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From logits [n, K], the best among each class's members, and a narrow name's lead over that."""
        best = values.max(1, where=members, initial=-np.inf)
        return best, (values[np.arange(len(values)), narrow] - best) * (narrow != NONE)

    logits = seen.logits[rows]
    best, narrow_lead = of_class(logits)
    lead = best - logits.max(1, where=queries.rivals[classes], initial=-np.inf)
    all_boxes = seen.class_logits.T[classes]  # [n, N]: every box's logit for the candidate's class
    lag = best - all_boxes.max(1)
    covered = seen.overlaps[rows].max(1, where=all_boxes > best[:, None], initial=0)
    size = np.log(area(candidates.boxes) / seen.pixels) / 2
    fit = narrow_fit = total = np.zeros(len(rows))
    if check:
        fits = check(rows)
        fit, narrow_fit = of_class(fits)
        total = logsumexp(fits[:, : len(everyday_classes())], 1)
    ones = np.ones(len(rows))
    found = np.column_stack([best, lead.clip(max=_LARGEST_LEAD), lag, covered, size, fit, total, ones])
    return Evidence(found, np.column_stack([narrow_lead, narrow_fit, ones]))


def fused_boxes(candidates: Candidates, seen: Sighting, weight: float) -> np.ndarray:
    """Moves each of DETR's boxes towards OWL-ViT's, by `weight` times their IoU. The mean is better than either."""
    others = seen.boxes[candidates.rows]
    shares = weight * iou(candidates.boxes, others)
    return candidates.boxes + shares[:, None] * (others - candidates.boxes)


def _local_maxima(seen: Sighting) -> tuple[np.ndarray, np.ndarray]:
    """The rows and classes of the boxes that no other box on the same object beats in that class."""
    logits = seen.class_logits
    rows, classes = np.nonzero((logits > _MIN_LOGIT) | (logits == logits.max(0)))
    overlapping = seen.overlaps > SAME_OBJECT_IOU
    beaten = (overlapping[rows] & (logits.T[classes] > logits[rows, classes, None])).any(1)
    return rows[~beaten], classes[~beaten]
