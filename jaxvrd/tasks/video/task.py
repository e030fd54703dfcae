"""Trains and evaluates a video relation model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxvrd import hosts
from jaxvrd.console import log
from jaxvrd.datasets.videos import VideoDataset, VideoSplit, open_videos
from jaxvrd.errors import require
from jaxvrd.formats.files import digest
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.segments import write_segments
from jaxvrd.formats.videos import VideoSource, find_videos
from jaxvrd.formats.vidvrd import read_tracks
from jaxvrd.records import Track, Vocabulary
from jaxvrd.tasks.appearance import WAY_OUT, Appearance
from jaxvrd.tasks.configs import VideoConfig
from jaxvrd.tasks.contract import Evaluation, Plan, Request, SplitAbsent, Trained
from jaxvrd.tasks.detectors import load_detector
from jaxvrd.tasks.matching import check_ids, check_labels
from jaxvrd.tasks.video.clips import tracklet_features
from jaxvrd.tasks.video.outcomes import Outcome, score_videos
from jaxvrd.tasks.video.predictor import SegmentPredictor
from jaxvrd.tasks.video.scoring import summarise
from jaxvrd.tasks.video.stages import Features, plan_stages
from jaxvrd.tasks.video.tracks import VIDEO_SIZE, track_video


def open_dataset(config: VideoConfig, data: str | None) -> VideoDataset:
    dataset = open_videos(config.dataset, data, config.generated)
    return dataset.with_holdout(config.fold) if config.holdout else dataset


def plan(config: VideoConfig, data: str | None) -> Plan:
    if config.dataset.startswith("generated"):
        log.info(
            "The data are generated: moving boxes whose relations follow from simple rules. "
            "The figures say nothing about real videos."
        )
    dataset = open_dataset(config, data)
    if config.appearance == "none":
        return plan_stages(config, dataset)
    appearance, reported = Appearance(config.appearance, config.weights), Request().chosen_split(config, dataset.public)
    names = dataset.split(dataset.training).names
    media = (
        {}
        if appearance.file
        else find_videos(
            dataset.folder, names + (dataset.splits[reported].names if reported in dataset.splits else []), WAY_OUT
        )
    )
    planned = plan_stages(config, dataset, _features(appearance, media))
    content = digest(appearance.fingerprint(), [VideoSource(media[name]).fingerprint() for name in names if media])
    return replace(planned, fingerprints=planned.fingerprints | {"appearance": content})


def _features(appearance: Appearance | None, media: dict[str, Path]) -> Features:
    if appearance is None:
        return lambda name: None
    return lambda name: tracklet_features(appearance, name, VideoSource(media[name]) if media else None)


def evaluate(trained: Trained, request: Request) -> Evaluation:
    config = trained.config
    require(
        not request.save_segments or request.save_segments.endswith(".npz"),
        "--save-segments needs a name that ends in .npz.",
    )
    dataset = open_dataset(config, request.data)
    name = request.chosen_split(config, dataset.public)
    if name not in dataset.splits:
        raise SplitAbsent(dataset.folder, name, dataset.splits)
    split, predictor = dataset.splits[name], SegmentPredictor(trained)
    appearance = None if config.appearance == "none" else Appearance(config.appearance, config.weights)
    media = (
        find_videos(dataset.folder, split.names, "Add them.")
        if request.detector or (appearance and not appearance.file)
        else {}
    )
    tracks, counts = _detected_tracks(predictor, dataset.vocabulary, split, request, media)
    # Names are numbered before the hosts part, so that all of them agree on the ids.
    predictor.names.number(
        [*dataset.vocabulary.objects, *(track.label for own in (tracks or {}).values() for track in own)]
    )

    def score(names: Sequence[str]) -> list[Outcome]:
        return list(
            score_videos(
                predictor, dataset.vocabulary, split.only(names), tracks, _features(appearance, media), request
            )
        )

    outcomes: dict[str, Any] = dict(zip(split.names, hosts.map_shares(score, split.names), strict=True))
    if request.save:
        hosts.by_leader(
            lambda: write_predictions(str(request.save), {video: own.relations for video, own in outcomes.items()})
        )
    if request.save_segments:
        hosts.by_leader(
            lambda: write_segments(
                str(request.save_segments), {video: own.observations for video, own in outcomes.items()}, name
            )
        )
    boxes = request.detections or request.detector or "annotated"
    protocol = {
        "dataset": config.dataset,
        "split": name,
        "boxes": boxes,
        "features": config.appearance,
        "association": config.association.method,
    }
    if left_out := sum(own.left_out for own in outcomes.values()):
        counts["tracklets_left_out"] = left_out
    return summarise([own.match for own in outcomes.values()], dataset, protocol | counts)


def _detected_tracks(
    predictor: SegmentPredictor, truth: Vocabulary, split: VideoSplit, request: Request, media: dict[str, Path]
) -> tuple[dict[str, Sequence[Track]] | None, dict[str, int]]:
    counts: dict[str, int] = {}
    if request.detections:
        found, counts = check_ids(request.detections, read_tracks(request.detections), split.names, "videos")
    elif request.detector:
        detector = load_detector(request.detector, predictor.trained.config.weights, VIDEO_SIZE)
        found = hosts.map_shares(
            lambda names: [track_video(VideoSource(media[name]), detector).tracks for name in names], split.names
        )
    else:
        return None, counts
    tracks: dict[str, Sequence[Track]] = {
        name: [
            track if track.label in truth.objects else replace(track, label=predictor.names.synonym(track.label))
            for track in own or ()
        ]
        for name, own in zip(split.names, found, strict=True)
    }
    if request.detections:
        labels = sorted({track.label for own in tracks.values() for track in own})
        counts |= check_labels(request.detections, Vocabulary(tuple(labels), ()), truth)
    return tracks, counts
