"""Teaches the default detector from a dataset's boxes.

Each class's vector is fitted by logistic regression on OWL-ViT's frozen vectors of boxes, with a prior
at the vector of the class's name.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from jaxvrd.core import hosts
from jaxvrd.core.arrays import NONE, Params, batched, stack, take
from jaxvrd.core.console import log, tracked
from jaxvrd.core.geometry import iou
from jaxvrd.core.logistic import fit_logistic
from jaxvrd.core.records import Detections, Labeller, Vocabulary
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.formats.files import digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.knowledge.names import usual_class
from jaxvrd.metrics.boxes import detection_ap
from jaxvrd.metrics.matching import MIN_OVERLAP
from jaxvrd.relations.features import Features
from jaxvrd.vision import DEFAULT_DETECTOR
from jaxvrd.vision.cache import cache_entry, read_entry, write_entry
from jaxvrd.vision.lessons import UNTAUGHT, Taught
from jaxvrd.vision.load import load_detector
from jaxvrd.vision.named import MIN_SCORE, NamedDetector
from jaxvrd.vision.owlvit.model import Proposals
from jaxvrd.vision.owlvit.weights import OWLVIT
from jaxvrd.vision.patches import Patches
from jaxvrd.vision.precision import product_precision
from jaxvrd.vision.queries import class_sentence
from jaxvrd.vision.sightings import class_logits, find_candidates, match_boxes, sighting_of

# Standard deviations of the normal priors. docs/results.md says how they were chosen.
_VECTOR_PRIOR_STD = 0.18
_OFFSET_PRIOR_STD = 1.0
_BOXES_PER_PICTURE = 128  # the best of OWL-ViT's 576, over all classes
_BOXES_PER_CLASS = 16
_PICTURES_PER_ROUND = 16  # for each host


class _LabelledBoxes(NamedTuple):
    """A picture's n training boxes, labelled for T classes."""

    features: np.ndarray  # [n, D + 2]: the box's vector, 1, and its offset
    labels: np.ndarray  # [n, T]: 1, 0, or NONE for a second box on an annotated object
    unannotated: np.ndarray  # [n, T]: whether the detector finds the class there, and nothing was annotated
    counts: np.ndarray  # [1, 2, T]: how many confident detections were annotated, and how many were not


def teach_detector(examples: Sequence[tuple[ImageSource, Detections]], start: Taught, weights: str) -> Taught:
    """Fits the classes of these pictures' annotated objects, and adds them to the lessons of `start`."""
    names = tuple(sorted({name for _, truth in examples for name in truth.labels}))
    detector = _cached_detector("owlvit", weights)
    # Until it is taught, a narrow name has no vector that finds its objects alone.
    detector = detector.with_lessons(_with_new_classes(start, names, detector)).for_classes(names)

    def label(share: Sequence[tuple[ImageSource, Detections]]) -> list[_LabelledBoxes]:
        return [_label_boxes(detector, np.asarray(picture), truth) for picture, truth in share]

    rounds = batched(examples, _PICTURES_PER_ROUND * jax.process_count())
    labelled = (boxes for batch in rounds for boxes in hosts.map_shares(label, batch))
    found = list(tracked(labelled, "objects", len(examples)))
    features, labels, unannotated, counts = map(np.concatenate, zip(*found, strict=True))
    with_box, without_box = counts.sum(0)
    is_sparse = without_box > with_box
    if is_sparse.any():
        log.info(
            f"Most objects that the detector is sure of have no box, for: {', '.join(np.compress(is_sparse, names))}. "
            "Those objects do not count as mistakes."
        )
    labels[unannotated & is_sparse] = NONE

    taught = detector.taught
    vectors, offsets = taught.vectors.copy(), taught.offsets.copy()
    spread = np.array([*[_VECTOR_PRIOR_STD] * vectors.shape[1], _OFFSET_PRIOR_STD, 0])
    for column, row in enumerate(map(taught.names.index, names)):
        judged = labels[:, column] != NONE
        prior = np.array([*vectors[row], offsets[row], 1])
        fitted = fit_logistic(features[judged], labels[judged, column], prior, spread)
        vectors[row], offsets[row] = fitted[:-2], fitted[-2]
    log.info(f"Taught the detector from {len(examples):,} pictures: {', '.join(names)}.")
    return Taught(taught.names, vectors, offsets)


def stored_lessons(taught: Taught, vocabulary: Vocabulary) -> Params:
    """The arrays that `taught_classes` reads."""
    classes = Labeller(vocabulary.objects).number(taught.names)
    return {"classes": classes, "vectors": taught.vectors, "offsets": taught.offsets}


