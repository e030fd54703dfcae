"""From each pair's predicate probabilities to an image's ranked relations."""

import numpy as np

from jaxvrd.records import ImageRelations, Vocabulary


def all_pairs(count: int) -> np.ndarray:
    return np.argwhere(~np.eye(count, dtype=bool))


def best_relations(
    vocabulary: Vocabulary, classes: np.ndarray, boxes: np.ndarray, scores: np.ndarray, each: int | None, top: int
) -> ImageRelations:
    """The best `top` relations from classes [n, 2], boxes [n, 2, 4] and scores [n, predicates].

    A pair puts forward its `each` best predicates, or with None all of them.
    """
    # A pair outside the best `top` by its best predicate has no relation among them.
    pairs = np.sort(np.argsort(-scores.max(1), kind="stable")[:top])
    predicates = np.argsort(-scores[pairs], axis=1, kind="stable")[:, :each]
    pairs, predicates = pairs.repeat(predicates.shape[1]), predicates.ravel()
    order = np.argsort(-scores[pairs, predicates], kind="stable")[:top]
    pairs, predicates = pairs[order], predicates[order]
    triplets = np.column_stack([classes[pairs, 0], predicates, classes[pairs, 1]])
    return ImageRelations(vocabulary, triplets, scores[pairs, predicates].astype(np.float64), boxes[pairs])


class FrequencyBaseline:
    """How often each predicate joins two classes in training. Overall frequency breaks ties and covers new pairs."""

    def __init__(self, vocabulary: Vocabulary, triplets: np.ndarray) -> None:
        self._classes = len(vocabulary.objects)
        self._codes, pairs = np.unique(self._code(triplets[:, ::2]), return_inverse=True)
        self._counts = np.zeros((len(self._codes), len(vocabulary.predicates)))
        np.add.at(self._counts, (pairs, triplets[:, 1]), 1)
        self._prior = self._counts.sum(0) / len(triplets)

    def __call__(self, classes: np.ndarray) -> np.ndarray:
        """Probabilities [n, predicates] for class pairs [n, 2]."""
        rows = np.minimum(np.searchsorted(self._codes, self._code(classes)), len(self._codes) - 1)
        known = (self._codes[rows] == self._code(classes)) & (classes < self._classes).all(1)
        counts = self._counts[rows] * known[:, None] + self._prior
        return counts / counts.sum(1, keepdims=True)

    def _code(self, classes: np.ndarray) -> np.ndarray:
        return classes[:, 0].astype(np.int64) * self._classes + classes[:, 1]
