"""Scores a grid of association settings."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxvrd.association.associator import Association, Associator
from jaxvrd.association.batched import map_settings
from jaxvrd.core import hosts, limits
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Labeller, Observations, VideoAnnotation, VideoRelations, Vocabulary
from jaxvrd.core.settings import flatten, override
from jaxvrd.formats.files import visible_files
from jaxvrd.formats.matching import check_ids, check_labels
from jaxvrd.formats.segments import read_segments
from jaxvrd.formats.vidvrd import read_annotation
from jaxvrd.metrics import VideoMatch, match_video, video_metrics

GOAL = "detection/mAP"


class Point(NamedTuple):
    settings: dict[str, Any]
    metrics: dict[str, float]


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
    absent = {name: match_video(own, own[:0]) for name, own in truth.items() if name not in videos}
    scored = {name: video for name, video in videos.items() if name in truth and len(truth[name])}

    def finish(name: str, result: Association) -> VideoMatch:
        return match_video(truth[name], result.relations(videos[name], top))

    def score(own: Sequence[Associator]) -> list[Point]:
        points = {}
        for position, matches in tracked(map_settings(scored, own, finish), "settings", len(own)):
            matches |= absent
            points[position] = Point(flatten(own[position]), video_metrics([matches[name] for name in sorted(matches)]))
        return [points[position] for position in range(len(own))]

    return hosts.map_shares(score, configs)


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
    objects, predicates = Labeller(first.objects), Labeller(first.predicates)
    for video in annotations:
        objects.number(track.label for track in video.tracks)
        predicates.number(video.predicates)
    return Vocabulary(tuple(objects.names), tuple(predicates.names))
