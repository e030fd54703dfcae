"""Teaches the default detector from a dataset's boxes.

Each class's vector is fitted by logistic regression on OWL-ViT's frozen vectors of boxes, and held near its name's.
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
from jaxvrd.metrics.matching import LEAST_OVERLAP
from jaxvrd.relations.features import Features
from jaxvrd.vision import DEFAULT_DETECTOR
from jaxvrd.vision.cache import cache_entry, read_entry, write_entry
from jaxvrd.vision.lessons import UNTAUGHT, Taught
from jaxvrd.vision.load import load_detector
from jaxvrd.vision.named import LEAST_SCORE, NamedDetector
from jaxvrd.vision.owlvit.model import Proposals
from jaxvrd.vision.owlvit.weights import OWLVIT
from jaxvrd.vision.precision import product_precision
from jaxvrd.vision.queries import class_sentence
from jaxvrd.vision.sightings import class_logits, find_candidates, match_boxes, sighting_of

_VECTOR_SPREAD, _OFFSET_SPREAD = 0.18, 1.0  # of the normal priors; docs/results.md says how they were chosen
_BOXES_A_PICTURE, _BOXES_A_CLASS = 128, 16  # of OWL-ViT's 576: the likeliest objects of any class, and of each
_PICTURES_A_ROUND = 16  # for each host


class _Boxes(NamedTuple):
    """n of OWL-ViT's boxes, for T classes."""

    features: np.ndarray  # [n, D + 2]: the box's vector, 1, and its offset
    labels: np.ndarray  # [n, T]: 1, 0, or NONE for a second box on an annotated object
    unclaimed: np.ndarray  # [n, T]: whether the detector finds the class there, and nothing was annotated
    sure: np.ndarray  # [1, 2, T]: how many of the detector's sure objects were annotated, and how many were not


def teach_detector(examples: Sequence[tuple[ImageSource, Detections]], start: Taught, weights: str) -> Taught:
    """What was taught before, and then the classes of these pictures' annotated objects."""
    names = tuple(sorted({label for _, truth in examples for label in truth.labels}))
    detector = _cached_detector("owlvit", weights)
    # Until it is taught, a narrow name has no vector that finds its objects alone.
    detector = detector.with_lessons(_with_names(start, names, detector)).for_classes(names)

    def look(share: Sequence[tuple[ImageSource, Detections]]) -> list[_Boxes]:
        return [_boxes(detector, np.asarray(picture), truth) for picture, truth in share]

    rounds = batched(examples, _PICTURES_A_ROUND * jax.process_count())
    found = list(tracked((each for some in rounds for each in hosts.map_shares(look, some)), "objects", len(examples)))
    features, labels, unclaimed, sure = map(np.concatenate, zip(*found, strict=True))
    annotated, unannotated = sure.sum(0)
    is_sparse = unannotated > annotated
    if is_sparse.any():
        log.info(
            f"Most objects that the detector is sure of have no box, for: {', '.join(np.compress(is_sparse, names))}. "
            "Those objects do not count as mistakes."
        )
    labels[unclaimed & is_sparse] = NONE

    taught = detector.taught
    vectors, offsets = taught.vectors.copy(), taught.offsets.copy()
    spread = np.array([*[_VECTOR_SPREAD] * vectors.shape[1], _OFFSET_SPREAD, 0])
    for column, row in enumerate(map(taught.names.index, names)):
        judged, prior = labels[:, column] != NONE, np.array([*vectors[row], offsets[row], 1])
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
    """The default detector's AP50 in these pictures, as it was taught and by the classes' names alone."""
    names = sorted({label for _, truth in examples for label in truth.labels})
    detector = _cached_detector(DEFAULT_DETECTOR, weights).for_classes(names)
    detectors = [replace(detector, taught=lessons) for lessons in (taught, UNTAUGHT)]

    def detect(share: Sequence[tuple[ImageSource, Detections]]) -> list[list[Detections]]:
        results = []
        for picture, _ in tracked(share, "detecting", len(share)):
            images = [np.asarray(picture)]
            patches = features.patches(images)
            results.append([each.detect(images, LEAST_SCORE, patches=patches)[0] for each in detectors])
        return results

    found = hosts.map_shares(detect, examples)
    return [detection_ap([truth for _, truth in examples], scenes) for scenes in zip(*found, strict=True)]


