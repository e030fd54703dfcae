"""A run's losses and validation scores: in JSON lines, and as TensorBoard scalars."""

import json
import time
from collections.abc import Mapping
from typing import Any

from etils import epath
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from jaxvrd.core import hosts
from jaxvrd.formats.files import is_present, is_remote, read_text, to_json, writing


def read_rows(path: epath.Path) -> list[dict[str, Any]]:
    """The rows of a JSON lines file; none if it is absent."""
    return [json.loads(line) for line in read_text(path).splitlines()] if is_present(path) else []


class History:
    """Records one stage's rows. It keeps those of other stages, and of this stage up to step `done`.

    The files are written with each checkpoint, so that they never run ahead of it. TensorBoard's file is flushed at
    once, unless it is in a bucket, where every flush uploads all of it again.
    """

    def __init__(self, files: Mapping[str, epath.Path], tensorboard: epath.Path, stage: str, done: int) -> None:
        self._files = files
        self._stage = stage
        self._rows = {
            kind: [row for row in read_rows(file) if row["stage"] != stage or row["step"] <= done]
            for kind, file in files.items()
        }
        self._flushes_at_once = not is_remote(tensorboard)
        self._events: EventsWriter | None = None
        hosts.by_leader(lambda: self._open(tensorboard / stage, done))

    def add(self, kind: str, step: int, values: Mapping[str, float]) -> None:
        self._rows[kind].append({"stage": self._stage, "step": step, **values})
        hosts.by_leader(lambda: self._write_events(kind, step, values))

    def save(self) -> None:
        hosts.by_leader(self._write_files)

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _open(self, folder: epath.Path, done: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._events = EventsWriter(str(folder / "events"), f".{done}")
        # TensorBoard then drops what a killed run logged past its last checkpoint.
        self._events.write_event(Event(step=done + 1, session_log=SessionLog(status=SessionLog.START)))

    def _write_events(self, kind: str, step: int, values: Mapping[str, float]) -> None:
        assert self._events
        for name, value in values.items():
            summary = Summary(value=[Summary.Value(tag=f"{kind}/{name}", simple_value=value)])
            self._events.write_event(Event(wall_time=time.time(), step=step, summary=summary))
        if self._flushes_at_once:
            self._events.flush()

    def _write_files(self) -> None:
        assert self._events
        self._events.flush()
        for kind, rows in self._rows.items():
            if rows or self._files[kind].exists():
                with writing(self._files[kind]) as file:
                    file.write(b"".join(to_json(row) + b"\n" for row in rows))
