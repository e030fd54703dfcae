"""The boxes that DETR and OWL-ViT put forward in one image, and the evidence for each."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import area, iou
from jaxvrd.core.logistic import logit
from jaxvrd.core.records import Detections
from jaxvrd.formats.coco import coco_classes
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.vision.owlvit.model import Proposals
from jaxvrd.vision.patches import LOGIT_SCALE, Patches
from jaxvrd.vision.queries import Queries

_LEAST_LOGIT = -4.5  # of OWL-ViT's candidates, besides the best of each class
SAME_OBJECT = 0.6  # the IoU above which two boxes of a class are taken for one
_OVERLAP_POWER = 3  # an object is matched to the box with the highest odds times its IoU to this power
_CLEAR_LEAD = 2  # a larger lead over the best rival name adds nothing


class Sighting(NamedTuple):
    """What OWL-ViT sees in one image."""

    boxes: np.ndarray  # [N, 4]
    logits: np.ndarray  # [N, K], for the names of the queries
    pixels: int  # the image's area


class Candidates(NamedTuple):
    """n boxes, each for one wanted class. Those of OWL-ViT alone have zeros for DETR's evidence."""

    boxes: np.ndarray  # [n, 4]
    classes: np.ndarray  # [n]
    rows: np.ndarray  # [n], the box of the sighting that speaks for it
    by_detr: np.ndarray  # [n]
    custom: np.ndarray  # [n], whether that was for a class that COCO lacks, and so with the user's weights
    detr_logits: np.ndarray  # [n]
    overlaps: np.ndarray  # [n], the IoU with that box


class Evidence(NamedTuple):
    """The features of n candidates, for the calibration. SigLIP's are zero if it did not look."""

    # OWL-ViT's logit, its lead over rival names, its lag behind the class's best box, its IoU with a better box, the
    # log of its size, SigLIP's logit, the log-sum-exp of SigLIP's logits for the everyday names, and 1
    found: np.ndarray
    narrow: np.ndarray  # the lead of a narrow name over its parent under OWL-ViT and under SigLIP, and 1


class Check:
    """How well SigLIP finds the boxes [N, 4] of a sighting to fit the names, whose vectors are `sentences` [K, D]."""

    def __init__(self, patches: Patches, boxes: np.ndarray, sentences: np.ndarray) -> None:
        self._patches, self._boxes, self._sentences = patches, boxes, sentences
        self._logits = np.full((len(boxes), len(sentences)), np.nan, np.float32)  # a video asks for a box many times

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The logits [n, K] of some of the boxes."""
        new = np.unique(rows[np.isnan(self._logits[rows, 0])])
        if len(new):
            self._logits[new] = LOGIT_SCALE * self._patches.with_whole(self._boxes[new])[1:] @ self._sentences.T
        return self._logits[rows]


def sighting_of(proposals: Proposals, shape: tuple[int, ...], queries: Queries) -> Sighting:
    """From OWL-ViT's output for one image of this shape."""
    height, width = shape[:2]
    middle, half = proposals.boxes[:, :2], proposals.boxes[:, 2:] / 2
    low, high = (np.clip(corner, 0, 1) * (width, height) for corner in (middle - half, middle + half))
    logits = proposals.vectors @ queries.vectors.T + proposals.offsets[:, None] + queries.offsets
    return Sighting(np.hstack([low, np.maximum(high - 1, low)]), np.asarray(logits), height * width)


def class_logits(logits: np.ndarray, queries: Queries) -> np.ndarray:
    """[N, W], from [N, K]: each class has the best logit of its members."""
    classes, columns = np.nonzero(queries.members)
    return np.maximum.reduceat(logits[:, columns], np.searchsorted(classes, np.arange(len(queries.wanted))), axis=1)


