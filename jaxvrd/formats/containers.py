"""A video file's frames and their times, through FFmpeg. Damage costs only the frames that it touches."""

import heapq
import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.stream import Disposition

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.outputs import require_not_output

# The formats that start with a signature. FFmpeg guesses at many more.
_SIGNED = "mov,matroska,avi,mpegts,mpeg,mxf,asf,flv,ogg,rm,dv,dhav,wtv,nut,ivf,yuv4mpegpipe"
_TEXT_ART = ("tty", "bin", "xbin", "adf", "idf")  # the formats as which it plays a text file
_LONGEST_STEP = 10  # seconds; as for ffmpeg, a longer one in a broadcast format is a jump of its clock
_LONGEST_PAUSE = 30 * 3600  # seconds; a longer one, or one longer than its file, is a damaged timestamp
_SHORTFALL = 0.5  # seconds by which a whole file may end before the length that it states
# PyAV 18 refuses a file whose tags are not UTF-8 unless it gets this option. PyAV 19 needs none, and has none.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


class Header(NamedTuple):
    fps: float
    frames: int  # 0 if the file does not say
    seconds: float = 0  # likewise
    aspect: float = 1  # a stored pixel's width over its height
    may_jump: bool = False  # whether its format is one such as MPEG-TS, whose recordings can be joined end to end

    @property
    def stated_frames(self) -> int:
        return self.frames or round(self.seconds * self.fps)


def open_container(
    source: str | io.BytesIO,
    kind: str | None = None,
    options: dict[str, str] | None = None,
    timeout: float | None = None,
) -> Any:
    """Opens a file for reading, whatever the encoding of its tags. `kind` and `options` are FFmpeg's."""
    return av.open(source, "r", kind, container_options=options or {}, timeout=timeout, **_ANY_TAGS)


@contextmanager
def opened(file: Path | bytes, signed_only: bool = False) -> Iterator[Any]:
    """Yields the file's main video stream."""
    if isinstance(file, Path):
        require(os.path.isfile(file), "no such file. Check the path.")  # noqa: PTH113
        require_not_output(file)
    # An absolute path is never taken for a protocol. A playlist stays local, and one in bytes can name no file.
    source = io.BytesIO(file) if isinstance(file, bytes) else str(file.absolute())
    options = {"protocol_whitelist": "none" if isinstance(file, bytes) else "file"}
    if signed_only:
        options["format_whitelist"] = _SIGNED
    try:
        with open_container(source, options=options) as container:
            streams = [video for video in container.streams.video if not video.disposition & Disposition.attached_pic]
            require(streams and container.format.name not in _TEXT_ART, "has no video stream.")
            best = container.streams.best("video")
            stream: Any = best if best in streams else streams[0]
            require(stream.codec_context, "its video codec is not known. Save it again as H.264.")
            limits.PIXELS.check(stream.codec_context.width * stream.codec_context.height)
            yield stream
    except av.FFmpegError as error:
        raise InputError(
            f"not a readable image or video ({error.strerror}). Save it again as MP4, JPEG or PNG."
        ) from None


def read_header(file: Path | bytes, usual_fps: float) -> Header:
    with opened(file) as stream:
        fps = float(stream.average_rate or stream.guessed_rate or usual_fps)
        flags = stream.container.format.flags
        may_jump = bool(flags & av.format.Flags.ts_discont.value)
        estimated = may_jump or flags & av.format.Flags.no_timestamps.value
        seconds = 0 if estimated else _stated_seconds(stream)
        return Header(fps, stream.frames, seconds, float(stream.sample_aspect_ratio or 1), may_jump)


def _stated_seconds(stream: Any) -> float:
    container = stream.container
    if container.format.name == "avi":  # FFmpeg shortens its duration to fit a file that is cut off
        return float(stream.frames * stream.time_base)
    if stream.frames and stream.duration:
        return float(stream.duration * stream.time_base)
    return max((container.duration or 0) / av.time_base, 0)


class _Decoded(NamedTuple):
    frame: Any  # None at the end
    skipped: list[float]  # the times of the packets before it that gave no frame


