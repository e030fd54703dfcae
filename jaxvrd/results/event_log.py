"""Keeps the alerts of `watch` in a results folder. Each is an ordinary result, so search and the report read it."""

import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from jaxvrd.core.records import Track, VideoRelation, VideoRelations
from jaxvrd.core.threads import in_background
from jaxvrd.formats.files import PathLike, to_json
from jaxvrd.formats.images import write_image
from jaxvrd.formats.results import WATCHED, Origin, write_result
from jaxvrd.inference.alerts import Alert
from jaxvrd.knowledge.names import read_class
from jaxvrd.report.highlights import edges_of
from jaxvrd.report.overlays import Painter, mark_subject
from jaxvrd.report.previews import write_preview
from jaxvrd.results.folder import ResultsFolder
from jaxvrd.results.overview import EVENTS, write_report, write_table
from jaxvrd.results.slots import Slot, numbered

_TIME_FORMAT = "%Y-%m-%dT%H-%M-%SZ"
_MAX_WAITING = 64  # alerts in the queue; with more, the video waits for the disk


class _OpenAlert(NamedTuple):
    """An alert that has begun, and its files."""

    alert: Alert
    slot: Slot
    size: tuple[int, int]


class EventLog:
    """Writes in a thread, so that the video goes on meanwhile. Use `keeping_alerts` to make one."""

    def __init__(self, folder: PathLike, source: str) -> None:
        self._folder = ResultsFolder(folder)
        # Ids and seconds start again with each run, so the source includes the run's start time.
        self._source = f"{WATCHED}{source} from {datetime.now(UTC):{_TIME_FORMAT}}"
        self._waiting: queue.Queue[tuple[Alert, np.ndarray | None] | None] = queue.Queue(_MAX_WAITING)
        self._open: dict[tuple[object, ...], _OpenAlert] = {}
        is_ready = threading.Event()
        self._writing = in_background(self._write_all, is_ready)
        self._writing.add_done_callback(lambda _: is_ready.set())
        try:
            is_ready.wait()
        except KeyboardInterrupt:
            self._waiting.put(None)
            raise
        self._raise_writer_error()

    def add(self, alert: Alert) -> None:
        """Queues an alert. A `begin` makes a result with a snapshot, and its `end` updates that result."""
        self._put((alert, alert.frame.image() if alert.frame else None))

    def close(self) -> None:
        """Waits until all is written."""
        self._put(None)
        self._writing.result()

    def _put(self, item: tuple[Alert, np.ndarray | None] | None) -> None:
        while True:
            self._raise_writer_error()
            try:
                return self._waiting.put(item, timeout=1)
            except queue.Full:
                continue

    def _raise_writer_error(self) -> None:
        if self._writing.done():
            self._writing.result()

    def _write_all(self, is_ready: threading.Event) -> None:
        with self._folder.adding(), (self._folder.path / EVENTS).open("ab", buffering=0) as lines:
            is_ready.set()
            while item := self._waiting.get():
                alert, image = item
                snapshot = self._write(alert, image).drawn(video=False)
                lines.write(to_json(alert.to_dict() | {"snapshot": snapshot.name}) + b"\n")
                if self._waiting.empty():
                    write_report(self._folder)
            write_report(self._folder)
            write_table(self._folder)

    def _write(self, alert: Alert, image: np.ndarray | None) -> Slot:
        key = alert.rule, alert.subject_id, alert.predicate, alert.object
        if image is None:
            opened = self._open.pop(key)
        else:
            opened = self._open[key] = _OpenAlert(alert, self._free_slot(alert), (image.shape[1], image.shape[0]))
        relations = _as_relations(opened.alert, alert)
        write_result(opened.slot.predictions, self._origin(opened, relations), relations)
        self._folder.index.update(opened.slot)
        if image is not None:
            write_preview(opened.slot.preview, image)
            write_image(opened.slot.drawn(video=False), _snapshot(image, alert, relations))
        return opened.slot

    def _free_slot(self, alert: Alert) -> Slot:
        slots = (Slot(self._folder.path, stem) for stem in numbered(f"{alert.time:{_TIME_FORMAT}}"))
        return next(filter(self._folder.is_free, slots))

    def _origin(self, opened: _OpenAlert, relations: VideoRelations) -> Origin:
        alert = opened.alert
        begin, end = np.asarray(relations.clock).tolist()
        # The result holds only this alert, so it says nothing about the absence of any other relation.
        looked_for: dict[str, Sequence[str]] = {}
        if alert.absent:
            looked_for = {"classes": [alert.subject, alert.object], "predicates": [alert.predicate]}
        senses = {label: read_class(label).sense for label in (alert.subject, alert.object)}
        return Origin(
            opened.slot.stem,
            self._source,
            size=opened.size,
            seconds=end,
            senses=senses,
            looked_for=looked_for,
            first_second=begin,
        )


@contextmanager
def keeping_alerts(folder: PathLike, source: str) -> Iterator[EventLog]:
    """Locks a results folder while alerts are added. `source` names the camera, and must hold no password."""
    events = EventLog(folder, source)
    try:
        yield events
    finally:
        events.close()


def _as_relations(first: Alert, latest: Alert) -> VideoRelations:
    """Converts an alert to the relations of a one-frame video, whose frame lasts as long as the alert."""
    assert first.subject_id is not None
    frame = np.zeros(1, int)
    rows = []
    tracks = [Track(first.subject_id, first.subject, first.subject_score, frame, first.subject_box[None])]
    if first.object_id is not None and first.object_box is not None:
        tracks.append(Track(first.object_id, first.object, latest.score, frame, first.object_box[None]))
        names = first.subject, first.predicate, first.object
        boxes = tracks[0].boxes, tracks[1].boxes
        rows.append(VideoRelation(*names, latest.score, 0, 1, *boxes, None, first.subject_id, first.object_id))
    relations = VideoRelations.from_rows(rows, {track.id: track for track in tracks})
    return replace(relations, clock=np.round(latest.seconds or (), 3))


def _snapshot(image: np.ndarray, alert: Alert, relations: VideoRelations) -> np.ndarray:
    if alert.absent:
        return mark_subject(image, alert.subject_box, str(alert.rule), alert.subject_id or 0)
    return Painter(edges_of(relations), relations).paint(image)
