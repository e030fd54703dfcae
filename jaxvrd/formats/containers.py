"""A video file's frames and their times, through FFmpeg. Damage costs only the frames that it touches."""

import heapq
import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.stream import Disposition

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.outputs import require_not_output

# The formats whose files start with a signature. FFmpeg can only guess the others.
_FORMATS_WITH_SIGNATURE = "mov,matroska,avi,mpegts,mpeg,mxf,asf,flv,ogg,rm,dv,dhav,wtv,nut,ivf,yuv4mpegpipe"
_TEXT_ART = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg plays a text file as a video in these formats
_LONGEST_STEP = 10  # seconds between frames; in a broadcast format, a longer step is a jump of the clock
_LONGEST_PAUSE = 30 * 3600  # seconds between frames; a longer pause is a damaged timestamp
_LENGTH_TOLERANCE = 0.5  # seconds by which a whole file may end before the length that it states
# PyAV 18 refuses a file whose tags are not UTF-8 unless it gets this option. PyAV 19 needs none, and has none.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


class Header(NamedTuple):
    fps: float
    frames: int  # 0 if the file does not say
    seconds: float = 0  # 0 if the file does not say
    aspect: float = 1  # a stored pixel's width over its height
    may_jump: bool = False  # whether the timestamps may jump, as in MPEG-TS recordings that were joined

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
    """Yields the file's main video stream. `signed_only` refuses formats that do not start with a signature."""
    if isinstance(file, Path):
        require(os.path.isfile(file), "no such file. Check the path.")  # noqa: PTH113
        require_not_output(file)
    # An absolute path is never taken for a protocol. The whitelist keeps a playlist from opening URLs.
    source = io.BytesIO(file) if isinstance(file, bytes) else str(file.absolute())
    options = {"protocol_whitelist": "none" if isinstance(file, bytes) else "file"}
    if signed_only:
        options["format_whitelist"] = _FORMATS_WITH_SIGNATURE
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


class Decoder:
    """Yields each frame with its second, from 0. Afterwards `damage` says what was missing, if anything.

    A frame that cannot be decoded repeats the one before it, so that all others keep their numbers.
    """

    def __init__(self, file: Path | bytes, header: Header) -> None:
        self._file, self._header = file, header
        self._decoded = self._repeated = 0  # counts of frames
        self._packets = self._bad_packets = 0
        self._end_time = 0.0  # when the last packet ends

    def __iter__(self) -> Iterator[tuple[float, Any]]:
        step = 1 / self._header.fps
        may_jump = self._header.may_jump
        longest_pause = 0 if may_jump else (self._header.seconds or _LONGEST_PAUSE)
        longest_step = max(_LONGEST_STEP, 2 * step, longest_pause)
        origin = None  # the timestamp of second 0
        second = -step
        for time, frame in self._repaired_frames():
            if time is None:
                second += step
            else:
                if origin is None or (may_jump and not 0 < time - origin - second <= longest_step):
                    origin = time - (second + step)
                stamped = time - origin
                second = stamped if 0 < stamped - second <= longest_step else second + step
            yield second, frame
        require(self._decoded, "has no frame that can be decoded. Save or fetch it again.")

    @property
    def damage(self) -> str:
        """A message about the damage, or "" if there is none."""
        header = self._header
        if self._is_cut_off():
            if header.frames:
                present = f"{self._decoded:,} of {header.frames:,} frames"
            else:
                present = f"{self._end_time:.1f} of {header.seconds:.1f} s"
            return f"cut off: only {present} are there, and those are used."
        if self._repeated:
            total = f"{self._decoded + self._repeated:,}"
            return f"damaged: {self._repeated:,} of {total} frames cannot be decoded, and repeat the one beside them."
        return f"damaged: its {self._decoded:,} frames that can be decoded are used." if self._bad_packets else ""

    def _is_cut_off(self) -> bool:
        header = self._header
        shortfall = header.seconds - self._end_time
        if header.frames:  # a trimmed file counts frames that it does not show
            return self._packets < header.frames and shortfall > 0.5 / header.fps
        return shortfall > max(_LENGTH_TOLERANCE, 2 / header.fps)

    def _repaired_frames(self) -> Iterator[tuple[float | None, Any]]:
        """Yields each frame with its timestamp, and a neighbouring frame in place of each lost one."""
        # Packets of single fields or of hidden frames give no frame either, but lie closer than this to a frame.
        least_gap = 0.75 / self._header.fps
        previous = None
        previous_time = -math.inf
        replaced_times = set[float]()
        for frame, skipped_times in self._decode():
            time = math.inf if frame is None else frame.time
            # A broadcast may start between two keyframes. The frames before the first keyframe do not count as lost.
            has_started = previous is not None or (frame is not None and not self._header.may_jump)
            is_missing_end = frame is None and self._is_cut_off()
            if self._bad_packets and has_started and not is_missing_end:
                for lost_time in skipped_times:
                    if previous_time + least_gap < lost_time < time - least_gap:
                        previous_time = lost_time
                        replaced_times.add(round(lost_time, 5))
                        self._repeated += 1
                        yield lost_time, frame if previous is None else previous
            # After a lost keyframe, the decoder may give a frame that was already replaced.
            if frame is not None and (time is None or round(time, 5) not in replaced_times):
                previous = frame
                if time is not None:
                    previous_time = time
                self._decoded += 1
                yield time, frame

    def _decode(self) -> Iterator[tuple[Any, list[float]]]:
        """Yields each frame, and None at the end, with the times of the packets that were due by then."""
        pending_times: list[float] = []  # a heap
        with opened(self._file) as stream:
            stream.codec_context.thread_type = "SLICE"  # frame threads lose the good frames around a bad packet
            for packet in chain(self._demux(stream), [None]):  # None flushes the decoder
                if packet is not None and packet.pts is not None and not packet.is_discard:
                    heapq.heappush(pending_times, float(packet.pts * packet.time_base))
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    self._bad_packets += 1
                    continue
                for frame in frames:
                    frame.time_base = stream.time_base  # flushed frames have no packet to take it from
                    due_times = []
                    while pending_times and frame.pts is not None and pending_times[0] < frame.time + 1e-6:
                        due_times.append(heapq.heappop(pending_times))
                    yield frame, due_times
            yield None, sorted(pending_times)

    def _demux(self, stream: Any) -> Iterator[Any]:
        """Yields the stream's packets, counts them, and notes when the file ends."""
        # A file with a frame count states the video's length. Any other states the length of its longest stream.
        try:
            for packet in stream.container.demux(stream) if stream.frames else stream.container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    self._end_time = max(self._end_time, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.size and packet.stream.index == stream.index:
                    self._packets += 1
                    yield packet
        except av.FFmpegError:
            self._bad_packets += 1
