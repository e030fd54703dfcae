"""Every score here is a mean over rows that belong to examples. Kept in that form, it can be resampled."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    """The R rows behind one score: the mean, over groups, of each group's mean."""

    values: np.ndarray  # [R], from 0 to 1
    examples: np.ndarray  # [R], the image or video of each
    groups: np.ndarray  # [R], such as its predicate for mR@K; all 0 for a plain mean

    @classmethod
    def of(cls, values: Iterable[float], examples: Iterable[int], groups: np.ndarray | None = None) -> "Sample":
        rows = np.asarray(examples, int)
        return cls(np.asarray(values, float), rows, np.zeros_like(rows) if groups is None else groups)

    @classmethod
    def pooled(cls, samples: Iterable["Sample"]) -> "Sample":
        """Joins the samples of several runs on the same examples."""
        return cls(*map(np.concatenate, zip(*samples, strict=True)))

    def mean(self) -> float:
        """The score, in percent."""
        return float(_percent(np.bincount(self.groups, self.values), np.bincount(self.groups)))

    def weighted_means(self, weights: np.ndarray) -> np.ndarray:
        """[draws]: the score if each example counted as often as `weights` [draws, N] say."""
        sums, counts = self._tables(weights.shape[1])
        drawn_counts = weights @ counts
        is_drawn = drawn_counts > 0
        # A group that a draw misses keeps its mean. Rare predicates score low, so dropping them would raise mR@K.
        drawn_sums = np.where(is_drawn, weights @ sums, sums.sum(0))
        return _percent(drawn_sums, np.where(is_drawn, drawn_counts, counts.sum(0)))

    def by_example(self, count: int) -> np.ndarray:
        """[count]: each example's score; NaN for one without rows."""
        return _percent(*self._tables(count))

    def _tables(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The sum of the values and the number of rows, for each of `count` examples and each group."""
        width = int(self.groups.max()) + 1
        cells = self.examples * width + self.groups
        sums = np.bincount(cells, self.values, count * width).reshape(count, width)
        counts = np.bincount(cells, minlength=count * width).reshape(count, width)
        return sums, counts.astype(float)


def _percent(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean over the groups that have rows, which lie along the last axis."""
    with np.errstate(invalid="ignore"):
        return 100 * (sums / counts).sum(-1, where=counts > 0) / (counts > 0).sum(-1)


def means(samples: Mapping[str, Sample]) -> dict[str, float]:
    return {key: sample.mean() for key, sample in samples.items()}
