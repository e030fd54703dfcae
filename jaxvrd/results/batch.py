"""Adds files and folders of media to a results folder."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxvrd.core.console import tracked
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import VideoRelations
from jaxvrd.formats.files import digest
from jaxvrd.formats.images import ImageSource, resize, write_image
from jaxvrd.formats.media import open_media
from jaxvrd.formats.results import Origin, write_result
from jaxvrd.formats.spreadsheets import to_csv
from jaxvrd.formats.videos import VideoSource, writing_video
from jaxvrd.inference.relation_detector import RelationDetector, Relations
from jaxvrd.report.highlights import Edge, edges_of, highlights
from jaxvrd.report.overlays import Painter
from jaxvrd.report.page import SIGNATURE, Entry, render_page
from jaxvrd.results.folder import ResultsFolder, Slot, as_text
from jaxvrd.results.inputs import Given, GivenObjects
from jaxvrd.results.table import MIN_SCORE, Row, rows_of

REPORT, TABLE = "report.html", "relations.csv"
_PREVIEW = 1024  # its longer side


class Result(NamedTuple):
    """What became of one input."""

    source: Path
    files: Sequence[Path] = ()  # its predictions and its drawn media; none if it failed
    drawn: Sequence[Edge] | None = None  # None if it was done already
    objects: int = 0
    error: str = ""


def detect_files(
    detector: RelationDetector,
    paths: Sequence[Path],
    objects: Sequence[Given | None],
    given: GivenObjects,
    folder: ResultsFolder,
) -> Iterator[Result]:
    """Works through the inputs, each with its given objects or None. An unreadable one stops no other."""
    settings = detector.fingerprint(detecting=not given.path)
    for path, own in zip(paths, objects, strict=True):
        try:
            require(own is not None or not given.path, f"{path}: {given.path} has no entry of this name.")
            yield _process(detector, path, own, folder, digest(settings, own and own.fingerprint))
        except InputError as error:
            yield Result(path, error=str(error) if str(path) in str(error) else f"{path}: {error}")


def write_overview(folder: ResultsFolder, failed: Sequence[Result]) -> tuple[Path, Path]:
    """The report and the table of all that the folder holds. Returns their paths."""
    results = folder.summaries()
    table = to_csv(Row._fields, (row for _, own in results for row in rows_of(own, own.relations)))
    # A report gets passed on, so it names no folder.
    errors = [own.error.replace(str(own.source), own.source.name) for own in failed]
    entries = [Entry(own, slot.preview, slot.drawn(False), slot.drawn(True)) for slot, own in results]
    page = render_page(folder.path, entries, errors, MIN_SCORE)
    # Without the byte-order mark, Excel takes the file for one in the machine's own encoding.
    return folder.replace_own(folder.path / REPORT, page, SIGNATURE), folder.replace_own(
        folder.path / TABLE, table.encode("utf-8-sig")
    )


def _process(
    detector: RelationDetector, path: Path, given: Given | None, folder: ResultsFolder, settings: str
) -> Result:
    source = open_media(path, detector.config.fps)
    video = isinstance(source, VideoSource)
    try:
        content = source.fingerprint
    except OSError as error:  # a failed write ends the batch, and a failed read only this input
        raise InputError(f"{error.filename}: unreadable ({error.strerror}). Check its permissions.") from None
    slot, before = folder.claim(path, source.name, content, video)
    place = as_text(path.resolve())
    origin = Origin(before.key, place, content, settings)
    files = slot.predictions, slot.drawn(video)
    if (before.source, before.content, before.settings) == (place, content, settings) and all(
        map(Path.exists, (files[1], slot.preview))
    ):
        return Result(path, files)

    image = next(source.images_at([0]))[1] if isinstance(source, VideoSource) else np.asarray(source)
    sizes = source.sizes if isinstance(source, VideoSource) else (image.shape[1::-1],) * 2
    objects = given.for_picture(path, *sizes) if given else None
    relations = detector(source if video else ImageSource(image, source.name), objects)
    # The drawn file goes first and comes last, so a result that has one is whole.
    files[1].unlink(missing_ok=True)
    write_result(slot.predictions, _described(origin, detector, relations, image), relations)
    scale = min(_PREVIEW / max(image.shape[:2]), 1)
    height, width = (max(round(scale * side), 1) for side in image.shape[:2])
    write_image(slot.preview, resize(image, height, width), quality=80)
    drawn = highlights(edges_of(relations), math.hypot(*image.shape[:2]))
    if isinstance(source, VideoSource):
        _draw_video(source, Painter(drawn), slot)
    else:
        write_image(files[1], Painter(drawn).paint(image))
    return Result(path, files, drawn, len(relations.objects or ()))


def _described(origin: Origin, detector: RelationDetector, relations: Relations, image: np.ndarray) -> Origin:
    if isinstance(relations, VideoRelations):
        clock, labels = np.asarray(relations.clock), [track.label for track in relations.objects.values()]
        origin = replace(origin, seconds=float(clock[-1]), frames=len(clock) - 1)
    else:
        labels = list(relations.objects.labels if relations.objects else ())
    return replace(origin, size=image.shape[1::-1], senses=detector.predictor.classes.senses(labels))


def _draw_video(source: VideoSource, painter: Painter, slot: Slot) -> None:
    with writing_video(slot.drawn(True), source.header.fps) as write:
        for frame in tracked(source.frames(), f"{source.name}: drawing", source.header.frames or None):
            write(painter.paint(frame.image(), frame.index), frame.second)