def _cached_detector(name: str, weights: str) -> NamedDetector:
    """OWL-ViT's outputs are kept on disk, with its vectors in half precision."""
    detector = load_detector(name, weights)

    def propose(image: np.ndarray) -> Proposals:
        entry = cache_entry(OWLVIT.revision, digest(weights, product_precision(), image.shape, image))
        if not (arrays := read_entry(entry)):
            arrays = take(detector.propose([image]), 0)._asdict()
            arrays["vectors"] = arrays["vectors"].astype(np.float16)
            write_entry(entry, arrays)
        return Proposals(arrays["boxes"], arrays["vectors"].astype(np.float32), arrays["offsets"])

    return replace(detector, propose=lambda images: stack(list(map(propose, images))))


def _with_names(start: Taught, names: Sequence[str], detector: NamedDetector) -> Taught:
    """The lessons, with the vector of its name for each class that has had none."""
    new = [name for name in names if name not in start.names]
    vectors = detector.text([class_sentence(usual_class(name)) for name in new])
    known = start.vectors.reshape(-1, vectors.shape[1])
    offsets = np.concatenate([start.offsets, np.zeros(len(new))], dtype=np.float32)
    return Taught((*start.names, *new), np.concatenate([known, vectors], dtype=np.float32), offsets)


def _boxes(detector: NamedDetector, image: np.ndarray, truth: Detections) -> _Boxes:
    """Each annotated object goes to one of OWL-ViT's boxes, as in its own training."""
    queries, proposals = detector.queries, take(detector.propose([image]), 0)
    seen = sighting_of(proposals, image.shape, queries)
    logits, every_class = class_logits(seen.logits, queries), np.arange(len(queries.wanted))

    def lying_on(objects: Detections) -> np.ndarray:
        """[N, T]: the boxes that lie on one of these objects of each class."""
        is_of_class = Labeller(queries.wanted).number(objects.labels)[:, None] == every_class
        return (iou(seen.boxes[:, None], objects.boxes) >= LEAST_OVERLAP) @ is_of_class

    labels = np.where(lying_on(truth), NONE, 0).astype(np.int8)
    classes, overlaps = Labeller(queries.wanted).number(truth.labels), iou(truth.boxes[:, None], seen.boxes)
    rows = match_boxes(logits.T[classes], overlaps * (overlaps >= LEAST_OVERLAP))
    fits = overlaps[np.arange(len(rows)), rows] >= LEAST_OVERLAP
    labels[rows[fits], classes[fits]] = 1

    found = detector.select(find_candidates(NO_DETECTIONS, seen, queries), seen, None, LEAST_SCORE)
    is_claimed = iou(found.boxes[:, None], truth.boxes).max(1, initial=0) >= LEAST_OVERLAP
    is_sure = (found.scores >= detector.start_score)[:, None]
    sure = is_sure & (Labeller(queries.wanted).number(found.labels)[:, None] == every_class)
    counts = np.array([[sure[is_claimed].sum(0), sure[~is_claimed].sum(0)]])

    likeliest = np.argsort(-seen.logits.max(1))[:_BOXES_A_PICTURE], np.argsort(-logits, 0)[:_BOXES_A_CLASS].ravel()
    kept = np.unique(np.concatenate([rows, *likeliest]))
    features = np.column_stack([proposals.vectors, np.ones(len(logits), np.float32), proposals.offsets])
    return _Boxes(features[kept], labels[kept], lying_on(found.take(~is_claimed))[kept] & (labels[kept] == 0), counts)
