"""Adds files and folders of media to a results folder."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.arrays import batched
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import VideoRelations
from jaxvrd.core.threads import map_ahead
from jaxvrd.formats.files import digest
from jaxvrd.formats.images import ImageSource, resize, write_image
from jaxvrd.formats.media import open_media
from jaxvrd.formats.results import Origin, write_result
from jaxvrd.formats.spreadsheets import to_csv
from jaxvrd.formats.videos import Frame, VideoSource, writing_video
from jaxvrd.inference.relation_detector import RelationDetector, Relations
from jaxvrd.report.highlights import Edge, edges_of, highlights
from jaxvrd.report.overlays import Painter
from jaxvrd.report.page import SIGNATURE, Overview, encode_result, render_page
from jaxvrd.results.folder import ResultsFolder, Slot, as_text
from jaxvrd.results.inputs import Given, GivenObjects
from jaxvrd.results.table import MIN_SCORE, Row, rows_of
from jaxvrd.vision.network import batch_size

REPORT, TABLE = "report.html", "relations.csv"
_PREVIEW = 1024  # its longer side
_PAINTED_AHEAD = 4  # frames


class Result(NamedTuple):
    """What became of one input."""

    source: Path
    files: Sequence[Path] = ()  # its predictions and its drawn media; none if it failed
    drawn: Sequence[Edge] | None = None  # None if it was done already
    objects: int = 0
    error: str = ""


class _Job(NamedTuple):
    """An input that is still to be done."""

    path: Path
    source: ImageSource | VideoSource
    image: np.ndarray  # the picture, or a video's first frame
    objects: Any  # the user's own, or None
    slot: Slot
    origin: Origin


def detect_files(
    detector: RelationDetector,
    paths: Sequence[Path],
    objects: Sequence[Given | None],
    given: GivenObjects,
    folder: ResultsFolder,
) -> Iterator[Result]:
    """Works through the inputs, each with its given objects or None. An unreadable one stops no other."""
    settings = detector.fingerprint(detecting=not given.path)

    def opened(path: Path, own: Given | None) -> _Job | Result:
        try:
            require(own is not None or not given.path, f"{path}: {given.path} has no entry of this name.")
            return _open(path, detector.config.fps, own, folder, digest(settings, own and own.fingerprint))
        except InputError as error:
            return _failure(path, error)

    inputs = (opened(path, own) for path, own in zip(paths, objects, strict=True))
    for pictures, run in groupby(inputs, _is_picture):
        for jobs in batched(run, batch_size() if pictures else 1):
            yield from _finish(detector, jobs)


def write_overview(folder: ResultsFolder, failed: Sequence[Result]) -> tuple[Path, Path]:
    """The report and the table of all that the folder holds. Returns their paths."""
    results = folder.summaries()
    table = to_csv(Row._fields, (row for _, own in results for row in rows_of(own, own.relations)))
    # A report gets passed on, so it names no folder.
    errors = [own.error.replace(str(own.source), own.source.name) for own in failed]
    encoded, classes, predicates = [], set(), set()
    for slot, summary in results:
        picture = next(filter(Path.is_file, (slot.preview, slot.drawn(False))), None)
        video = slot.drawn(True) if slot.drawn(True).is_file() else None
        encoded.append(encode_result(summary, summary.origin.key, folder.path, picture, video))
        for relation in summary.relations:
            predicates.add(relation.predicate)
            labels = relation.subject.label, relation.object.label
            classes.update((label, summary.origin.senses.get(label)) for label in labels)
    page = render_page(folder.path, Overview(classes, predicates, errors, MIN_SCORE), encoded)
    # Without the byte-order mark, Excel takes the file for one in the machine's own encoding.
    return folder.replace_own(folder.path / REPORT, page, SIGNATURE), folder.replace_own(
        folder.path / TABLE, table.encode("utf-8-sig")
    )


def _failure(path: Path, error: InputError) -> Result:
    return Result(path, error=str(error) if str(path) in str(error) else f"{path}: {error}")


def _is_picture(job: _Job | Result) -> bool:
    return isinstance(job, _Job) and isinstance(job.source, ImageSource)


def _open(path: Path, fps: float, given: Given | None, folder: ResultsFolder, settings: str) -> _Job | Result:
    """The input with its place in the folder, or its result if that is there already."""
    source = open_media(path, fps)
    video = isinstance(source, VideoSource)
    try:
        content = source.fingerprint
    except OSError as error:  # a failed write ends the batch, and a failed read only this input
        raise InputError(f"{error.filename}: unreadable ({error.strerror}). Check its permissions.") from None
    slot, before = folder.claim(path, source.name, content, video)
    origin = Origin(before.key, as_text(path.resolve()), content, settings)
    same = (before.source, before.content, before.settings) == (origin.source, content, settings)
    if same and slot.drawn(video).exists() and slot.preview.exists():
        return Result(path, (slot.predictions, slot.drawn(video)))
    if isinstance(source, VideoSource):
        image, sizes = next(source.images_at([0]))[1], source.sizes
    else:
        image = np.asarray(source)
        source, sizes = ImageSource(image, source.name), (image.shape[1::-1],) * 2
    return _Job(path, source, image, given.for_picture(path, *sizes) if given else None, slot, origin)


def _finish(detector: RelationDetector, jobs: Sequence[Any]) -> list[Result]:
    """Pictures go to the device together. If that fails, each is tried alone, to find the one at fault."""
    if isinstance(jobs[0], Result):
        return list(jobs)
    try:
        found = detector([job.source for job in jobs], [job.objects for job in jobs])
        return [_write(detector, job, relations) for job, relations in zip(jobs, found, strict=True)]
    except InputError as error:
        return [_finish(detector, [job])[0] for job in jobs] if len(jobs) > 1 else [_failure(jobs[0].path, error)]


def _write(detector: RelationDetector, job: _Job, relations: Relations) -> Result:
    slot, image = job.slot, job.image
    drawing = slot.drawn(isinstance(job.source, VideoSource))
    # The drawn file goes first and comes last, so a result that has one is whole.
    drawing.unlink(missing_ok=True)
    write_result(slot.predictions, _described(job.origin, detector, relations, image), relations)
    scale = min(_PREVIEW / max(image.shape[:2]), 1)
    height, width = (max(round(scale * side), 1) for side in image.shape[:2])
    write_image(slot.preview, resize(image, height, width), quality=80)
    drawn = highlights(edges_of(relations), math.hypot(*image.shape[:2]))
    if isinstance(job.source, VideoSource):
        _draw_video(job.source, Painter(drawn), slot)
    else:
        write_image(drawing, Painter(drawn).paint(image))
    return Result(job.path, (slot.predictions, drawing), drawn, len(relations.objects or ()))


def _described(origin: Origin, detector: RelationDetector, relations: Relations, image: np.ndarray) -> Origin:
    if isinstance(relations, VideoRelations):
        clock, labels = np.asarray(relations.clock), [track.label for track in relations.objects.values()]
        origin = replace(origin, seconds=float(clock[-1]), frames=len(clock) - 1)
    else:
        labels = list(relations.objects.labels if relations.objects else ())
    return replace(origin, size=image.shape[1::-1], senses=detector.predictor.classes.senses(labels))


def _draw_video(source: VideoSource, painter: Painter, slot: Slot) -> None:
    def paint(frame: Frame) -> tuple[np.ndarray, float]:
        return painter.paint(frame.image(), frame.index), frame.second

    frames = tracked(source.frames(), f"{source.name}: drawing", source.header.frames or None)
    with writing_video(slot.drawn(True), source.header.fps) as write:
        for image, second in map_ahead(paint, frames, _PAINTED_AHEAD):
            write(image, second)
