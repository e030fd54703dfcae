"""On the host: the intervals in which a predicate holds, and their scores.

The right threshold on a predicate's confidence is unknown. So many thresholds are tried, and each run of values
above a threshold is a candidate. Runs are nested or disjoint. A run is likely if it stays the same over many
thresholds, or if it overlaps many likely runs.
"""

from typing import NamedTuple

import numpy as np

from jaxvrd.association.entity.series import Series
from jaxvrd.core.arrays import ranges

_THRESHOLDS = 16  # for each series; no run lies inside more runs than this, so the work is linear


class Intervals(NamedTuple):
    """R intervals. A series gives its best interval, and also weaker ones that differ enough from it."""

    first: np.ndarray  # [R], the index of its first value in the series
    durations: np.ndarray  # [R, 2], the frames [begin, end)
    scores: np.ndarray  # [R]


def decode(series: Series, power: float, length_penalty: float, same_span: float) -> Intervals:
    """Scores every run of the series, and keeps the best of those that are alike.

    With `iou` the overlap of two runs in time, or 0 if that is under `same_span`:

        weight[j]  = stability[j] * (length[j] / (length[j] + length_penalty)) ** power
        support[i] = sum over j of iou[i, j] * weight[j]
        score[i]   = support[i] ** (1 / power)

    NMS then drops each run that overlaps a better one by `same_span`. A series that stays at confidence p gives one
    interval, which scores p * length / (length + length_penalty). No interval scores more than its series' peak.
    """
    first, last, stability = _runs(series, power)
    durations = np.column_stack([series.frames[first, 0], series.frames[last, 1]])
    lengths = np.maximum(durations[:, 1] - durations[:, 0], 1)  # two tracklets may share no frame
    weights = stability * (lengths / (lengths + length_penalty)) ** power

    outer, inner = _nested_pairs(first, last)
    iou = lengths[inner] / lengths[outer]
    matching = iou >= same_span
    outer, inner, iou = outer[matching], inner[matching], iou[matching]
    support = weights.copy()
    np.add.at(support, outer, iou * weights[inner])
    np.add.at(support, inner, iou * weights[outer])

    weaker = np.where(support[outer] < support[inner], outer, inner)
    kept = np.ones(len(support), bool)
    kept[weaker] = False
    return Intervals(first[kept], durations[kept], support[kept] ** (1 / power))


def _runs(series: Series, power: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Finds each distinct run's first index, last index and stability. A run is followed by the runs inside it.

    The thresholds are evenly spaced in height = value**power, from 0 to the series' peak. A run's stability is the
    range of heights over which it stays the same, as for maximally stable extremal regions in an image.
    """
    count = len(series.values)
    heights = series.values**power
    peaks = np.maximum.reduceat(heights, series.starts)
    steps = (peaks / _THRESHOLDS).repeat(np.diff(series.starts, append=count))
    levels = np.rint(heights / steps).astype(np.int64)  # how many thresholds each value passes

    before = np.roll(levels, 1)
    before[series.starts] = 0
    after = np.roll(levels, -1)
    after[series.starts - 1] = 0
    first = _crossings(levels, before)
    last = _crossings(levels, after)

    # Sorting by this code puts the earlier run first, and the longer of two that start together.
    _, distinct, thresholds = np.unique(first * count - last, return_index=True, return_counts=True)
    first, last = first[distinct], last[distinct]
    return first, last, thresholds * steps[first]


def _crossings(levels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Lists, for each threshold in turn, the indices whose level passes it while their neighbour's does not."""
    rises = np.maximum(levels - neighbours, 0)
    indices = np.arange(len(levels)).repeat(rises)
    thresholds = ranges(neighbours, rises).astype(np.uint8)  # NumPy sorts bytes in linear time
    return indices[np.argsort(thresholds, kind="stable")]


def _nested_pairs(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices (outer, inner) of all pairs of runs where one lies inside the other."""
    runs = np.arange(len(first))
    inside = np.searchsorted(first, last, "right") - runs - 1
    return runs.repeat(inside), ranges(runs + 1, inside)
