"""Turns a head's probabilities into the chance that a relation is right, by the rest of the scene and by pixels.

The head sees one pair at a time, and no pixels. Two logistic regressions follow it, for actions only:

1. An action is less likely where its subject does the same with another object: one sits on one chair. It is
   also less likely with an object that the detector doubts, since what people act on is usually plain to see.
2. For the best few pairs, SigLIP compares a crop around both with a sentence that states the relation, and with one
   that only names the two. A linear probe of the crop adds to that, where the photographs had the predicate.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.logistic import logit, sigmoid
from jaxvrd.core.records import label_key
from jaxvrd.knowledge.names import Classes
from jaxvrd.knowledge.spellings import gerund
from jaxvrd.relations.image.predicates import Predicates
from jaxvrd.relations.image.ranking import Look, PairScores
from jaxvrd.vision.text import TextEncoder

CORRECTION = "correction"  # its key among a model's parameters
_LEAST_PROMISE, _LEAST_READ = 0.08, 0.02  # the score of a pair that is worth a crop; a probability worth a sentence
_SENTENCES = 8  # for one crop
_SCALE, _BIAS = 117.3, -12.9  # SigLIP's own, from a cosine to a logit


class Correction(NamedTuple):
    """The fitted weights, for a model of P predicates of which the photographs had K."""

    actions: np.ndarray  # [P], whether a predicate is corrected
    fitted: np.ndarray  # [P], its row among the K, or NONE
    context: np.ndarray  # [5], for `context_features`
    peaks: np.ndarray  # [P], each one's highest probability
    borrowing: np.ndarray  # [4], for `Predicates.evidence`
    pixels: np.ndarray  # [2, 4], for trained and for borrowed predicates: the logit, the two sentences', and 1
    probes: np.ndarray  # [K, D + 1], the last for 1

    @classmethod
    def neutral(cls, predicates: int) -> Self:
        """It changes nothing, and borrows by meaning alone."""
        pixels = np.tile([1.0, 0, 0, 0], (2, 1))
        none = np.full(predicates, NONE)
        return cls(none != NONE, none, np.eye(5)[0], np.ones(predicates), pixels[0], pixels, np.zeros((0, 1)))


class Estimate(NamedTuple):
    """Scores before the pixels, and what may become of each of their [n, Q] probabilities."""

    scores: PairScores
    borrowed: np.ndarray
    correctable: np.ndarray

    @property
    def promise(self) -> np.ndarray:
        """[n]: each pair's best score that pixels could change, or 0 if that is not worth a crop."""
        scores = self.scores
        best = (scores.predicates * self.correctable).max(1) * scores.ceilings
        return np.where(best > _LEAST_PROMISE, best, 0)


class Readings(NamedTuple):
    """What the crops say of m relations."""

    rows: np.ndarray  # [m], their pairs
    columns: np.ndarray  # [m], their predicates
    features: np.ndarray  # [m, 4], for `Correction.pixels`
    vectors: np.ndarray  # [m, D + 1], for `Correction.probes`