class _Pass:
    """One reading of a stream. With `frame_threads` it is faster, and stops at the first bad packet."""

    def __init__(self, stream: Any, frame_threads: bool) -> None:
        stream.codec_context.thread_type = "AUTO" if frame_threads else "SLICE"
        self._stream, self._stops = stream, frame_threads
        self.packets = self.bad_packets = 0
        self.reached = 0.0  # the time at which the last packet ends

    def __iter__(self) -> Iterator[_Decoded]:
        waiting: list[float] = []  # a heap of times
        for packet in chain(self._demuxed(), [None]):
            if packet is not None and packet.pts is not None and not packet.is_discard:
                heapq.heappush(waiting, float(packet.pts * packet.time_base))
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                frames = []
                self.bad_packets += 1
            if self.bad_packets and self._stops:
                break
            for frame in frames:
                frame.time_base = self._stream.time_base  # the last ones have no packet to take it from
                skipped = []
                while waiting and frame.pts is not None and waiting[0] < frame.time + 1e-6:
                    skipped.append(heapq.heappop(waiting))
                yield _Decoded(frame, skipped)
        yield _Decoded(None, sorted(waiting))

    def _demuxed(self) -> Iterator[Any]:
        stream, container = self._stream, self._stream.container
        # A file that counts its frames states the video's own length. Any other states that of its longest stream.
        try:
            for packet in container.demux(stream) if stream.frames else container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    self.reached = max(self.reached, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.size and packet.stream.index == stream.index:
                    self.packets += 1
                    yield packet
        except av.FFmpegError:
            self.bad_packets += 1


class Decoder:
    """Yields each frame with its second, from 0. Afterwards `damage` says what was missing, if anything.

    A frame that cannot be decoded repeats the one before it, so that all others keep their numbers.
    """

    def __init__(self, file: Path | bytes, header: Header) -> None:
        self._file, self._header = file, header
        self._decoded = self._repeated = 0
        # Packets of single fields, or of hidden frames, give no frame either. They lie closer to their neighbours.
        self._apart = 0.75 / header.fps

    def __iter__(self) -> Iterator[tuple[float, Any]]:
        step, may_jump = 1 / self._header.fps, self._header.may_jump
        longest = max(_LONGEST_STEP, 2 * step, 0 if may_jump else self._header.seconds or _LONGEST_PAUSE)
        origin, second = None, -step
        for time, frame in self._repaired():
            if time is not None and (origin is None or (may_jump and not 0 < time - origin - second <= longest)):
                origin = time - (second + step)
            stamped = second if time is None or origin is None else time - origin
            second = stamped if 0 < stamped - second <= longest else second + step
            yield second, frame
        require(self._decoded, "has no frame that can be decoded. Save or fetch it again.")

    @property
    def damage(self) -> str:
        header = self._header
        if self._is_cut_off():
            there = f"{self._decoded:,} of {header.frames:,} frames"
            there = there if header.frames else f"{self._pass.reached:.1f} of {header.seconds:.1f} s"
            return f"cut off: only {there} are there, and those are used."
        if self._repeated:
            total = f"{self._decoded + self._repeated:,}"
            return f"damaged: {self._repeated:,} of {total} frames cannot be decoded, and repeat the one beside them."
        return f"damaged: its {self._decoded:,} frames that can be decoded are used." if self._pass.bad_packets else ""

    def _is_cut_off(self) -> bool:
        header = self._header
        shortfall = header.seconds - self._pass.reached
        if header.frames:  # a trimmed file counts frames that it does not show
            return self._pass.packets < header.frames and shortfall > 0.5 / header.fps
        return shortfall > max(_SHORTFALL, 2 / header.fps)

    def _repaired(self) -> Iterator[tuple[float | None, Any]]:
        previous, shown, replaced = None, -math.inf, set[float]()
        for frame, skipped in self._frames():
            time = math.inf if frame is None else frame.time
            # A broadcast may start between two keyframes, and nobody counts the frames before the first.
            counted = previous is not None or (frame is not None and not self._header.may_jump)
            if self._pass.bad_packets and counted and not (frame is None and self._is_cut_off()):
                for lost in skipped:
                    if shown + self._apart < lost < time - self._apart:
                        shown = lost
                        replaced.add(round(lost, 5))
                        self._repeated += 1
                        yield lost, frame if previous is None else previous
            # After a lost keyframe, a decoder may give a frame too late.
            if frame is not None and (time is None or round(time, 5) not in replaced):
                previous, shown = frame, shown if time is None else time
                self._decoded += 1
                yield time, frame

    def _frames(self) -> Iterator[_Decoded]:
        """Frame threads lose the good frames around a bad packet, so a damaged file is read again without them."""
        done, last = 0, None
        with opened(self._file) as stream:
            self._pass = _Pass(stream, frame_threads=True)
            for decoded in self._pass:
                if decoded.frame is not None:
                    done, last = done + 1, decoded.frame.time
                    yield decoded
        unfinished = last is not None and any(time > last + self._apart for time in decoded.skipped)
        if self._pass.bad_packets or unfinished:
            with opened(self._file) as stream:
                self._pass = _Pass(stream, frame_threads=False)
                yield from islice(self._pass, done, None)
