"""Live sources: a URL, a webcam or a pipe. They do not wait for a slow reader, and they may break off and come back."""

import math
import os
import re
import stat
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av

from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError
from jaxvrd.formats.containers import Header, open_container
from jaxvrd.formats.display import Display
from jaxvrd.formats.urls import is_url, without_secrets
from jaxvrd.formats.videos import FOLDER_FPS, Frame, VideoSource

_TIMEOUT = 10.0  # seconds of silence after which a connection counts as lost
_FIRST_RETRY, _LONGEST_RETRY = 0.5, 4.0  # seconds
_LONGEST_WAIT = 1.0  # seconds for which a frame may wait for the reader
_MAX_WAITING = 64  # frames
_LONGEST_STEP = 10.0  # seconds between two frames' times; more is a jump of the source's clock
_REPORT_EVERY = 30.0  # seconds between messages about dropped frames
_ENDLESS_SIZE = 2_000_000_000  # bytes; some cameras state a huge size to mean that the stream has no end
_WEBCAMS = {"linux": ("v4l2", "/dev/video{}"), "darwin": ("avfoundation", "{}"), "win32": ("vfwcap", "{}")}


def is_camera(source: object) -> bool:
    """Whether it is a URL, a camera's number, or `-` for standard input. A file of such a name stays a file."""
    if type(source) is int:
        return True
    # For a long address, `Path.exists` raises an error that repeats it, with its password.
    if not isinstance(source, str) or os.path.exists(source):  # noqa: PTH110
        return False
    return is_url(source) or bool(re.fullmatch(r"-|\d+", source))


def camera_name(source: str | int) -> str:
    """The source's name for messages and files, without any password."""
    if is_url(source):
        return without_secrets(str(source))
    return "standard input" if source == "-" else f"camera {source}"


def connections(source: str | int, stop: threading.Event) -> Iterator[VideoSource]:
    """Yields a video for each connection, and reconnects until `stop` is set. Only the first attempt must succeed."""
    name = camera_name(source)
    started = time.monotonic()
    try:
        connection: Connection | None = Connection(source, stop, 0)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{name}: cannot be read ({_cause(error)}). Check the address, and that it is on.") from None
    while connection:
        try:
            yield connection
        finally:
            connection.close()
        if stop.is_set() or source == "-" or (connection.is_recording and not connection.failure):
            return
        if connection.is_recording:
            raise InputError(f"{name}: broke off ({connection.failure}). Try again, or download it first.")
        log.warning(f"{name}: the connection was lost ({connection.failure or 'the stream ended'}). Reconnecting.")
        last_second = connection.last_second
        connection = None
        wait = _FIRST_RETRY
        while not connection and not stop.wait(wait):
            try:
                connection = Connection(source, stop, max(time.monotonic() - started, last_second))
                log.warning(f"{name}: connected again.")
            except (av.FFmpegError, OSError):
                wait = min(2 * wait, _LONGEST_RETRY)


