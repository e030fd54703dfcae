"""From each pair's predicate probabilities to an image's ranked relations."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jaxvrd.core.records import Detections, ImageRelations, Vocabulary


@dataclass(frozen=True, eq=False)
class PairScores:
    """What is predicted for n pairs of an image's objects."""

    vocabulary: Vocabulary
    objects: Detections
    pairs: np.ndarray  # [n, 2], rows of the objects
    classes: np.ndarray  # [n, 2], as the model sees them; most keep those given
    predicates: np.ndarray  # [n, P], each predicate's probability if the two are related
    related: np.ndarray  # [n], the probability that they are
    includes_objects: bool = False  # whether those probabilities already allow for wrong detections

    @property
    def ceilings(self) -> np.ndarray:
        """[n]: the chance that both objects were detected rightly, unless the probabilities include that."""
        return np.ones(len(self.pairs)) if self.includes_objects else self.objects.scores[self.pairs].prod(1)

    def take(self, rows: np.ndarray) -> Self:
        fields = ("pairs", "classes", "predicates", "related")
        return replace(self, **{name: getattr(self, name)[rows] for name in fields})

    def best(self, per_pair: int, top: int, least: float = 0) -> ImageRelations:
        """The best relations, each scored by its two detections times its predicate's probability. 0 keeps all."""
        scores = self.predicates * (self.related * self.ceilings)[:, None]
        rows, predicates = best_entries(scores, per_pair, top)
        kept = scores[rows, predicates] >= least
        rows, predicates = rows[kept], predicates[kept]
        triplets = np.column_stack([self.classes[rows, 0], predicates, self.classes[rows, 1]])
        ids = self.pairs[rows]
        return ImageRelations(
            self.vocabulary, triplets, scores[rows, predicates], self.objects.boxes[ids], ids, self.objects
        )


def best_entries(scores: np.ndarray, per_row: int, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the `top` scores [n, m], best first, with at most `per_row` from a row. 0 keeps all.

    Of equal scores the earlier comes first. Only those that can be among the best are sorted.
    """
    # A row outside the `top` by its best score has no entry among them.
    rows = np.sort(_best_first(scores.max(1), top))
    scores = scores[rows]
    if per_row == 1:
        columns = scores.argmax(1)[:, None]
    elif per_row:
        columns = np.argsort(-scores, axis=1, kind="stable")[:, :per_row]
    else:
        columns = np.indices(scores.shape)[1]
    candidates = np.take_along_axis(scores, columns, 1)
    row, place = np.divmod(_best_first(candidates.ravel(), top), columns.shape[1])
    return rows[row], columns[row, place]


def _best_first(scores: np.ndarray, top: int) -> np.ndarray:
    """The indices of the `top` highest scores, in descending order. 0 keeps all."""
    least = np.partition(scores, -top)[-top] if 0 < top < len(scores) else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[: top or None]]


def all_pairs(count: int) -> np.ndarray:
    """[n, 2]: every ordered pair of that many objects."""
    return np.argwhere(~np.eye(count, dtype=bool))
