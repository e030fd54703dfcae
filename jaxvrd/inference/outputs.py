"""A results folder: each input's predictions and its media with the relations drawn, and a report on them all."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.console import tracked
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import VideoRelations
from jaxvrd.formats.images import ImageSource, read_image, write_image
from jaxvrd.formats.media import is_video
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.videos import VideoSource, writing_video
from jaxvrd.inference.inputs import GivenObjects, Input, gather_inputs
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.report.highlights import Edge, edges_of, highlights
from jaxvrd.report.overlays import Painter
from jaxvrd.report.page import Section, relation_rows, write_page

REPORT = "report.html"


class Result(NamedTuple):
    """What became of one input."""

    input: Input
    drawn: list[Edge]
    objects: int
    error: str = ""


def detect_files(
    detector: RelationDetector,
    paths: Sequence[Path],
    output: Path,
    given: GivenObjects,
    folders: str,
) -> Iterator[Result]:
    """Works through files and folders, and writes the report after the last. An unreadable one stops no other."""
    inputs = gather_inputs(paths, folders, output)
    own_objects = given.read(inputs)
    if any(item.path.exists() for item in inputs):
        # If the networks cannot be loaded, that is one error and not one for each input.
        detector.perception.prepare(detecting=not given.path)
    output.mkdir(parents=True, exist_ok=True)
    sections = []
    for item, objects in zip(inputs, own_objects, strict=True):
        try:
            require(objects is not None or not given.path, f"{item.path}: {given.path} has no entry of this name.")
            section, result = _process(detector, item, objects)
            sections.append(section)
            yield result
        except InputError as error:
            message = str(error) if str(item.path) in str(error) else f"{item.path}: {error}"
            # A report gets passed on, so it names no folder.
            sections.append(Section(item.path.name, str(error).replace(str(item.path), item.path.name)))
            yield Result(item, [], 0, message)
    write_page(output / REPORT, sections)


def _process(detector: RelationDetector, item: Input, objects: Any) -> tuple[Section, Result]:
    image = None if is_video(item.path) else read_image(item.path)
    key = item.key  # this opens the file
    relations = detector(item.path if image is None else ImageSource(image, key), objects)
    write_predictions(item.predictions, {key: relations})
    edges = edges_of(relations)
    if isinstance(relations, VideoRelations):
        clock = np.asarray(relations.clock)
        drawn, seconds = (
            _draw_video(VideoSource(item.path, detector.config.fps), edges, item, len(clock) - 1),
            clock[-1],
        )
    else:
        assert image is not None
        drawn, seconds = highlights(edges, math.hypot(*image.shape[:2])), None
        write_image(item.drawn, Painter(drawn).paint(image))
    title = key if item.path.is_dir() else item.path.name
    section = Section(title, media=item.drawn, relations=relation_rows(edges, drawn), seconds=seconds)
    return section, Result(item, drawn, len(relations.objects or ()))


def _draw_video(source: VideoSource, edges: list[Edge], item: Input, frames: int) -> list[Edge]:
    drawn = highlights(edges, math.hypot(*next(source.images_at([0]))[1].shape[:2]))
    painter = Painter(drawn)
    with writing_video(item.drawn, source.header.fps) as write:
        for frame in tracked(source.frames(), f"{item.key}: drawing", frames):
            write(painter.paint(frame.image(), frame.index), frame.second)
    return drawn