class Connection(VideoSource):
    """A thread decodes at the source's pace. If the reader falls behind, it skips to the newest frame.

    Args:
        source: as `is_camera` takes it.
        stop: no more frames are given once it is set.
        first_second: when this connection was made, in seconds from the first connection.
    """

    def __init__(self, source: str | int, stop: threading.Event, first_second: float) -> None:
        super().__init__(iter(()))
        self._name = camera_name(source)
        self._stop = stop
        self.path = Path(self._name.replace("://", ":"))
        self.first_second = self.last_second = first_second
        self._container = _open(source)
        self._stream = self._container.streams.best("video")
        if self._stream is None:
            self._container.close()
            raise OSError(0, "it has no video")
        fps = float(self._stream.guessed_rate or self._stream.average_rate or FOLDER_FPS)
        self.header = Header(fps, 0, aspect=float(self._stream.sample_aspect_ratio or 1))
        # A recording waits for its reader, so none of it is dropped.
        self.is_recording = stat.S_ISREG(os.fstat(0).st_mode) if source == "-" else _has_an_end(self._container)
        self._frame_timeout = math.inf if source == "-" else 2 * _TIMEOUT
        self.failure = ""
        self._waiting: deque[tuple[float, float, Any]] = deque()  # when each frame came, its second, and the frame
        self._changed = threading.Condition()
        self._is_closed = self._has_ended = False
        self._dropped = self._decoded = self._reported = 0
        self._report_time = -math.inf
        threading.Thread(target=self._decode, daemon=True).start()

    def frames(self) -> Iterator[Frame]:
        display = None
        for index, (second, frame) in enumerate(iter(self._next_frame, None)):
            if display is None:
                display = Display(frame, self.header.aspect, self._name)
                origin = second
            self.last_second = self.first_second + second - origin
            yield Frame.from_decoded(index, second - origin, frame, display)
            if time.monotonic() - self._report_time > _REPORT_EVERY:
                self._report_dropped()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._report_dropped()

    def _next_frame(self) -> tuple[float, Any] | None:
        """Waits for the next frame and returns it with its second. Returns None at the end."""
        # FFmpeg's timeout does not expire while sound, or frames that cannot be decoded, keep coming.
        deadline = time.monotonic() + self._frame_timeout
        with self._changed:
            while not (self._waiting or self._has_ended or self._stop.is_set()):
                if time.monotonic() > deadline:
                    self.failure = "no picture"
                    break
                self._changed.wait(0.1)  # `stop` is set by a signal handler, which cannot notify
            if self._stop.is_set() or not self._waiting:
                return None
            self._changed.notify_all()
            return self._waiting.popleft()[1:]

    def _decode(self) -> None:
        try:
            for second, frame in self._timed_frames():
                with self._changed:
                    if self.is_recording:
                        self._changed.wait_for(lambda: len(self._waiting) < _MAX_WAITING or self._is_closed)
                    elif self._is_behind():
                        self._dropped += len(self._waiting)
                        self._waiting.clear()
                    if self._is_closed:
                        return
                    self._waiting.append((time.monotonic(), second, frame))
                    self._decoded += 1
                    self._changed.notify_all()
        except (av.FFmpegError, OSError) as error:
            self.failure = _cause(error)
        finally:
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()
            self._container.close()

    def _is_behind(self) -> bool:
        waited = time.monotonic() - self._waiting[0][0] if self._waiting else 0
        return waited > _LONGEST_WAIT or len(self._waiting) >= _MAX_WAITING

    def _timed_frames(self) -> Iterator[tuple[float, Any]]:
        """Yields each frame with its second, which always rises. Damaged packets are skipped."""
        second = 0.0
        previous = None
        for packet in self._container.demux():
            if self._is_closed:
                return
            if packet.stream.index != self._stream.index:
                continue
            try:
                frames = packet.decode()
            except av.FFmpegError:
                continue
            for frame in frames:
                step = 0 if None in (frame.time, previous) else frame.time - previous
                second += step if 0 < step <= _LONGEST_STEP else 1 / self.header.fps
                previous = frame.time
                yield second, frame

    def _report_dropped(self) -> None:
        if self._dropped > self._reported:
            self._reported = self._dropped
            self._report_time = time.monotonic()
            log.warning(
                f"{self._name}: the networks are slower than the source. "
                f"{self._dropped:,} of {self._decoded:,} frames were dropped to keep up."
            )


def _open(source: str | int) -> Any:
    if source == "-":
        return open_container("pipe:0", options={"protocol_whitelist": "pipe"})
    if is_url(source):
        options = {"rtsp_flags": "prefer_tcp"} if str(source).lower().startswith("rtsp") else {}
        return open_container(str(source), options=options, timeout=_TIMEOUT)
    kind, device = _WEBCAMS.get(sys.platform, _WEBCAMS["linux"])
    return open_container(device.format(source), kind)


def _has_an_end(container: Any) -> bool:
    return bool(container.duration) or 0 < (container.size or 0) < _ENDLESS_SIZE


def _cause(error: Any) -> str:
    """Returns only FFmpeg's short text. The whole message holds the address, which may hold a password."""
    return "no answer" if isinstance(error, av.ExitError) else str(error.strerror)
