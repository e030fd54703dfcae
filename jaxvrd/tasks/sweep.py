"""Scores a grid of association settings."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.association.associator import Association, Associator
from jaxvrd.association.batched import map_settings
from jaxvrd.core import hosts, limits
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import FRAMES, Observations, VideoRelations
from jaxvrd.core.settings import flatten, override
from jaxvrd.datasets.splits import part_of
from jaxvrd.metrics import VideoMatch, match_video, video_metrics

GOAL = "detection/mAP"


class Point(NamedTuple):
    """One config's scores."""

    settings: dict[str, Any]
    metrics: dict[str, float]
    halves: tuple[float, ...]  # the goal on each half of the videos; NaN for a half without any


class CrossFit(NamedTuple):
    chosen: list[Point]  # for each half, the best point on the other
    matches: dict[str, VideoMatch]  # of both halves, each under its chosen point

    @property
    def metrics(self) -> dict[str, float]:
        return video_metrics([*self.matches.values()])


def make_grid(base: Associator, axes: Mapping[str, Sequence[Any]]) -> list[Associator]:
    limits.GRID_POINTS.check(math.prod(len(values) for values in axes.values()))
    return [override(base, dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values())]


def sweep(
    videos: Mapping[str, Observations],
    truth: Mapping[str, VideoRelations],
    configs: Sequence[Associator],
    top: int = 200,
) -> list[Point]:
    """Each config's scores. A video of the ground truth that has no observations scores 0. Hosts share the configs."""

    def score(share: Sequence[Associator]) -> list[Point]:
        points = {}
        for position, matches in tracked(_match(videos, truth, share, top), "settings", len(share)):
            halves = (video_metrics([*_half(matches, half).values()]).get(GOAL, math.nan) for half in (0, 1))
            points[position] = Point(flatten(share[position]), video_metrics([*matches.values()]), tuple(halves))
        return [points[position] for position in range(len(share))]

    return hosts.map_shares(score, configs)


def cross_fit(
    videos: Mapping[str, Observations],
    truth: Mapping[str, VideoRelations],
    configs: Sequence[Associator],
    points: Sequence[Point],
    top: int = 200,
) -> CrossFit:
    """Scores each half of the videos with the config that won on the other half, so the score is unbiased."""
    require(not any(map(math.isnan, points[0].halves)), "Cross-fitting needs labelled videos in both halves. Add more.")
    best = [int(np.argmax([point.halves[1 - half] for point in points])) for half in (0, 1)]
    matches = dict(_match(videos, truth, [configs[position] for position in best], top))
    pooled = _half(matches[0], 0) | _half(matches[1], 1)
    return CrossFit([points[position] for position in best], dict(sorted(pooled.items())))


def labelled_in_chunks(truth: Mapping[str, VideoRelations]) -> bool:
    """Whether nearly all relations are one segment long, so that they cannot tell how segments should be joined."""
    lengths = np.concatenate([np.diff(video.durations).ravel() for video in truth.values()])
    return bool(np.mean(lengths <= FRAMES) > 0.9)


def _match(
    videos: Mapping[str, Observations], truth: Mapping[str, VideoRelations], configs: Sequence[Associator], top: int
) -> Iterator[tuple[int, dict[str, VideoMatch]]]:
    """Yields each config's position in `configs`, and each video's match under it."""
    observed = {name for name, video in videos.items() if video.table.mask.any()}
    absent = {name: match_video(wanted, wanted[:0]) for name, wanted in truth.items() if name not in observed}
    scored = {name: videos[name] for name, wanted in truth.items() if name in observed and len(wanted)}

    def finish(name: str, result: Association) -> VideoMatch:
        return match_video(truth[name], result.relations(videos[name], top))

    for position, matches in map_settings(scored, configs, finish):
        yield position, dict(sorted((matches | absent).items()))


def _half(matches: Mapping[str, VideoMatch], half: int) -> dict[str, VideoMatch]:
    return {name: match for name, match in matches.items() if part_of(name, 2) == half}
