"""Videos of any length laid end to end in packs of a few fixed shapes, so that little is padded or compiled."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import capacity, round_up
from jaxvrd.core.records import FRAMES, Observations, Segment, SegmentTable
from jaxvrd.core.records.segments import USUAL_OBSERVATIONS, USUAL_TRACKLETS

_SHORT, _USUAL = 16, 128  # segments in a pack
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
        """Its table's segments over time, or some of them, each with the number of its video."""
        length = length or self.shape.segments
        starts = [place.start for place in self.places.values()]
        video = np.searchsorted(starts, begin + np.arange(length), "right").astype(np.int32)
        return replace(table.padded(begin, length, *self.shape[1:]), video=video)

    @property
    def window(self) -> int:
        """How many of its segments may be padded at a time. Few crowded ones take as much memory as many others."""
        _, tracklets, observations, features = self.shape
        return max(_BYTES_AT_A_TIME // (4 * tracklets * (4 * FRAMES + 3 + features) + 33 * observations), 1)


def pack_videos(videos: Mapping[str, Observations], together: bool) -> list[Pack]:
    """First fit, longest video first, among videos of one capacity. Unless `together`, each has its own pack."""
    groups = defaultdict(list)
    features = max((video.table.feature_width for video in videos.values()), default=0)
    for name in sorted(videos, key=lambda name: -len(videos[name])):
        tracklets, observations = videos[name].table.capacities
        capacities = capacity(tracklets, USUAL_TRACKLETS), capacity(observations, USUAL_OBSERVATIONS), features
        groups[capacities, None if together else name].append(name)
    packs = []
    for (capacities, _), names in groups.items():
        # An empty segment costs what a full one does, and a crowded one costs more than a compilation.
        short = sum(len(videos[name]) for name in names) <= _SHORT or capacities[1] > 4 * USUAL_OBSERVATIONS
        least = _SHORT if short else _USUAL
        own: list[Pack] = []
        room = np.zeros(len(names), int)
        for name in names:
            length = len(videos[name])
            index = int(np.argmax(np.append(room[: len(own)] >= length, True)))
            if index == len(own):
                room[index] = _length(length, least)
                own.append(Pack({}, PackShape(int(room[index]), *capacities)))
            start = own[index].shape.segments - int(room[index])
            own[index].places[name] = slice(start, start + length)
            room[index] -= length
        packs += own
    return packs


def _length(segments: int, least: int) -> int:
    """Past the usual length there are four sizes to each doubling."""
    return round_up(max(segments, 1), max(least, capacity(segments, least) // 8))
