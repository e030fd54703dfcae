"""From each pair's predicate probabilities to an image's ranked relations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from jaxvrd.core.records import Detections, ImageRelations, Labeller, Vocabulary

# From an image's objects, some pairs [n, 2] of them and their promise [n] to the rows [k] and vectors [k, D] of crops.
Look: TypeAlias = Callable[[Detections, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class PairScores:
    """What is predicted for n pairs of an image's objects."""

    vocabulary: Vocabulary
    objects: Detections
    pairs: np.ndarray  # [n, 2], rows of the objects
    classes: np.ndarray  # [n, 2], as the model sees them; most keep those given
    predicates: np.ndarray  # [n, P], each predicate's probability if the two are related
    related: np.ndarray  # [n], the probability that they are

    @property
    def ceilings(self) -> np.ndarray:
        """[n]: the chance that both objects were detected rightly, which no relation between them can exceed."""
        return self.objects.scores[self.pairs].prod(1)

    def take(self, rows: np.ndarray) -> Self:
        fields = ("pairs", "classes", "predicates", "related")
        return replace(self, **{name: getattr(self, name)[rows] for name in fields})

    def best(self, per_pair: int, top: int, least: float = 0) -> ImageRelations:
        """The best relations, each scored by its two detections times its predicate's probability. 0 keeps all."""
        scores = self.predicates * (self.related * self.ceilings)[:, None]
        # A pair outside the best `top` by its best predicate has no relation among them.
        rows = np.sort(np.argsort(-scores.max(1), kind="stable")[: top or None])
        predicates = np.argsort(-scores[rows], axis=1, kind="stable")[:, : per_pair or None]
        rows, predicates = rows.repeat(predicates.shape[1]), predicates.ravel()
        order = np.argsort(-scores[rows, predicates], kind="stable")[: top or None]
        order = order[scores[rows[order], predicates[order]] >= least]
        rows, predicates = rows[order], predicates[order]
        triplets = np.column_stack([self.classes[rows, 0], predicates, self.classes[rows, 1]])
        ids = self.pairs[rows]
        return ImageRelations(
            self.vocabulary, triplets, scores[rows, predicates], self.objects.boxes[ids], ids, self.objects
        )


def all_pairs(count: int) -> np.ndarray:
    """[n, 2]: every ordered pair of that many objects."""
    return np.argwhere(~np.eye(count, dtype=bool))


class FrequencyBaseline:
    """How often each predicate joins two classes in training. Overall frequency breaks ties and covers new pairs."""

    def __init__(self, vocabulary: Vocabulary, triplets: np.ndarray) -> None:
        self._vocabulary, self._classes = vocabulary, len(vocabulary.objects)
        self._codes, pairs = np.unique(self._code(triplets[:, ::2]), return_inverse=True)
        self._counts = np.zeros((len(self._codes), len(vocabulary.predicates)))
        np.add.at(self._counts, (pairs, triplets[:, 1]), 1)
        self._prior = self._counts.sum(0) / len(triplets)

    def __call__(self, like: PairScores, labels: Sequence[str]) -> PairScores:
        """Its own scores for the same pairs, whose objects have these labels."""
        labeller = Labeller(self._vocabulary.objects)
        classes = labeller.number(labels)[like.pairs]
        rows = np.minimum(np.searchsorted(self._codes, self._code(classes)), len(self._codes) - 1)
        known = (self._codes[rows] == self._code(classes)) & (classes < self._classes).all(1)
        counts = self._counts[rows] * known[:, None] + self._prior
        vocabulary = replace(self._vocabulary, objects=tuple(labeller.names))
        shares = counts / counts.sum(1, keepdims=True)
        return PairScores(vocabulary, like.objects, like.pairs, classes, shares, np.ones(len(classes)))

    def _code(self, classes: np.ndarray) -> np.ndarray:
        return classes[:, 0].astype(np.int64) * self._classes + classes[:, 1]
