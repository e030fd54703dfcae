"""Adds files and folders of media to a results folder."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.arrays import batched
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import VideoRelations
from jaxvrd.formats.files import digest
from jaxvrd.formats.images import ImageSource, write_image
from jaxvrd.formats.media import open_media
from jaxvrd.formats.results import Origin, write_result
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.relation_detector import RelationDetector, Relations
from jaxvrd.knowledge.names import read_class
from jaxvrd.report.drawn_videos import write_videos
from jaxvrd.report.highlights import Edge, edges_of, highlights
from jaxvrd.report.overlays import Painter
from jaxvrd.report.previews import write_preview
from jaxvrd.results.folder import Input, Loss, ResultsFolder
from jaxvrd.results.inputs import Given, GivenObjects
from jaxvrd.results.slots import Slot, as_text
from jaxvrd.vision.network import batch_size

_GIVEN = "given boxes"  # the part of a fingerprint that differs from one input to the next
_ABSOLUTE_FOLDERS = re.compile(r"""(?<![^\s'"(])(?:/[^/\s]+)+/""")


class Result(NamedTuple):
    """What became of one input."""

    source: Path
    slot: Slot | None = None  # None if it failed
    video: bool = False
    shown: Sequence[Edge] = ()  # its most telling relations, if it was worked on
    objects: int = 0
    done_already: bool = False
    taken_over: bool = False  # from the same content under another path
    staged: bool = False  # by a host of this job, or of one that was stopped
    error: str = ""

    @property
    def is_new(self) -> bool:
        """Whether its relations were found just now."""
        return not (self.error or self.done_already or self.staged)


class _Job(NamedTuple):
    """An input that is still to be done."""

    item: Input
    source: ImageSource | VideoSource
    image: np.ndarray  # the picture, or a video's first frame
    objects: Any  # the user's own, or None
    parts: Mapping[str, str]


@dataclass(frozen=True)
class Batch:
    """One run of `detect` into a folder that it holds."""

    detector: RelationDetector
    folder: ResultsFolder
    given: GivenObjects
    fingerprints: Mapping[str, str]  # of all but the input that decides a result, by name
    redo: bool = False
    draw: bool = True
    is_of_hosts: bool = False  # whether the staged results are this very job's

    def run(self, paths: Sequence[Path], objects: Sequence[Given | None]) -> Iterator[Result]:
        """Works through the inputs, each with its given objects or None. An unreadable one stops no other."""
        opened = (self._open_or_fail(path, given) for path, given in zip(paths, objects, strict=True))
        for pictures, steps in groupby(opened, _is_picture):
            for jobs in batched(steps, batch_size() if pictures else 1):
                for result in self._finish(jobs):
                    if not result.error:
                        self.folder.succeed(result.source)
                    yield result

    def replacements(self) -> Counter[str]:
        """How many results the run has replaced so far, by the reason."""
        return Counter(map(self._reason, self.folder.losses()))

    def _reason(self, loss: Loss) -> str:
        before = loss.origin
        if loss.successor is None:
            return "the file has changed, and has failed"
        if loss.successor.content != before.content:
            return "the file has changed"
        if not before.parts:
            return "made by an earlier release"
        changed = [name for name, part in self.fingerprints.items() if before.parts.get(name) != part]
        # The given boxes decide only if nothing else does, since they are not among the run's fingerprints.
        return f"a change in the {' and the '.join(changed or [_GIVEN])}"

    def _open_or_fail(self, path: Path, given: Given | None) -> _Job | Result:
        try:
            return self._open(path, given)
        except InputError as error:
            return self._fail(path, error)

    def _open(self, path: Path, given: Given | None) -> _Job | Result:
        """The work that an input needs, or its result if the folder has that already."""
        require(given is not None or not self.given.path, f"{path}: {self.given.path} has no entry of this name.")
        source = open_media(path, self.detector.config.fps)
        try:
            content = source.fingerprint if self.redo else self.folder.content(path, source)
        except OSError as error:  # a failed write ends the batch, and a failed read only this input
            raise InputError(f"{error.filename}: unreadable ({error.strerror}). Check its permissions.") from None
        parts = {**self.fingerprints, _GIVEN: given.fingerprint if given else ""}
        item = Input(path, source.name, isinstance(source, VideoSource), content, digest(parts))
        if not self.redo:
            if slot := self.folder.keep(item, self.draw):
                return Result(path, slot, item.video, done_already=True)
            if slot := self.folder.take_over(item, self.draw):
                return Result(path, slot, item.video, done_already=True, taken_over=True)
        if (self.is_of_hosts or not self.redo) and (slot := self.folder.take_staged(item, self.draw)):
            return Result(path, slot, item.video, staged=True)
        if isinstance(source, VideoSource):
            _, image = next(source.images_at([0]))
            sizes = source.sizes
        else:
            image = np.asarray(source)
            source = ImageSource(image, source.name)
            sizes = (image.shape[1::-1],) * 2
        return _Job(item, source, image, given.for_picture(path, *sizes) if given else None, parts)

    def _fail(self, path: Path, error: InputError) -> Result:
        message = str(error) if str(path) in str(error) else f"{path}: {error}"
        self.folder.fail(path, self._without_absolute_paths(message, path))
        return Result(path, error=message)

    def _without_absolute_paths(self, message: str, path: Path) -> str:
        """The folder gets passed on. The input keeps the name of its folder, to tell it from its namesakes."""
        short = {str(file): Path(file).name for file in (self.given.path, self.given.coco_index) if file}
        short[str(path)] = "/".join(self.folder.source(path).split("/")[-2:]).removeprefix("../")
        paths = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
        message = re.sub(rf"(?<!\S)(?:{paths})", lambda match: short[match[0]], message)
        return as_text(_ABSOLUTE_FOLDERS.sub("", message))

    def _finish(self, jobs: Sequence[Any]) -> list[Result]:
        """Pictures go to the device together. If that fails, each is tried alone, to find the one at fault."""
        if isinstance(jobs[0], Result):
            return list(jobs)
        try:
            found = self.detector([job.source for job in jobs], [job.objects for job in jobs])
            return [self._write(job, relations) for job, relations in zip(jobs, found, strict=True)]
        except InputError as error:
            if len(jobs) == 1:
                return [self._fail(jobs[0].item.path, error)]
            return [result for job in jobs for result in self._finish([job])]

    def _write(self, job: _Job, relations: Relations) -> Result:
        """The predictions come first, so every other file has an owner whenever a kill comes."""
        item, image = job.item, job.image
        slot, key = self.folder.make_room(item)
        origin = Origin(key, self.folder.source(item.path), item.content, item.settings, parts=job.parts)
        write_result(slot.predictions, self._described(origin, relations, image), relations)
        self.folder.note_result(slot)
        write_preview(slot.preview, image)
        config = self.detector.config
        shown = highlights(edges_of(relations), math.hypot(*image.shape[:2]), config.classes, config.predicates)
        if self.draw:
            _draw(job, Painter(shown, relations), slot)
        return Result(item.path, slot, item.video, shown, len(relations.objects or ()))

    def _described(self, origin: Origin, relations: Relations, image: np.ndarray) -> Origin:
        if isinstance(relations, VideoRelations):
            clock = np.asarray(relations.clock)
            origin = replace(origin, seconds=float(clock[-1]), frames=len(clock) - 1)
            labels = [track.label for track in relations.objects.values()]
        else:
            labels = list(relations.objects.labels if relations.objects else ())
        senses = {label: read_class(label).sense for label in sorted(set(labels))}
        # Of the user's boxes, nothing is known but what they hold.
        asked = () if self.given.path else self.detector.perception.asked_classes
        looked_for = {"classes": list(asked or senses), "predicates": list(self.detector.predictor.predicates)}
        if not self.detector.keeps_weak_relations(relations, bool(self.given.path)):
            looked_for = {}
        return replace(origin, size=image.shape[1::-1], senses=senses, looked_for=looked_for)


def _is_picture(job: _Job | Result) -> bool:
    return isinstance(job, _Job) and not job.item.video


def _draw(job: _Job, painter: Painter, slot: Slot) -> None:
    if isinstance(job.source, VideoSource):
        write_videos(job.source, painter, slot.drawn(True), slot.plain_video)
    else:
        write_image(slot.drawn(False), painter.paint(job.image))