class Corrector(NamedTuple):
    weights: Correction
    predicates: Predicates
    sentences: TextEncoder

    def __call__(self, raw: PairScores, classes: Classes, look: Look | None) -> PairScores:
        """The head's scores for one scene, corrected and for the reported predicates."""
        if self.predicates.as_trained and not self.weights.actions.any():
            return raw
        estimate = self.estimate(raw, classes)
        if look is not None and self.weights.actions.any():
            self._apply_pixels(estimate, look)
        # The surest of the borrowed scores are right no more often than the middling ones, so none passes a half.
        probabilities = estimate.scores.predicates
        return replace(estimate.scores, predicates=probabilities / (1 + estimate.borrowed * probabilities))

    def _apply_pixels(self, estimate: Estimate, look: Look) -> None:
        rows, columns, features, vectors = self.read(estimate, look)
        borrowed, fitted = estimate.borrowed[rows, columns], self.weights.fitted[self.predicates.own[columns]]
        logits = (features * self.weights.pixels[borrowed.astype(int)]).sum(1)
        probed = ~borrowed & (fitted != NONE)
        if probed.any():
            logits[probed] += (vectors[probed] * self.weights.probes[fitted[probed]]).sum(1)
        estimate.scores.predicates[rows, columns] = sigmoid(logits)

    def estimate(self, raw: PairScores, classes: Classes) -> Estimate:
        """A named predicate borrows from the others wherever training never judged it, if that gives it more."""
        weights, predicates = self.weights, self.predicates
        of_subject, of_both = predicates.judged(classes, raw.classes)
        probabilities = raw.predicates * of_subject
        acting = of_subject & weights.actions & np.isin(raw.classes[:, :1], self.actors(classes))
        if len(rows := np.flatnonzero(acting.any(1))):
            corrected = sigmoid(context_features(raw.take(rows)) @ weights.context)
            probabilities[rows] = np.where(acting[rows], corrected, probabilities[rows])
        trained = predicates.own != NONE
        reported = probabilities[:, predicates.own] * trained
        borrowed = ~(of_both[:, predicates.own] & trained) & predicates.named
        if borrowed.any():
            objects = [raw.vocabulary.objects[own] for own in raw.classes[:, 1]]
            evidence = predicates.evidence(probabilities, weights.peaks, objects)
            estimates = sigmoid(evidence @ weights.borrowing)
            borrowed &= estimates > reported
            reported = np.where(borrowed, estimates, reported)
        scores = replace(raw, vocabulary=replace(raw.vocabulary, predicates=predicates.names), predicates=reported)
        return Estimate(scores, borrowed, borrowed | (acting[:, predicates.own] & trained))

    @staticmethod
    def actors(classes: Classes) -> list[int]:
        """The photographs show what people do, so only that is corrected."""
        own = np.asarray(classes.table.own)[: len(classes.lineages)]
        return [row for row, kin in enumerate(own) if kin != NONE and classes.vocabulary.objects[kin] == "person"]

    def read(self, estimate: Estimate, look: Look) -> Readings:
        scores = estimate.scores
        looked, crops = look(scores.objects, scores.pairs, estimate.promise)
        probabilities = (scores.predicates * estimate.correctable)[looked]
        ranks = np.argsort(np.argsort(-probabilities, 1, kind="stable"), 1)
        crop, columns = np.nonzero((probabilities > _LEAST_READ) & (ranks < _SENTENCES))
        rows, vectors, ones = looked[crop], crops[crop], np.ones(len(crop))
        triplets = np.column_stack([scores.classes[rows, 0], columns, scores.classes[rows, 1]])
        named = list(map(replace(scores.vocabulary, predicates=self.predicates.usual).names, triplets))
        texts = [sentence(*own) for own in named] + [sentence(subject, "", object_) for subject, _, object_ in named]
        fits = _SCALE * (self.sentences(texts).reshape(2, *vectors.shape) * vectors).sum(-1) + _BIAS
        features = np.column_stack([logit(scores.predicates[rows, columns]), *fits, ones])
        return Readings(rows, columns, features, np.column_stack([vectors, ones]))


def context_features(scores: PairScores) -> np.ndarray:
    """[n, P, 5]: the logit; two measures of rivals; the log of the object's score; and 1.

    Rivals have the same subject and predicate. One measure is the best of them, and the other sums those whose object
    is of the same class.
    """
    sure = scores.objects.scores[scores.pairs[:, 1], None]
    weighted = scores.predicates * sure
    best, alike = np.zeros((2, *weighted.shape))
    for subject in np.unique(scores.pairs[:, 0]):
        rows = scores.pairs[:, 0] == subject
        own, kinds = weighted[rows], scores.classes[rows, 1]
        second, first = np.sort(np.pad(own, ((1, 0), (0, 0))), 0)[-2:]
        best[rows] = np.where(own == first, second, first)
        alike[rows] = (kinds[:, None] == kinds) @ own - own
    parts = logit(scores.predicates), best, np.log1p(alike), np.log(sure.clip(0.01, 1)), 1
    return np.stack(np.broadcast_arrays(*parts), -1)


def sentence(subject: str, predicate: str, object: str) -> str:
    """`a photo of a person riding a horse.` Without a predicate, the two are joined by `and`."""
    first, second = (("an " if name[0] in "aeiou" else "a ") + name for name in map(label_key, (subject, object)))
    return f"a photo of {first} {gerund(predicate) if predicate else 'and'} {second}."
