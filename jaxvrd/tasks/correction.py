"""Fits an image model's correction on photographs that its head was not trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxvrd.core.arrays import NONE
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import iou
from jaxvrd.core.logistic import fit_logistic, sigmoid
from jaxvrd.core.records import ImageRelations
from jaxvrd.datasets.photographs import Photograph
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.knowledge.names import Classes
from jaxvrd.knowledge.spellings import usual_class
from jaxvrd.metrics.matching import LEAST_OVERLAP
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.correction import CORRECTION, Correction, Corrector, Estimate, context_features
from jaxvrd.relations.image.crops import BestPairs
from jaxvrd.relations.image.predict import ImagePredictor
from jaxvrd.relations.image.ranking import Look, PairScores
from jaxvrd.vision.cache import cached
from jaxvrd.vision.siglip.weights import SiglipEncoder

_FREE, _PROBE, _PROBE_BIAS = 3.0, 1.5, 0.1  # the spread of each kind of weight under its prior
_LEAST_PEAK = 0.05


class _Example(NamedTuple):
    """The pairs of one photograph whose subject is an annotated person."""

    raw: PairScores
    labels: np.ndarray  # [n, K]
    look: Look


def with_correction(
    model: TrainedModel[ImageConfig], photographs: Sequence[Photograph], actions: np.ndarray
) -> TrainedModel[ImageConfig]:
    """The model with a correction of its `actions` [P]. The photographs share a vocabulary, and box every object.

    Give each twice, with its annotated objects and with the detector's, for a correction that suits both.
    """
    names = photographs[0].truth.vocabulary.predicates
    predictor = ImagePredictor(model, names)
    own = predictor.corrector.predicates.own
    columns = np.flatnonzero((own != NONE) & actions[own])
    predictor = ImagePredictor(model, [names[column] for column in columns])
    classes = predictor.classes.resolve(label for own in photographs for label in own.objects.labels)
    examples = _examples(predictor, classes, photographs, columns, model.config.weights)
    require(len(columns) and examples, "The photographs show no person doing what the model knows. Check their names.")
    own, labels = own[columns], np.concatenate([example.labels for example in examples])
    ceilings = np.concatenate([example.raw.ceilings for example in examples])[:, None]
    fitted = np.full(len(actions), NONE)
    fitted[own] = np.arange(len(own))
    weights = Correction.neutral(len(actions))._replace(actions=actions, fitted=fitted)

    context = np.concatenate([context_features(example.raw)[:, own] for example in examples])
    weights = weights._replace(context=_fit(context, labels, ceilings, weights.context))

    # Each predicate in turn stands for one that was never trained, and borrows from all the others.
    whole = ImagePredictor(model).corrector._replace(weights=weights)
    scores = [whole.estimate(example.raw, classes).scores for example in examples]
    peaks = np.concatenate([own.predicates for own in scores]).max(0).clip(_LEAST_PEAK)
    evidence = [
        predictor.corrector.predicates.evidence(own.predicates, peaks, np.array(own.objects.labels)[own.pairs[:, 1]])
        for own in scores
    ]
    weights = weights._replace(
        peaks=peaks, borrowing=_fit(np.concatenate(evidence), labels, ceilings, weights.borrowing)
    )

    corrector = predictor.corrector._replace(weights=weights)
    weights = _with_pixels(corrector, classes, examples, [sigmoid(own @ weights.borrowing) for own in evidence])
    arrays = {
        name: own.astype(np.float32 if own.dtype == float else own.dtype) for name, own in weights._asdict().items()
    }
    return replace(model, params=model.params | {CORRECTION: arrays})


def _examples(
    predictor: ImagePredictor, classes: Classes, photographs: Sequence[Photograph], columns: np.ndarray, weights: str
) -> list[_Example]:
    encoder, pairs = cached(SiglipEncoder(weights)), []
    for _, objects, truth in photographs:
        annotated = (iou(objects.boxes[:, None], truth.boxes[:, 0]) >= LEAST_OVERLAP).any(1)
        people = np.isin(classes.number(objects.labels), Corrector.actors(classes))
        pairs.append(np.argwhere((annotated & people)[:, None] & ~np.eye(len(objects), dtype=bool)))
    scored = predictor.head_scores(classes, [own.objects for own in photographs], pairs)
    return [
        _Example(raw, _labels(raw, own.truth)[:, columns], BestPairs(encoder, own.image))
        for raw, own in zip(scored, photographs, strict=True)
        if len(raw.pairs)
    ]


def _labels(raw: PairScores, truth: ImageRelations) -> np.ndarray:
    """[n, the truth's predicates]: each row goes to the pair that overlaps it most."""
    labels = np.zeros((len(raw.pairs), len(truth.vocabulary.predicates)))
    objects = np.array(list(map(usual_class, raw.objects.labels)))[raw.pairs[:, 1]]
    for row, boxes, triplet in zip(truth, truth.boxes, truth.triplets, strict=True):
        overlaps = iou(raw.objects.boxes[raw.pairs], boxes).min(1) * (objects == usual_class(row.object))
        if overlaps.max() >= LEAST_OVERLAP:
            labels[overlaps.argmax(), triplet[1]] = 1
    return labels


def _with_pixels(
    corrector: Corrector, classes: Classes, examples: Sequence[_Example], borrowed_scores: Sequence[np.ndarray]
) -> Correction:
    """Both kinds of predicate are fitted on the same crops: those that the trained ones choose."""
    trained, borrowed = list[Any](), list[Any]()
    for example, estimates in tracked(
        zip(examples, borrowed_scores, strict=True), "reading photographs", len(examples)
    ):
        estimate = corrector.estimate(example.raw, classes)
        crops = example.look(example.raw.objects, example.raw.pairs, estimate.promise)
        other = Estimate(replace(estimate.scores, predicates=estimates), *[np.ones_like(estimate.borrowed)] * 2)
        for kind, own in ((trained, estimate), (borrowed, other)):
            readings = corrector.read(own, lambda *_, crops=crops: crops)  # type: ignore[misc]
            known = example.labels[readings.rows, readings.columns], example.raw.ceilings[readings.rows]
            kind.append((*readings[1:], *known))
    (columns, features, vectors, labels, ceilings), (_, borrowed_features, _, *borrowed_known) = (
        map(np.concatenate, zip(*kind, strict=True)) for kind in (trained, borrowed)
    )
    neutral, count, width = corrector.weights.pixels[0], len(corrector.predicates.names), vectors.shape[1]
    # The probes see what sets a crop apart from the others.
    mean = np.append(vectors[:, :-1].mean(0), 0)
    places = (width * columns[:, None] + np.arange(width)).ravel()
    probes = sparse.csr_array(
        ((vectors - mean).ravel(), places, width * np.arange(len(labels) + 1)), (len(labels), count * width)
    )
    spread = np.concatenate([np.full(len(neutral), _FREE), np.tile([*[_PROBE] * (width - 1), _PROBE_BIAS], count)])
    prior = np.pad(neutral, (0, count * width))
    found = fit_logistic(sparse.hstack([features, probes], "csr"), labels, prior, spread, ceilings)
    probes = found[len(neutral) :].reshape(count, width)
    probes[:, -1] -= probes @ mean
    pixels = np.stack([found[: len(neutral)], _fit(borrowed_features, borrowed_known[0], borrowed_known[1], neutral)])
    return corrector.weights._replace(pixels=pixels, probes=probes)


def _fit(features: np.ndarray, labels: np.ndarray, ceilings: np.ndarray, prior: np.ndarray) -> np.ndarray:
    ceilings = np.broadcast_to(ceilings, labels.shape).ravel()
    return fit_logistic(features.reshape(-1, len(prior)), labels.ravel(), prior, np.full(len(prior), _FREE), ceilings)


def as_detected(photographs: Sequence[Photograph], detector: RelationDetector) -> list[Photograph]:
    """The photographs with the objects that `detect` would relate."""
    detected = []
    for own in tracked(photographs, "finding objects", len(photographs)):
        (objects,) = detector.perception.detect([np.asarray(own.image)])
        detected.append(own._replace(objects=objects.take(detector.best_rows(objects, given=False))))
    return detected