def match_boxes(logits: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """[n]: the box of OWL-ViT's that speaks for each of some objects, from its logits and IoUs [n, N]."""
    return (logits + _OVERLAP_POWER * np.log(overlaps + 1e-3)).argmax(1)


def find_candidates(
    known: Detections, seen: Sighting, queries: Queries, unseen: np.ndarray | None = None
) -> Candidates:
    """DETR's boxes, and then those of OWL-ViT's that DETR lacks.

    Args:
        known: DETR's objects.
        seen: OWL-ViT's boxes.
        queries: the wanted classes.
        unseen: [len(known)], the objects that came after the sighting. Each takes its class's best box as evidence.
    """
    logits = class_logits(seen.logits, queries)
    pairs = [(row, wanted) for row, label in enumerate(known.labels) for wanted in queries.served[label]]
    objects, classes = np.array(pairs, int).reshape(-1, 2).T
    overlaps = iou(known.boxes[objects, None], seen.boxes)
    if unseen is not None:
        overlaps[unseen[objects]] = 1
    rows = match_boxes(logits.T[classes], overlaps)
    confirmed = Candidates(
        boxes=known.boxes[objects],
        classes=classes,
        rows=rows,
        by_detr=np.ones(len(rows), bool),
        custom=~np.isin(known.labels, list(coco_classes().values()))[objects],
        detr_logits=logit(known.scores[objects]),
        overlaps=overlaps[np.arange(len(rows)), rows],
    )

    rows, classes = _peaks(seen.boxes, logits)
    same = iou(seen.boxes[rows, None], confirmed.boxes) > SAME_OBJECT
    new = ~(same & (classes[:, None] == confirmed.classes)).any(1)
    rows, classes = rows[new], classes[new]
    never, zeros = np.zeros(len(rows), bool), np.zeros(len(rows))
    proposed = Candidates(
        seen.boxes[rows], classes, rows, by_detr=never, custom=never, detr_logits=zeros, overlaps=zeros
    )
    return Candidates(*map(np.concatenate, zip(confirmed, proposed, strict=True)))


def gather_evidence(candidates: Candidates, seen: Sighting, queries: Queries, check: Check | None) -> Evidence:
    """What OWL-ViT, and SigLIP if it looked, say of each candidate."""
    rows, classes = candidates.rows, candidates.classes
    members, narrow = queries.members[classes], queries.narrow[classes]

    def of_class(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best of the members, and a narrow name's lead over it, from [n, K]."""
        best = values.max(1, where=members, initial=-np.inf)
        return best, (values[np.arange(len(values)), narrow] - best) * (narrow != NONE)

    logits = seen.logits[rows]
    best, narrow_lead = of_class(logits)
    lead = best - logits.max(1, where=queries.rivals[classes], initial=-np.inf)
    of_boxes = class_logits(seen.logits, queries).T[classes]
    lag = best - of_boxes.max(1)
    covered = iou(seen.boxes[:, None], seen.boxes)[rows].max(1, where=of_boxes > best[:, None], initial=0)
    size = np.log(area(candidates.boxes) / seen.pixels) / 2
    fit = narrow_fit = total = np.zeros(len(rows))
    if check:
        fits = check(rows)
        fit, narrow_fit = of_class(fits)
        total = logsumexp(fits[:, : len(everyday_classes())], 1)
    ones = np.ones(len(rows))
    found = np.column_stack([best, lead.clip(max=_CLEAR_LEAD), lag, covered, size, fit, total, ones])
    return Evidence(found, np.column_stack([narrow_lead, narrow_fit, ones]))


def fused_boxes(candidates: Candidates, seen: Sighting, weight: float) -> np.ndarray:
    """Where both networks have found an object, a mean of their boxes is better than either, if they agree."""
    others = seen.boxes[candidates.rows]
    shares = weight * iou(candidates.boxes, others)
    return candidates.boxes + shares[:, None] * (others - candidates.boxes)


def _peaks(boxes: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the classes of the logits [N, W] that no box of the same object beats."""
    rows, classes = np.nonzero((logits > _LEAST_LOGIT) | (logits == logits.max(0)))
    overlapping = iou(boxes[:, None], boxes) > SAME_OBJECT
    beaten = (overlapping[rows] & (logits.T[classes] > logits[rows, classes, None])).any(1)
    return rows[~beaten], classes[~beaten]
