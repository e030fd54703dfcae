"""Videos and folders of frames, streamed upright; and H.264 output."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, cached_property, partial
from operator import length_hint
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from natsort import natsorted

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError, located, require
from jaxvrd.formats import images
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
_THUMBNAIL = 32
_GREY = 640  # the longer side
_TICKS = 90_000  # a second, in the written video


class Frame(NamedTuple):
    index: int  # type: ignore[assignment]
    second: float
    image: Callable[[], np.ndarray]  # most frames are skipped, so each is converted only when asked for
    thumbnail: Callable[[], np.ndarray]  # [32, 32, 3], in any fixed orientation
    grey: Callable[[], tuple[np.ndarray, float]]  # a small upright copy [h, w], and its scale


class Header(NamedTuple):
    fps: float
    frames: int  # 0 if the file does not say


class VideoSource:
    """A video that is opened only when its frames are wanted.

    It is a file or its bytes; or frames shown at `fps`, as an array, an iterable of arrays, or a folder in natural
    order (2.jpg before 10.jpg).
    """

    def __init__(self, content: PathLike | bytes | Iterable[Any], fps: float = FOLDER_FPS) -> None:
        self._content, self._given_fps = content, fps
        self.path = Path(content if isinstance(content, PathLike) else "the video")

    @property
    def name(self) -> str:
        """Its id in predictions and in a features file."""
        return self.path.resolve().name if self.path.is_dir() else self.path.name.rsplit(".", 1)[0]

    @cached_property
    def header(self) -> Header:
        if self._stills is not None:
            header = Header(self._given_fps, length_hint(self._stills))
        else:
            with self._opened() as (_, stream):
                limits.PIXELS.check(stream.width * stream.height)
                header = Header(float(stream.average_rate or stream.guessed_rate or self._given_fps), stream.frames)
        with located(self.path):
            limits.FRAMES.check(header.frames)
        return header

    @cached_property
    def fingerprint(self) -> str:
        """Of a file's or a folder's content."""
        return digest([file_digest(file) for file in self._stills or [self.path]])

    @cached_property
    def _stills(self) -> Any:
        if not isinstance(self._content, PathLike | bytes):
            return self._content
        return _frame_files(self.path) if isinstance(self._content, PathLike) and self.path.is_dir() else None

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        with located(self.path):
            if isinstance(self._content, bytes):
                file: Any = io.BytesIO(self._content)
            else:
                require(self.path.is_file(), "no such file. Check the path.")
                file = str(self.path.resolve())  # an absolute path is never taken for a protocol
            try:
                with av.open(file, "r", options={"protocol_whitelist": "file"}) as container:  # playlists stay local
                    require(container.streams.video, "has no video stream.")
                    yield container, container.streams.best("video")
            except av.FFmpegError as error:
                raise InputError(
                    f"not a readable image or video ({error.strerror}). Save it again as MP4, JPEG or PNG."
                ) from None

    def frames(self) -> Iterator[Frame]:
        fps = self.header.fps
        if self._stills is not None:
            shape = None
            for index, still in enumerate(self._stills):
                shape = shape or _read_still(still).shape
                image = cache(partial(_read_still, still, shape))
                yield Frame(index, index / fps, image, partial(_shrunk, image), partial(_grey_still, image))
            require(shape, f"{self.path}: holds no images or videos.")
            return
        with self._opened() as (container, stream):
            stream.thread_type = "AUTO"
            origin, second, index = None, -1 / fps, -1
            for index, frame in enumerate(container.decode(stream)):
                limits.FRAMES.check(index)
                if not index:
                    size = stream.width, stream.height
                origin = frame.time if origin is None else origin
                stamped = None if frame.time is None else frame.time - origin
                second = stamped if stamped is not None and stamped > second else second + 1 / fps
                small = partial(
                    frame.to_ndarray, width=_THUMBNAIL, height=_THUMBNAIL, format="rgb24", interpolation="AREA"
                )
                yield Frame(index, second, partial(_upright, frame, size), small, partial(_grey, frame, size))
            require(index >= 0, "has no frames.")

    def images_at(self, indices: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """The frames with these rising numbers."""
        remaining = set(indices)
        for frame in self.frames() if remaining else ():
            if frame.index in remaining:
                remaining.remove(frame.index)
                yield frame.index, frame.image()
                if not remaining:
                    return
        require(
            not remaining,
            f"{self.path}: ends before frame {min(remaining, default=0)}, which its tracks reach. "
            "Check that it is the right video.",
        )


def _frame_files(folder: Path) -> list[Path]:
    files = natsorted(visible_files(folder, images.SUFFIXES), key=str)
    own = [file for file in files if file.parent == folder] or files
    folders = sorted({str(file.parent) for file in own})
    require(
        len(folders) < 2, f"{folder}: has images in {len(folders)} folders. Name the one that holds a video's frames."
    )
    return own


def _read_still(still: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    image = images.read_image(still) if isinstance(still, PathLike) else images.as_image(np.asarray(still))
    require(
        shape in (None, image.shape),
        f"{still if isinstance(still, Path) else 'a frame'}: differs in size from the first frame. "
        "For photographs, use --folders photos.",
    )
    return image


def _shrunk(image: Callable[[], np.ndarray]) -> np.ndarray:
    step = max(min(image().shape[:2]) // (4 * _THUMBNAIL), 1)
    return images.resize(np.ascontiguousarray(image()[::step, ::step]), _THUMBNAIL, _THUMBNAIL)


def _grey_still(image: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    return _grey(av.VideoFrame.from_ndarray(image(), "rgb24"), (image().shape[1], image().shape[0]))


def _grey(frame: Any, size: tuple[int, int]) -> tuple[np.ndarray, float]:
    scale = min(_GREY / max(size), 1)
    return _upright(frame, (max(round(scale * size[0]), 1), max(round(scale * size[1]), 1)), "gray"), scale


def _upright(frame: Any, size: tuple[int, int], pixels: str = "rgb24") -> np.ndarray:
    """Phones store a video as the sensor saw it, with the rotation to show it at."""
    image = frame.to_ndarray(format=pixels, width=size[0], height=size[1])
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))


@contextmanager
def writing_video(path: PathLike, fps: float) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yields write(image, second). Frames keep their times, so a variable rate survives."""
    with (
        replacing(path) as temporary,
        av.open(str(temporary), "w", "mp4", options={"movflags": "faststart"}) as container,
    ):
        stream: Any = container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), {"preset": "veryfast", "crf": "24", "bf": "0"}
        )
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", Fraction(1, _TICKS)
        last = -1

        def write(image: np.ndarray, second: float) -> None:
            nonlocal last
            if image.shape[0] % 2 or image.shape[1] % 2:  # H.264 needs even sides
                image = np.pad(image, ((0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)), "edge")
            if last < 0:
                stream.height, stream.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = last = max(round(second * _TICKS), last + 1)
            frame.time_base = Fraction(1, _TICKS)
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


def find_videos(folder: Path, names: Sequence[str], advice: str) -> dict[str, VideoSource]:
    """Each id's video or folder of frames under `videos/`. All that are missing or unreadable are reported together."""
    found = defaultdict(set)
    for file in visible_files(folder / "videos", SUFFIXES + images.SUFFIXES):
        source = file if file.suffix.lower() in SUFFIXES else file.parent
        found[source.stem if source is file else source.name].add(source)
    faults = [f"{name}: missing" for name in names if name not in found]
    sources = {name: VideoSource(min(found[name])) for name in names if name in found}
    for video in sources.values():
        try:
            _ = video.header
        except InputError as error:
            faults.append(str(error))
    images.report_media(folder / "videos", faults, advice)
    return sources
