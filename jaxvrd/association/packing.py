"""Videos of any length laid end to end in packs of a few fixed shapes, so that little is padded or compiled."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import jax
import numpy as np

from jaxvrd.core.arrays import capacity, round_up
from jaxvrd.core.records import Observations, Segment, stack_segments
from jaxvrd.core.records.segments import USUAL_OBSERVATIONS, USUAL_TRACKLETS

_SHORT, _USUAL = 16, 128  # segments in a pack


@dataclass(frozen=True, eq=False)
class Pack:
    places: dict[str, slice]  # each video's segments
    shape: tuple[int, int, int, int]  # segments, tracklets, observations, features

    def segments(self, videos: Mapping[str, Observations]) -> Segment:
        """The videos' segments over time, each with the number of its video."""
        length, tracklets, observations, features = self.shape
        parts = [stack_segments([]), *(videos[name].segments for name in self.places)]
        parts = [part.with_features(features).padded(tracklets, observations) for part in parts]
        joined = jax.tree.map(lambda *fields: np.concatenate(fields), *parts).padded(tracklets, observations, [length])
        starts = [place.start for place in self.places.values()]
        return replace(joined, video=np.searchsorted(starts, np.arange(length), "right").astype(np.int32))


def pack_videos(videos: Mapping[str, Observations], together: bool) -> list[Pack]:
    """First fit, longest video first, among videos of one capacity. Unless `together`, each has its own pack."""
    groups = defaultdict(list)
    features = max((video.segments.feature_width for video in videos.values()), default=0)
    for name in sorted(videos, key=lambda name: -len(videos[name])):
        tracklets, observations = videos[name].segments.capacities
        capacities = capacity(tracklets, USUAL_TRACKLETS), capacity(observations, USUAL_OBSERVATIONS), features
        groups[capacities, None if together else name].append(name)
    packs = []
    for (capacities, _), names in groups.items():
        least = _SHORT if sum(len(videos[name]) for name in names) <= _SHORT else _USUAL
        own: list[Pack] = []
        room = np.zeros(len(names), int)
        for name in names:
            length = len(videos[name])
            index = int(np.argmax(np.append(room[: len(own)] >= length, True)))
            if index == len(own):
                room[index] = _length(length, least)
                own.append(Pack({}, (int(room[index]), *capacities)))
            start = own[index].shape[0] - int(room[index])
            own[index].places[name] = slice(start, start + length)
            room[index] -= length
        packs += own
    return packs


def _length(segments: int, least: int) -> int:
    """Past the usual length there are four sizes to each doubling."""
    return round_up(max(segments, 1), max(least, capacity(segments, least) // 8))
