"""Videos and folders of frames, streamed upright; and H.264 output."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from natsort import natsorted

from jaxvrd import limits
from jaxvrd.errors import InputError, located, require
from jaxvrd.formats import pictures
from jaxvrd.formats.files import PathLike, digest, file_digest, replacing, visible_files

SUFFIXES = (
    ".mp4",
    ".mov",
    ".m4v",
    ".avi",
    ".mkv",
    ".webm",
    ".mpg",
    ".mpeg",
    ".wmv",
    ".flv",
    ".ts",
    ".mts",
    ".3gp",
    ".ogv",
)
FOLDER_FPS = 25.0
_TICKS = 90_000  # a second, in the written video


class Frame(NamedTuple):
    index: int  # type: ignore[assignment]
    second: float
    picture: Callable[[], np.ndarray]  # most frames are skipped, so each is converted only when asked for


class VideoSource:
    """A video file; or frames shown at `fps`, as an array or a folder in natural order (2.jpg before 10.jpg)."""

    def __init__(self, source: PathLike | np.ndarray, fps: float = FOLDER_FPS) -> None:
        self.path, self.fps = Path("frames" if isinstance(source, np.ndarray) else source), fps
        self._stills: Any = (
            source if isinstance(source, np.ndarray) else _frame_files(self.path) if self.path.is_dir() else None
        )
        if self._stills is None:
            with self._opened() as (_, stream):
                self.fps, self.expected_frames = (
                    float(stream.average_rate or stream.guessed_rate or fps),
                    stream.frames or None,
                )
                limits.PIXELS.check(stream.width * stream.height)
        else:
            self.expected_frames = len(self._stills)
            require(self.expected_frames, f"{self.path}: holds no pictures or videos.")
        with located(self.path):
            limits.FRAMES.check(self.expected_frames or 0)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        with located(self.path):
            require(self.path.is_file(), "no such file. Check the path.")
            try:
                # An absolute path is never taken for a protocol, and a playlist may name local files only.
                with av.open(str(self.path.resolve()), options={"protocol_whitelist": "file"}) as container:
                    require(container.streams.video, "has no video stream.")
                    yield container, container.streams.best("video")
            except av.FFmpegError as error:
                raise InputError(
                    f"not a readable picture or video ({error.strerror}). Save it again as MP4, JPEG or PNG."
                ) from None

    def fingerprint(self) -> str:
        if isinstance(self._stills, np.ndarray):
            return digest(*self._stills)
        return digest([file_digest(file) for file in self._stills or [self.path]])

    def frames(self) -> Iterator[Frame]:
        if self._stills is not None:
            shape = _read_still(self._stills[0]).shape
            yield from (
                Frame(index, index / self.fps, partial(_read_still, still, shape))
                for index, still in enumerate(self._stills)
            )
            return
        with self._opened() as (container, stream):
            stream.thread_type = "AUTO"
            origin, second, index, size = None, -1 / self.fps, -1, (stream.width, stream.height)
            for index, frame in enumerate(container.decode(stream)):
                limits.FRAMES.check(index)
                origin = frame.time if origin is None else origin
                stamped = None if frame.time is None else frame.time - origin
                second = stamped if stamped is not None and stamped > second else second + 1 / self.fps
                yield Frame(index, second, partial(_upright, frame, size))
            require(index >= 0, "has no frames.")

    def pictures_at(self, indices: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """The frames with these rising numbers."""
        remaining = set(indices)
        for frame in self.frames() if remaining else ():
            if frame.index in remaining:
                remaining.remove(frame.index)
                yield frame.index, frame.picture()
                if not remaining:
                    return
        require(
            not remaining,
            f"{self.path}: ends before frame {min(remaining, default=0)}, which its tracks reach. "
            "Check that it is the right video.",
        )


def _frame_files(folder: Path) -> list[Path]:
    files = natsorted(visible_files(folder, pictures.SUFFIXES), key=str)
    own = [file for file in files if file.parent == folder] or files
    folders = sorted({str(file.parent) for file in own})
    require(
        len(folders) < 2, f"{folder}: has pictures in {len(folders)} folders. Name the one that holds a video's frames."
    )
    return own


def _read_still(still: Path | np.ndarray, shape: tuple[int, ...] | None = None) -> np.ndarray:
    if isinstance(still, np.ndarray):
        return pictures.as_picture(still)
    picture = pictures.read_picture(still)
    require(
        shape in (None, picture.shape),
        f"{still}: differs in size from the folder's first frame. For photographs, use --folders photos.",
    )
    return picture


def _upright(frame: Any, size: tuple[int, int]) -> np.ndarray:
    """Phones store a video as the sensor saw it, with the rotation to show it at."""
    picture = frame.to_ndarray(format="rgb24", width=size[0], height=size[1])
    return np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))


@contextmanager
def writing_video(path: PathLike, fps: float) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yields write(picture, second). Frames keep their times, so a variable rate survives."""
    with (
        replacing(path) as temporary,
        av.open(str(temporary), "w", "mp4", options={"movflags": "faststart"}) as container,
    ):
        stream: Any = container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), {"preset": "veryfast", "crf": "24", "bf": "0"}
        )
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", Fraction(1, _TICKS)
        last = -1

        def write(picture: np.ndarray, second: float) -> None:
            nonlocal last
            if picture.shape[0] % 2 or picture.shape[1] % 2:  # H.264 needs even sides
                picture = np.pad(picture, ((0, picture.shape[0] % 2), (0, picture.shape[1] % 2), (0, 0)), "edge")
            if last < 0:
                stream.height, stream.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts = last = max(round(second * _TICKS), last + 1)
            frame.time_base = Fraction(1, _TICKS)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


def find_videos(folder: Path, names: Sequence[str], way_out: str) -> dict[str, Path]:
    """Each id's video or folder of frames under `videos/`. All that are missing or unreadable are reported together."""
    found = defaultdict(set)
    for file in visible_files(folder / "videos", SUFFIXES + pictures.SUFFIXES):
        source = file if file.suffix.lower() in SUFFIXES else file.parent
        found[source.stem if source is file else source.name].add(source)
    faults = [f"{name}: missing" for name in names if name not in found]
    for name in found.keys() & set(names):
        try:
            VideoSource(min(found[name]))
        except InputError as error:
            faults.append(str(error))
    pictures.report_media(folder / "videos", faults, way_out)
    return {name: min(found[name]) for name in names}
