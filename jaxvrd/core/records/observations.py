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

_TRACKLET_FIELDS = ("boxes", "spans", "ids")
_OBSERVATION_FIELDS = ("triplets", "tracklets", "scores", "mask")
_BATCH_SIZE = 64  # segments of one size that are trimmed together


@dataclass(frozen=True, eq=False)
class SegmentTable:
    """The T tracklets and N observations of S segments, without the padding at the end of each."""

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
        """Builds a table from segments that are stacked over time."""
        referenced = np.where(segments.mask[..., None], segments.tracklets + 1, 0).max((1, 2), initial=0)
        tracklet_counts = np.maximum(_unpadded_lengths(segments.spans[..., 1] > 0), referenced)
        observation_counts = _unpadded_lengths(segments.mask)
        kept_tracklets = np.arange(segments.capacities[0]) < tracklet_counts[:, None]
        kept_observations = np.arange(segments.capacities[1]) < observation_counts[:, None]
        fields = {name: getattr(segments, name)[kept_tracklets] for name in _TRACKLET_FIELDS}
        fields |= {name: getattr(segments, name)[kept_observations] for name in _OBSERVATION_FIELDS}
        features = np.zeros((*kept_tracklets.shape, 0), np.float32) if segments.features is None else segments.features
        fields["features"] = np.asarray(features)[kept_tracklets]
        return cls(_bounds(tracklet_counts), _bounds(observation_counts), **fields, capacities=segments.capacities)

    @classmethod
    def joined(cls, tables: Sequence["SegmentTable"]) -> Self:
        """Concatenates tables in time. Only a table without observations may lack the others' features."""
        tables = tables or [cls.of(stack_segments([]))]
        width = max(table.feature_width for table in tables)
        for table in tables:
            require_feature_width(table.feature_width, width, bool(table.mask.any()))
        features = [
            table.features if table.feature_width == width else np.zeros((len(table.ids), width), np.float32)
            for table in tables
        ]
        fields = {
            name: np.concatenate([getattr(table, name) for table in tables])
            for name in _TRACKLET_FIELDS + _OBSERVATION_FIELDS
        }
        return cls(
            _bounds(np.concatenate([np.diff(table.tracklet_bounds) for table in tables])),
            _bounds(np.concatenate([np.diff(table.observation_bounds) for table in tables])),
            **fields,
            features=np.concatenate(features),
            capacities=(max(table.capacities[0] for table in tables), max(table.capacities[1] for table in tables)),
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
        """Returns `length` segments from `begin` as padded arrays. Segments past the video's end are empty."""
        window = slice(min(begin, len(self)), min(begin + length, len(self)) + 1)

        def pad(values: np.ndarray, bounds: np.ndarray, rows: int, fill: int = 0) -> np.ndarray:
            bounds = bounds[window]
            counts = np.diff(bounds)
            array = np.full((length, rows, *values.shape[1:]), fill, values.dtype)
            array[: len(counts)][np.arange(rows) < counts[:, None]] = values[bounds[0] : bounds[-1]]
            return array

        fields = {name: pad(getattr(self, name), self.observation_bounds, observations) for name in _OBSERVATION_FIELDS}
        for name in _TRACKLET_FIELDS:
            fields[name] = pad(getattr(self, name), self.tracklet_bounds, tracklets, NONE if name == "ids" else 0)
        if self.feature_width:
            fields["features"] = pad(self.features, self.tracklet_bounds, tracklets)
        return Segment(**fields).with_features(features)


def _unpadded_lengths(real: Array) -> np.ndarray:
    """[S]: each segment's number of rows up to its last real one. `real` is [S, rows]."""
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
            require(all(segment.mask.ndim == 1 for segment in segments), "A list must hold single segments.")
            tables: list[SegmentTable] = []
            for _, same_size in groupby(segments, lambda segment: (segment.capacities, segment.feature_width)):
                tables.extend(SegmentTable.of(stack(batch)) for batch in batched(same_size, _BATCH_SIZE))
            self.table = SegmentTable.joined(tables)
        sizes = len(self.objects), len(self.predicates), len(self.objects)
        known = (self.table.triplets[self.table.mask] < np.array(sizes)).all()
        require(known, f"a triplet's id is past the {sizes[0]} objects or {sizes[1]} predicates named.")

    @cached_property
    def segments(self) -> Segment:
        """The segments, padded alike and stacked over time, for `mha_paths`. They are read-only."""
        segments = self.table.padded(0, len(self), *self.table.capacities, self.table.feature_width)
        for array in jax.tree.leaves(segments):
            array.flags.writeable = False  # `associate` reads the table, and would not see a change
        return segments

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.objects, self.predicates)

    def __len__(self) -> int:
        return len(self.table)
