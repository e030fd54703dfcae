"""On the host: a time series of confidences for each pair of tracks and each predicate."""

from typing import NamedTuple

import numpy as np

from jaxvrd.association.entity.tracks import Tracks
from jaxvrd.association.trajectories import covered_frames
from jaxvrd.core.arrays import NONE, ranges
from jaxvrd.core.records import SegmentTable

_RADIUS = 2  # of the smoothing window, in segments
_MAX_PAUSE = 2 * _RADIUS  # past this, no window holds values from both sides of a pause


class Timeline(NamedTuple):
    """The M moments, which are the segments that show both tracks of a pair: pair after pair, each in time order."""

    pairs: np.ndarray  # [M, 2], the subject's and the object's track
    frames: np.ndarray  # [M, 2], the frames [begin, end) that both tracklets cover
    bounds: np.ndarray  # [M, 2], the moments [begin, end) that have the same pair


class Series(NamedTuple):
    """N values of many series, which lie end to end."""

    starts: np.ndarray  # the first value of each series
    values: np.ndarray  # [N], the smoothed confidence in the predicate
    predicates: np.ndarray  # [N]
    pairs: np.ndarray  # [N, 2], the subject's and the object's track
    frames: np.ndarray  # [N, 2], the frames [begin, end) that both tracklets cover


def gather_series(table: SegmentTable, observed: np.ndarray, tracks: Tracks, smoothing: float) -> Series:
    """Lays out the confidences c_p of the `observed` rows of the table over time, and smooths them.

    A segment that shows the pair but omits the predicate counts as 0. One that misses either track is skipped. A series
    runs from one observation to another, and ends at a long pause. So the series' total length is linear in the
    number of observations.
    """
    pairs = tracks.track[table.pairs[observed]]
    timeline, moment = _timeline(table.spans, tracks, pairs, table.observation_places[0][observed])
    predicate = table.triplets[observed, 1].astype(np.int64)
    confidence = table.scores[observed, 1].astype(np.float64)

    order = np.argsort(predicate * len(timeline.pairs) + moment)
    predicate, moment, confidence = predicate[order], moment[order], confidence[order]
    new_predicate = np.diff(predicate) != 0
    new_pair = np.diff(timeline.bounds[moment, 0]) != 0
    long_pause = np.diff(moment) > _MAX_PAUSE + 1
    starts_series = np.append(True, new_predicate | new_pair | long_pause)

    first = moment[starts_series]
    lengths = moment[np.roll(starts_series, -1)] - first + 1
    starts = np.cumsum(lengths) - lengths
    moments = ranges(first, lengths)
    values = np.zeros(len(moments))
    origins = (starts - first)[np.cumsum(starts_series) - 1]
    np.maximum.at(values, origins + moment, confidence)  # an observation repeats for each likely class

    values = _smooth(values, lengths, moments, timeline, smoothing)
    predicates = predicate[starts_series].repeat(lengths)
    return Series(starts, values, predicates, timeline.pairs[moments], timeline.frames[moments])


def _smooth(
    values: np.ndarray, lengths: np.ndarray, moments: np.ndarray, timeline: Timeline, smoothing: float
) -> np.ndarray:
    """Averages value[t + d] with the weights smoothing**|d|, over the d from -2 to 2 at which the pair is shown."""
    series = np.arange(len(lengths)).repeat(lengths)
    sums = values.copy()
    weights = np.ones(len(timeline.pairs))
    now = np.arange(len(weights))
    for distance in range(1, _RADIUS + 1):
        weight = smoothing**distance
        shared = weight * (series[distance:] == series[:-distance])
        sums[distance:] += shared * values[:-distance]
        sums[:-distance] += shared * values[distance:]
        weights += weight * (now - distance >= timeline.bounds[:, 0])
        weights += weight * (now + distance < timeline.bounds[:, 1])
    return sums / weights[moments]


def _timeline(
    spans: np.ndarray, tracks: Tracks, pairs: np.ndarray, segments: np.ndarray
) -> tuple[Timeline, np.ndarray]:
    """Returns the timeline of the `pairs` [n, 2] observed in `segments` [n], and the moment of each observation."""
    count = len(tracks.first)
    codes, observed_pair = np.unique(pairs[:, 0] * count + pairs[:, 1], return_inverse=True)
    distinct = np.column_stack(np.divmod(codes, count))
    first = tracks.first[distinct].max(1)
    lengths = tracks.last[distinct].min(1) - first + 1

    pair = np.arange(len(distinct)).repeat(lengths)
    segment = ranges(first, lengths)
    rows = tracks.row(distinct[pair], segment[:, None])
    shown = (rows != NONE).all(1)
    origins = np.cumsum(lengths) - lengths - first
    moments = (np.cumsum(shown) - 1)[origins[observed_pair] + segments]
    pair, segment, rows = pair[shown], segment[shown], rows[shown]

    frames = covered_frames(spans, segment, rows)
    bounds = np.searchsorted(pair, pair[:, None] + [0, 1])
    return Timeline(distinct[pair], frames, bounds), moments
