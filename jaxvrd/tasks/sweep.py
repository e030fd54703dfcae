"""Scores a grid of association settings."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.association.associator import Association, Associator
from jaxvrd.association.batched import map_settings
from jaxvrd.core import hosts, limits
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import FRAMES, Observations, VideoAnnotation, VideoRelations, Vocabulary
from jaxvrd.core.settings import flatten, override
from jaxvrd.datasets.splits import part_of
from jaxvrd.formats.files import visible_files
from jaxvrd.formats.matching import check_ids, check_labels
from jaxvrd.formats.segments import read_segments
from jaxvrd.formats.vidvrd import read_annotation
from jaxvrd.metrics import VideoMatch, match_video, video_metrics

GOAL = "detection/mAP"


class Point(NamedTuple):
    """One config's scores."""

    settings: dict[str, Any]
    metrics: dict[str, float]
    halves: tuple[float, ...]  # the goal on each half of the videos; NaN for a half without any


class CrossFit(NamedTuple):
    chosen: list[Point]  # for each half, the best point on the other
    matches: list[VideoMatch]  # of both halves, each under its chosen point

    @property
    def metrics(self) -> dict[str, float]:
        return video_metrics(self.matches)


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

    def score(own: Sequence[Associator]) -> list[Point]:
        points = {}
        for position, matches in tracked(_match(videos, truth, own, top), "settings", len(own)):
            halves = (video_metrics(_half(matches, half)).get(GOAL, math.nan) for half in (0, 1))
            points[position] = Point(flatten(own[position]), video_metrics([*matches.values()]), tuple(halves))
        return [points[position] for position in range(len(own))]

    return hosts.map_shares(score, configs)


def cross_fit(
    videos: Mapping[str, Observations],
    truth: Mapping[str, VideoRelations],
    configs: Sequence[Associator],
    points: Sequence[Point],
    top: int = 200,
) -> CrossFit:
    """An honest score for a sweep's choice: each half of the videos is scored with the config that won on the other."""
    require(not any(map(math.isnan, points[0].halves)), "Cross-fitting needs labelled videos in both halves. Add more.")
    best = [int(np.argmax([point.halves[1 - half] for point in points])) for half in (0, 1)]
    matches = dict(_match(videos, truth, [configs[position] for position in best], top))
    return CrossFit([points[position] for position in best], _half(matches[0], 0) + _half(matches[1], 1))


def labelled_in_chunks(truth: Mapping[str, VideoRelations]) -> bool:
    """Whether nearly all relations are one segment long, so that they cannot tell how segments should be joined."""
    lengths = np.concatenate([np.diff(own.durations).ravel() for own in truth.values()])
    return bool(np.mean(lengths <= FRAMES) > 0.9)


def _match(
    videos: Mapping[str, Observations], truth: Mapping[str, VideoRelations], configs: Sequence[Associator], top: int
) -> Iterator[tuple[int, dict[str, VideoMatch]]]:
    absent = {name: match_video(own, own[:0]) for name, own in truth.items() if name not in videos}
    scored = {name: video for name, video in videos.items() if name in truth and len(truth[name])}

    def finish(name: str, result: Association) -> VideoMatch:
        return match_video(truth[name], result.relations(videos[name], top))

    for position, matches in map_settings(scored, configs, finish):
        yield position, dict(sorted((matches | absent).items()))


def _half(matches: Mapping[str, VideoMatch], half: int) -> list[VideoMatch]:
    return [match for name, match in matches.items() if part_of(name, 2) == half]


def read_study(segments: str, data: str, split: str) -> tuple[dict[str, Observations], dict[str, VideoRelations]]:
    """A split's observations and ground truth. A split with no folder, such as a holdout, is the file's videos."""
    videos = read_segments(segments, split if segments.lower().endswith(".npz") else None)
    require(Path(data).is_dir(), f"{data}: no such folder. Give --data the folder that holds the dataset, unpacked.")
    files = visible_files(Path(data), (".json", ".json.gz"))
    own = [file for file in files if split in file.relative_to(data).parts[:-1]]
    annotations = [read_annotation(file) for file in own or files if own or file.name.partition(".")[0] in videos]
    require(
        any(video.predicates for video in annotations),
        f"{data}: has no relations for the {split} split. Check --data and --split.",
    )
    check_ids(segments, videos, [video.name for video in annotations], "videos")
    observed = next(iter(videos.values())).vocabulary
    check_labels(segments, observed, labels_of(annotations, Vocabulary((), ())))
    vocabulary = labels_of(annotations, observed)
    return videos, {video.name: video.relations(vocabulary) for video in annotations}


def labels_of(annotations: Sequence[VideoAnnotation], first: Vocabulary) -> Vocabulary:
    own = (Vocabulary(tuple(track.label for track in video.tracks), video.predicates) for video in annotations)
    return Vocabulary.joined([first, *own])
