"""A whole video's segments on the host. They lie end to end, so one crowded segment pads no other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Self

import jax
import numpy as np

from jaxvrd.core.arrays import NONE, Array, batched, ranges, stack
from jaxvrd.core.errors import require
from jaxvrd.core.records.segments import Segment, require_feature_width, stack_segments
from jaxvrd.core.records.vocabulary import Vocabulary

_OF_TRACKLETS = ("boxes", "spans", "ids")
_OF_OBSERVATIONS = ("triplets", "tracklets", "scores", "mask")
_STACKED = 64  # segments of one size that are trimmed together


@dataclass(frozen=True, eq=False)
class SegmentTable:
    """The T tracklets and N observations of S segments, less the padding at the end of each."""

    tracklet_bounds: np.ndarray  # [S + 1], where each segment's tracklets begin
    observation_bounds: np.ndarray  # [S + 1]
    boxes: np.ndarray  # [T, 30, 4]
    spans: np.ndarray  # [T, 2]
    ids: np.ndarray  # [T]
    features: np.ndarray  # [T, F], where F may be 0
    triplets: np.ndarray  # [N, 3]
    tracklets: np.ndarray  # [N, 2], counted within the segment
    scores: np.ndarray  # [N, 3]
    mask: np.ndarray  # [N]
    capacities: tuple[int, int]  # the K and O that hold any of its segments

    @classmethod
    def of(cls, segments: Segment) -> Self:
        """From segments that are stacked over time."""
        used = np.where(segments.mask[..., None], segments.tracklets + 1, 0).max((1, 2), initial=0)
        counts = np.maximum(_extent(segments.spans[..., 1] > 0), used), _extent(segments.mask)
        tubes, rows = (np.arange(size) < own[:, None] for size, own in zip(segments.capacities, counts, strict=True))
        fields = {name: getattr(segments, name)[tubes] for name in _OF_TRACKLETS}
        fields |= {name: getattr(segments, name)[rows] for name in _OF_OBSERVATIONS}
        features = np.zeros((*tubes.shape, 0), np.float32) if segments.features is None else segments.features
        bounds = _bounds(counts[0]), _bounds(counts[1])
        return cls(*bounds, **fields, features=np.asarray(features)[tubes], capacities=segments.capacities)

    @classmethod
    def joined(cls, tables: Sequence["SegmentTable"]) -> Self:
        """One after another. Only a table without observations may lack the others' features."""
        tables = tables or [cls.of(stack_segments([]))]
        width = max(table.feature_width for table in tables)
        for table in tables:
            require_feature_width(table.feature_width, width, bool(table.mask.any()))
        features = [
            own.features if own.feature_width == width else np.zeros((len(own.ids), width), np.float32)
            for own in tables
        ]
        fields = {
            name: np.concatenate([getattr(table, name) for table in tables])
            for name in _OF_TRACKLETS + _OF_OBSERVATIONS
        }
        return cls(
            _bounds(np.concatenate([np.diff(table.tracklet_bounds) for table in tables])),
            _bounds(np.concatenate([np.diff(table.observation_bounds) for table in tables])),
            **fields,
            features=np.concatenate(features),
            capacities=(max(own.capacities[0] for own in tables), max(own.capacities[1] for own in tables)),
        )

    def __len__(self) -> int:
        return len(self.tracklet_bounds) - 1

    @property
    def feature_width(self) -> int:
        return self.features.shape[1]

    @cached_property
    def tracklet_places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each tracklet's segment [T], and its row there."""
        return _places(self.tracklet_bounds)

    @cached_property
    def observation_places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each observation's segment [N], and its row there."""
        return _places(self.observation_bounds)

    @cached_property
    def pairs(self) -> np.ndarray:
        """[N, 2]: each observation's subject and object, among all T tracklets."""
        return self.tracklets + self.tracklet_bounds[self.observation_places[0], None]

    def padded(self, begin: int, length: int, tracklets: int, observations: int, features: int) -> Segment:
        """Some segments as padded arrays. Those past the end are empty."""
        window = slice(min(begin, len(self)), min(begin + length, len(self)) + 1)

        def spread(values: np.ndarray, bounds: np.ndarray, rows: int, blank: int = 0) -> np.ndarray:
            own, counts = bounds[window], np.diff(bounds[window])
            array = np.full((length, rows, *values.shape[1:]), blank, values.dtype)
            array[: len(counts)][np.arange(rows) < counts[:, None]] = values[own[0] : own[-1]]
            return array

        fields = {name: spread(getattr(self, name), self.observation_bounds, observations) for name in _OF_OBSERVATIONS}
        for name, blank in zip(_OF_TRACKLETS, (0, 0, NONE), strict=True):
            fields[name] = spread(getattr(self, name), self.tracklet_bounds, tracklets, blank)
        if self.feature_width:
            fields["features"] = spread(self.features, self.tracklet_bounds, tracklets)
        return Segment(**fields).with_features(features)


def _extent(real: Array) -> np.ndarray:
    """[S]: how many rows of each segment [S, rows] it takes to hold the real ones."""
    return (np.asarray(real) * np.arange(1, real.shape[1] + 1)).max(1, initial=0)


def _bounds(counts: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(counts))


def _places(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    counts = np.diff(bounds)
    return np.arange(len(counts)).repeat(counts), ranges(np.zeros_like(counts), counts)


class Observations:
    """One video's segments, with the names that their ids stand for.

    Args:
        segments: a list of them, or what `stack_segments` gives. A list takes less memory if their sizes differ.
        objects: the class names.
        predicates: the predicates' names.

    Example:
        >>> video = Observations([segment, segment], ("dog", "ball"), ("chase", "watch"))
        >>> len(video), video.segments.mask.shape
        (2, (2, 200))
    """

    def __init__(
        self, segments: Segment | Sequence[Segment] | SegmentTable, objects: Sequence[str], predicates: Sequence[str]
    ) -> None:
        self.objects, self.predicates = tuple(objects), tuple(predicates)
        if isinstance(segments, SegmentTable):
            self.table = segments
        elif isinstance(segments, Segment):
            require(segments.mask.ndim == 2, "segments need one leading time axis: use stack_segments, or a list.")
            self.table = SegmentTable.of(jax.device_get(segments))
        else:
            require(all(own.mask.ndim == 1 for own in segments), "A list must hold single segments.")
            runs = (run for _, run in groupby(segments, lambda own: (own.capacities, own.feature_width)))
            stacks = (stack(some) for run in runs for some in batched(run, _STACKED))
            self.table = SegmentTable.joined([SegmentTable.of(own) for own in stacks])
        sizes = len(self.objects), len(self.predicates), len(self.objects)
        known = (self.table.triplets[self.table.mask] < np.array(sizes)).all()
        require(known, f"a triplet's id is past the {sizes[0]} objects or {sizes[1]} predicates named.")

    @cached_property
    def segments(self) -> Segment:
        """All of them, padded alike and stacked over time, for `mha_paths`. To change them, make new `Observations`."""
        segments = self.table.padded(0, len(self), *self.table.capacities, self.table.feature_width)
        for array in jax.tree.leaves(segments):
            array.flags.writeable = False  # `associate` reads the table, and would not see a change
        return segments

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.objects, self.predicates)

    def __len__(self) -> int:
        return len(self.table)
