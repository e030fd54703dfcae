"""The frequency baseline, which knows nothing of a pair but its two classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxvrd.core.records import Labeller, Vocabulary
from jaxvrd.relations.image.ranking import PairScores


class FrequencyBaseline:
    """How often each predicate joins two classes in training. Overall frequency breaks ties and covers new pairs."""

    def __init__(self, vocabulary: Vocabulary, triplets: np.ndarray) -> None:
        self._vocabulary = vocabulary
        self._class_count = len(vocabulary.objects)
        self._codes, pairs = np.unique(self._pair_codes(triplets[:, ::2]), return_inverse=True)
        self._counts = np.zeros((len(self._codes), len(vocabulary.predicates)))
        np.add.at(self._counts, (pairs, triplets[:, 1]), 1)
        self._prior = self._counts.sum(0) / len(triplets)

    def __call__(self, like: PairScores, labels: Sequence[str]) -> PairScores:
        """Scores the same pairs as `like`, whose objects have these labels."""
        labeller = Labeller(self._vocabulary.objects)
        classes = labeller.number(labels)[like.pairs]
        codes = self._pair_codes(classes)
        rows = np.minimum(np.searchsorted(self._codes, codes), len(self._codes) - 1)
        known = (self._codes[rows] == codes) & (classes < self._class_count).all(1)
        counts = self._counts[rows] * known[:, None] + self._prior
        vocabulary = replace(self._vocabulary, objects=tuple(labeller.names))
        shares = counts / counts.sum(1, keepdims=True)
        return PairScores(vocabulary, like.objects, like.pairs, classes, shares, np.ones(len(classes)))

    def _pair_codes(self, classes: np.ndarray) -> np.ndarray:
        return classes[:, 0].astype(np.int64) * self._class_count + classes[:, 1]
