"""Teaches a scene model triplets from clips that only name their action."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jaxvrd.core import hosts
from jaxvrd.core.arrays import Params
from jaxvrd.core.console import log, tracked
from jaxvrd.core.errors import require
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.formats.images import report_media
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.formats.videos import VideoSource, unreadable_videos
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.scene.clip_lessons import CLIP_LESSONS, fit_lesson, pairs_of
from jaxvrd.relations.scene.windows import Window, change_features
from jaxvrd.vision import DEFAULT_DETECTOR


def teach_from_clips(model: TrainedModel[ImageConfig], dataset: ImageDataset) -> Params:
    """Fits a classifier for each triplet of the training clips. Returns the model's `CLIP_LESSONS` with these added.

    Args:
        model: the model to teach. Its vocabulary already has the dataset's names.
        dataset: the clips, labelled in that vocabulary.
    """
    require(model.metadata.encoder, "Clips are taught by their pixels, and the starting model looks at none.")
    clips = [image for image in dataset.split("train") if image.name in dataset.clips]
    sources = [VideoSource(dataset.clips[clip.name]) for clip in clips]
    report_media(dataset.folder, unreadable_videos(sources), "Repair or remove them.")
    triplets = np.unique(np.concatenate([clip.triplets for clip in clips]), axis=0)
    require(len(triplets), f'{dataset.folder}: all its clips are in "none". Add clips of a triplet, or remove them.')
    names = [dataset.vocabulary.names(triplet) for triplet in triplets]
    shows = np.array([(clip.triplets[:, None] == triplets).all(-1).any(0) for clip in clips])  # [clips, triplets]
    for triplet, shown in zip(names, shows.T, strict=True):
        require(not shown.all(), f'Every clip shows "{" ".join(triplet)}". Add a folder none, with clips that do not.')

    subjects, predicates, objects = zip(*names, strict=True)
    untaught = replace(model, params={key: part for key, part in model.params.items() if key != CLIP_LESSONS})
    detector = RelationDetector(
        untaught, DEFAULT_DETECTOR, {"motion": False}, classes=subjects + objects, predicates=predicates
    )

    def describe(share: list[VideoSource]) -> list[list[list[np.ndarray]]]:
        return [_features(detector, source, names) for source in tracked(share, "watching the clips", len(share))]

    described = hosts.map_shares(describe, sources)  # [clips][triplets][windows]
    lessons = {}
    if earlier := model.params.get(CLIP_LESSONS):
        lessons = dict(zip(map(tuple, earlier["triplets"].tolist()), earlier["weights"], strict=True))
    for column, triplet in enumerate(triplets.tolist()):
        windows = [of_clip[column] for of_clip in described]
        lessons[tuple(triplet)] = _fit(windows, shows[:, column], names[column])
    return {"triplets": np.array(list(lessons), np.int32), "weights": np.array(list(lessons.values()))}


def windows_of(detector: RelationDetector, source: VideoSource) -> Iterator[Window]:
    """Runs the same pass as `detect`, and yields the window of each segment that has a pair."""
    for _, steps in detector.video_pass(source, None):
        yield from (step.window for step in steps if step.window)


def _features(
    detector: RelationDetector, source: VideoSource, triplets: list[tuple[str, str, str]]
) -> list[list[np.ndarray]]:
    """For each triplet, the features of its likeliest pair in each window that has one."""
    features: list[list[np.ndarray]] = [[] for _ in triplets]
    for window in windows_of(detector, source):
        for found, (subject, predicate, object_) in zip(features, triplets, strict=True):
            rows = pairs_of(window, subject, object_)
            if len(rows):
                best = window.chances[rows, detector.predictor.predicates.index(predicate)].argmax()
                found.extend(change_features(window, rows[[best]]))
    return features


def _fit(windows: list[list[np.ndarray]], shows: np.ndarray, names: tuple[str, str, str]) -> np.ndarray:
    """Fits one triplet's weights. `windows` are each clip's features; `shows` [clips] marks the positive clips."""
    clips = np.repeat(np.arange(len(windows)), list(map(len, windows)))
    subject, _, object_ = names
    missed = f"no {subject} and {object_} were found together"
    require(shows[clips].any(), f'In the clips of "{" ".join(names)}", {missed}. Try other names for them.')
    require(not shows[clips].all(), f'In the clips without "{" ".join(names)}", {missed}. Add some that have both.')
    if left_out := int(shows.sum()) - len(set(clips[shows[clips]])):
        log.warning(f'In {left_out:,} clips of "{" ".join(names)}", {missed}. They are left out.')
    return fit_lesson(np.array([features for of_clip in windows for features in of_clip]), clips, shows[clips])
