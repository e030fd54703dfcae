"""Videos of any length laid end to end in packs of a few fixed shapes, so that little is padded or compiled."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import capacity, round_up
from jaxvrd.core.records import FRAMES, Observations, Segment, SegmentTable
from jaxvrd.core.records.segments import USUAL_OBSERVATIONS, USUAL_TRACKLETS

_SHORT_LENGTH, _USUAL_LENGTH = 16, 128  # segments in a pack
_BYTES_AT_A_TIME = 2**25


class PackShape(NamedTuple):
    segments: int
    tracklets: int
    observations: int
    features: int


@dataclass(frozen=True, eq=False)
class Pack:
    places: dict[str, slice]  # each video's segments
    shape: PackShape

    def table(self, videos: Mapping[str, Observations]) -> SegmentTable:
        return SegmentTable.joined([videos[name].table for name in self.places])

    def segments(self, table: SegmentTable, begin: int = 0, length: int | None = None) -> Segment:
        """Pads and stacks `length` segments of the pack's table, or all. Each gets the number of its video."""
        length = length or self.shape.segments
        starts = [place.start for place in self.places.values()]
        video = np.searchsorted(starts, begin + np.arange(length), "right").astype(np.int32)
        return replace(table.padded(begin, length, *self.shape[1:]), video=video)

    @property
    def window(self) -> int:
        """How many padded segments of this shape fit in the memory that one call may use."""
        _, tracklets, observations, features = self.shape
        tracklet_bytes = 4 * (4 * FRAMES + 3 + features)  # boxes, span, id and features
        observation_bytes = 33  # triplet, tracklets, scores and mask
        return max(_BYTES_AT_A_TIME // (tracklets * tracklet_bytes + observations * observation_bytes), 1)


def pack_videos(videos: Mapping[str, Observations], together: bool) -> list[Pack]:
    """Packs videos that have the same capacities together. If `together` is false, each video gets a pack."""
    groups = defaultdict(list)
    features = max((video.table.feature_width for video in videos.values()), default=0)
    for name in sorted(videos, key=lambda name: -len(videos[name])):
        tracklets, observations = videos[name].table.capacities
        capacities = capacity(tracklets, USUAL_TRACKLETS), capacity(observations, USUAL_OBSERVATIONS), features
        groups[capacities, None if together else name].append(name)
    packs = []
    for (capacities, _), names in groups.items():
        lengths = {name: len(videos[name]) for name in names}
        # Padding a crowded pack to the usual length would take longer than compiling for another length.
        crowded = capacities[1] > 4 * USUAL_OBSERVATIONS
        min_length = _SHORT_LENGTH if crowded or sum(lengths.values()) <= _SHORT_LENGTH else _USUAL_LENGTH
        packs += _first_fit(lengths, min_length, capacities)
    return packs


def _first_fit(lengths: Mapping[str, int], min_length: int, capacities: tuple[int, int, int]) -> list[Pack]:
    """Puts each video into the first pack that has room for it, or else into a new one."""
    packs: list[Pack] = []
    room = np.zeros(len(lengths), int)
    for name, length in lengths.items():
        fitting = np.flatnonzero(room[: len(packs)] >= length)
        index = int(fitting[0]) if len(fitting) else len(packs)
        if index == len(packs):
            room[index] = _pack_length(length, min_length)
            packs.append(Pack({}, PackShape(int(room[index]), *capacities)))
        start = packs[index].shape.segments - int(room[index])
        packs[index].places[name] = slice(start, start + length)
        room[index] -= length
    return packs


def _pack_length(segments: int, min_length: int) -> int:
    """Rounds a length up to a multiple of `min_length`. Long packs have four lengths for each doubling."""
    return round_up(max(segments, 1), max(min_length, capacity(segments, min_length) // 8))