def object_aps(
    examples: Sequence[tuple[ImageSource, Detections]], taught: Taught, features: Features, weights: str
) -> list[float]:
    """The default detector's AP50 on these pictures: first with the lessons, then without."""
    names = sorted({name for _, truth in examples for name in truth.labels})
    detector = _cached_detector(DEFAULT_DETECTOR, weights).for_classes(names)
    detectors = [replace(detector, taught=lessons) for lessons in (taught, UNTAUGHT)]

    detr = detector.detr if any(each.queries.served for each in detectors) else None

    def detect(share: Sequence[tuple[ImageSource, Detections]]) -> list[list[Detections]]:
        results = []
        for picture, _ in tracked(share, "detecting", len(share)):
            image = np.asarray(picture)
            (patches,) = features.patches([image])
            detr_boxes = detr.detect([image], MIN_SCORE)[0] if detr else NO_DETECTIONS
            results.append([_detect_with(each, image, detr_boxes, patches) for each in detectors])
        return results

    found = hosts.map_shares(detect, examples)
    return [detection_ap([truth for _, truth in examples], scenes) for scenes in zip(*found, strict=True)]


def _detect_with(
    detector: NamedDetector, image: np.ndarray, detr_boxes: Detections, patches: Patches | None
) -> Detections:
    """Does what `detector.detect` does, but takes DETR's boxes, so that several detectors can share one pass."""
    queries = detector.queries
    known = detr_boxes.take(np.isin(detr_boxes.labels, list(queries.served))).distinct(detector.nms)
    seen = sighting_of(take(detector.propose([image]), 0), image.shape, queries)
    return detector.select(find_candidates(known, seen, queries), seen, detector.check(patches, seen), MIN_SCORE)


def _cached_detector(name: str, weights: str) -> NamedDetector:
    """Loads a detector that caches OWL-ViT's outputs on disk, with the vectors in half precision."""
    detector = load_detector(name, weights)

    def propose(image: np.ndarray) -> Proposals:
        entry = cache_entry(OWLVIT.revision, digest(weights, product_precision(), image.shape, image))
        if not (arrays := read_entry(entry)):
            arrays = take(detector.propose([image]), 0)._asdict()
            arrays["vectors"] = arrays["vectors"].astype(np.float16)
            write_entry(entry, arrays)
        return Proposals(arrays["boxes"], arrays["vectors"].astype(np.float32), arrays["offsets"])

    return replace(detector, propose=lambda images: stack(list(map(propose, images))))


def _with_new_classes(start: Taught, names: Sequence[str], detector: NamedDetector) -> Taught:
    """Adds each class that `start` lacks, with the text vector of its name."""
    new = [name for name in names if name not in start.names]
    vectors = detector.text([class_sentence(usual_class(name)) for name in new])
    known = start.vectors.reshape(-1, vectors.shape[1])
    offsets = np.concatenate([start.offsets, np.zeros(len(new))], dtype=np.float32)
    return Taught((*start.names, *new), np.concatenate([known, vectors], dtype=np.float32), offsets)


def _label_boxes(detector: NamedDetector, image: np.ndarray, truth: Detections) -> _LabelledBoxes:
    """Labels OWL-ViT's boxes. Each annotated object is matched to one box, as in OWL-ViT's training."""
    queries = detector.queries
    proposals = take(detector.propose([image]), 0)
    seen = sighting_of(proposals, image.shape, queries)
    logits = class_logits(seen.logits, queries)
    every_class = np.arange(len(queries.wanted))

    def lying_on(objects: Detections) -> np.ndarray:
        """[N, T]: the boxes that lie on one of these objects of each class."""
        is_of_class = Labeller(queries.wanted).number(objects.labels)[:, None] == every_class
        return (iou(seen.boxes[:, None], objects.boxes) >= MIN_OVERLAP) @ is_of_class

    labels = np.where(lying_on(truth), NONE, 0).astype(np.int8)
    classes = Labeller(queries.wanted).number(truth.labels)
    overlaps = iou(truth.boxes[:, None], seen.boxes)
    rows = match_boxes(logits.T[classes], overlaps * (overlaps >= MIN_OVERLAP))
    fits = overlaps[np.arange(len(rows)), rows] >= MIN_OVERLAP
    labels[rows[fits], classes[fits]] = 1

    found = detector.select(find_candidates(NO_DETECTIONS, seen, queries), seen, None, MIN_SCORE)
    is_annotated = iou(found.boxes[:, None], truth.boxes).max(1, initial=0) >= MIN_OVERLAP
    is_sure = (found.scores >= detector.start_score)[:, None]
    sure = is_sure & (Labeller(queries.wanted).number(found.labels)[:, None] == every_class)
    counts = np.array([[sure[is_annotated].sum(0), sure[~is_annotated].sum(0)]])

    best_overall = np.argsort(-seen.logits.max(1))[:_BOXES_PER_PICTURE]
    best_by_class = np.argsort(-logits, 0)[:_BOXES_PER_CLASS].ravel()
    kept = np.unique(np.concatenate([rows, best_overall, best_by_class]))
    unannotated = lying_on(found.take(~is_annotated)) & (labels == 0)
    features = np.column_stack([proposals.vectors, np.ones(len(logits), np.float32), proposals.offsets])
    return _LabelledBoxes(features[kept], labels[kept], unannotated[kept], counts)
