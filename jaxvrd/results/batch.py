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
from jaxvrd.results.folder import Input, Removal, ResultsFolder
from jaxvrd.results.inputs import Given, GivenObjects
from jaxvrd.results.slots import Slot, as_text
from jaxvrd.vision.network import batch_size

_GIVEN_BOXES = "given boxes"  # the part of a fingerprint that differs from one input to the next
_ABSOLUTE_FOLDERS = re.compile(r"""(?<![^\s'"(])(?:/[^/\s]+)+/""")


class Result(NamedTuple):
    """The outcome for one input."""

    source: Path
    slot: Slot | None = None  # None if it failed
    video: bool = False
    shown: Sequence[Edge] = ()  # the relations to print; empty unless it `is_new`
    objects: int = 0
    done_already: bool = False
    taken_over: bool = False  # copied from the result of the same content under another path
    staged: bool = False  # made by a host of this job, or of an earlier job that was stopped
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
    objects: Any  # the user's boxes or tracks, or None
    parts: Mapping[str, str]  # the fingerprints of the settings, by name


@dataclass(frozen=True)
class Batch:
    """One run of `detect` into a folder. The caller holds the folder's lock."""

    detector: RelationDetector
    folder: ResultsFolder
    given: GivenObjects
    fingerprints: Mapping[str, str]  # by name, of everything that decides a result apart from its input
    redo: bool = False
    draw: bool = True
    has_several_hosts: bool = False  # whether several hosts run this job, so that the staged results are new

    def run(self, paths: Sequence[Path], objects: Sequence[Given | None]) -> Iterator[Result]:
        """Processes the inputs, each with its given objects or None. An unreadable one does not stop the others."""
        opened = (self._open_or_fail(path, given) for path, given in zip(paths, objects, strict=True))
        for are_pictures, group in groupby(opened, _is_picture):
            for jobs in batched(group, batch_size() if are_pictures else 1):
                for result in self._process(jobs):
                    if not result.error:
                        self.folder.clear_failure(result.source)
                    yield result

    def replacements(self) -> Counter[str]:
        """How many results the run has replaced so far, by the reason."""
        return Counter(map(self._replacement_reason, self.folder.removals()))

    def _replacement_reason(self, removal: Removal) -> str:
        before = removal.origin
        if removal.successor is None:
            return "the file has changed, and has failed"
        if removal.successor.content != before.content:
            return "the file has changed"
        if not before.parts:
            return "made by an earlier release"
        changed = [name for name, part in self.fingerprints.items() if before.parts.get(name) != part]
        # The given boxes are not among the run's fingerprints. If nothing else has changed, they must have.
        return f"a change in the {' and the '.join(changed or [_GIVEN_BOXES])}"

    def _open_or_fail(self, path: Path, given: Given | None) -> _Job | Result:
        try:
            return self._open(path, given)
        except InputError as error:
            return self._fail(path, error)

    def _open(self, path: Path, given: Given | None) -> _Job | Result:
        """Returns the job for an input, or its result if the folder has that already."""
        require(given is not None or not self.given.path, f"{path}: {self.given.path} has no entry of this name.")
        source = open_media(path, self.detector.config.fps)
        try:
            content = source.fingerprint if self.redo else self.folder.content(path, source)
        except OSError as error:  # as an InputError it fails only this input, and not the whole batch
            raise InputError(f"{error.filename}: unreadable ({error.strerror}). Check its permissions.") from None
        parts = {**self.fingerprints, _GIVEN_BOXES: given.fingerprint if given else ""}
        item = Input(path, source.name, isinstance(source, VideoSource), content, digest(parts))
        if not self.redo:
            if slot := self.folder.existing_result(item, self.draw):
                return Result(path, slot, item.video, done_already=True)
            if slot := self.folder.take_over(item, self.draw):
                return Result(path, slot, item.video, done_already=True, taken_over=True)
        if (self.has_several_hosts or not self.redo) and (slot := self.folder.take_staged(item, self.draw)):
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
        self.folder.record_failure(path, self._without_absolute_paths(message, path))
        return Result(path, error=message)

    def _without_absolute_paths(self, message: str, path: Path) -> str:
        """Shortens paths, since results get shared. The input keeps its folder's name, as file names may repeat."""
        short = {str(file): Path(file).name for file in (self.given.path, self.given.coco_index) if file}
        short[str(path)] = "/".join(self.folder.source(path).split("/")[-2:]).removeprefix("../")
        paths = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
        message = re.sub(rf"(?<!\S)(?:{paths})", lambda match: short[match[0]], message)
        return as_text(_ABSOLUTE_FOLDERS.sub("", message))

    def _process(self, jobs: Sequence[Any]) -> list[Result]:
        """Detects relations in a batch and writes them. If that fails, each job is tried alone to find the bad one."""
        if isinstance(jobs[0], Result):
            return list(jobs)
        try:
            found = self.detector([job.source for job in jobs], [job.objects for job in jobs])
            return [self._write(job, relations) for job, relations in zip(jobs, found, strict=True)]
        except InputError as error:
            if len(jobs) == 1:
                return [self._fail(jobs[0].item.path, error)]
            return [result for job in jobs for result in self._process([job])]

    def _write(self, job: _Job, relations: Relations) -> Result:
        """Writes a result's files. The predictions go first, so a killed run leaves no drawing without them."""
        item = job.item
        slot, key = self.folder.make_room(item)
        origin = Origin(key, self.folder.source(item.path), item.content, item.settings, parts=job.parts)
        write_result(slot.predictions, self._with_details(origin, relations, job.image), relations)
        self.folder.index_result(slot)
        write_preview(slot.preview, job.image)
        config = self.detector.config
        shown = highlights(edges_of(relations), math.hypot(*job.image.shape[:2]), config.classes, config.predicates)
        if self.draw:
            _draw(job, Painter(shown, relations), slot)
        return Result(item.path, slot, item.video, shown, len(relations.objects or ()))

    def _with_details(self, origin: Origin, relations: Relations, image: np.ndarray) -> Origin:
        """Adds the input's size and length, its labels' senses, and the names that were looked for."""
        if isinstance(relations, VideoRelations):
            clock = np.asarray(relations.clock)
            origin = replace(origin, seconds=float(clock[-1]), frames=len(clock) - 1)
            labels = [track.label for track in relations.objects.values()]
        else:
            labels = list(relations.objects.labels if relations.objects else ())
        senses = {label: read_class(label).sense for label in sorted(set(labels))}
        # With the user's boxes, only the classes that occur in them count as looked for.
        asked = () if self.given.path else self.detector.perception.asked_classes
        looked_for = {"classes": list(asked or senses), "predicates": list(self.detector.predictor.predicates)}
        if not self.detector.keeps_weak_relations(relations, bool(self.given.path)):
            looked_for = {}
        return replace(origin, size=image.shape[1::-1], senses=senses, looked_for=looked_for)


def _is_picture(job: _Job | Result) -> bool:
    return isinstance(job, _Job) and not job.item.video


def _draw(job: _Job, painter: Painter, slot: Slot) -> None:
    if isinstance(job.source, VideoSource):
        write_videos(job.source, painter, slot.drawn(video=True), slot.plain_video)
    else:
        write_image(slot.drawn(video=False), painter.paint(job.image))
