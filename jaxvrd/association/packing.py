"""Videos of any length laid end to end in packs of a few fixed shapes, so that little is padded or compiled."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from jaxvrd.devices import capacity, round_up
from jaxvrd.records import Observations, Segment, stack_segments
from jaxvrd.records.segments import USUAL_OBSERVATIONS, USUAL_TRACKLETS

_SHORT, _USUAL = 16, 128  # segments in a pack


class Pack(NamedTuple):
    places: dict[str, slice]  # each video's segments
    shape: tuple[int, int, int]  # segments, tracklets, observations

    def arrays(self, videos: Mapping[str, Observations]) -> tuple[Segment, np.ndarray]:
        """The segments over time, and the number of the video that each belongs to."""
        length, capacities = self.shape[0], self.shape[1:]
        parts = [videos[name].segments.padded(*capacities) for name in self.places]
        nothing = stack_segments([]).padded(*capacities)
        joined = jax.tree.map(lambda *fields: np.concatenate(fields), nothing, *parts).padded(
            *capacities, leading=[length]
        )
        starts = [place.start for place in self.places.values()]
        return joined, np.searchsorted(starts, np.arange(length), "right").astype(np.int32)


def pack_videos(videos: Mapping[str, Observations]) -> list[Pack]:
    """First fit, longest video first, among videos of one capacity."""
    groups = defaultdict(list)
    for name in sorted(videos, key=lambda name: -len(videos[name])):
        tracklets, observations = videos[name].segments.capacities
        groups[capacity(tracklets, USUAL_TRACKLETS), capacity(observations, USUAL_OBSERVATIONS)].append(name)
    packs = []
    for capacities, names in groups.items():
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
            own[index].places[name], room[index] = slice(start, start + length), room[index] - length
        packs += own
    return packs


def _length(segments: int, least: int) -> int:
    """Past the usual length there are four sizes to each doubling."""
    return round_up(max(segments, 1), max(least, capacity(segments, least) // 8))


def apart(segments: Segment, video: jax.Array) -> Segment:
    """Gives each video its own predicate ids. No path then crosses from one video to the next."""
    return replace(
        segments, triplets=segments.triplets.at[..., 1].add(video[:, None] * (segments.triplets[..., 1].max() + 1))
    )
