"""Videos, animations and folders of frames, streamed as they are shown; and H.264 output."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, cached_property, partial
from itertools import accumulate
from operator import length_hint
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from natsort import natsorted

from jaxvrd.core import limits
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, named, require
from jaxvrd.formats import images
from jaxvrd.formats.containers import Decoder, Header, read_header
from jaxvrd.formats.display import THUMBNAIL, Display
from jaxvrd.formats.files import PathLike, digest, file_digest, replacing, visible_files

SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".asf", ".flv", ".3gp", ".ogv"),
    *(".ts", ".mts", ".m2ts", ".mxf", ".vob", ".dv", ".h264", ".h265", ".264", ".265", ".hevc", ".mjpeg", ".mjpg"),
)
FOLDER_FPS = 25.0
_MIN_FPS, _MAX_FPS = 0.01, 1000  # the work grows with a video's seconds, and H.264 takes no higher rate
_TICKS_PER_SECOND = 90_000  # the time base of a written video
_BT709 = 1  # among colour matrices, primaries and transfers, as ITU-T H.273 numbers them


class Frame(NamedTuple):
    index: int  # type: ignore[assignment]
    second: float
    image: Callable[[], np.ndarray]  # most frames are skipped, so each is converted only when asked for
    thumbnail: Callable[[], np.ndarray]  # [32, 32, 3], in any fixed orientation
    grey: Callable[[], tuple[np.ndarray, float]]  # a small upright copy [h, w], and its scale

    @classmethod
    def from_decoded(cls, index: int, second: float, decoded: av.VideoFrame, display: Display) -> "Frame":
        image = partial(display.image, decoded)
        return cls(index, second, image, partial(display.thumbnail, decoded), partial(display.grey, decoded))


class VideoSource:
    """A video that is opened only when its frames are wanted.

    It is a file or its bytes; or frames shown at `fps`, as an array, an iterable of arrays, or a folder in natural
    order (2.jpg before 10.jpg).
    """

    def __init__(self, content: PathLike | bytes | Iterable[Any], fps: float = FOLDER_FPS) -> None:
        self._content, self._given_fps = content, fps
        self.path = Path(content if isinstance(content, PathLike) else "the video")
        self.square_pixels = True  # whether an anamorphic video is stretched, as a player stretches it
        self.first_second = 0.0  # when it starts, if it is a later connection to a camera
        self.longest: limits.Limit | None = None  # in seconds
        self.padded_to = 0  # `images_at` repeats the last frame up to this many
        self.lost_until = 0  # once a damaged file has been read, the frames that it should have had

    @property
    def name(self) -> str:
        """The video's id in predictions and in a features file."""
        return self.path.resolve().name if self.path.is_dir() else self.path.name.rsplit(".", 1)[0]

    @cached_property
    def header(self) -> Header:
        if self._stills is not None:
            header = Header(self._given_fps, length_hint(self._stills))
        elif self._delays:
            header = Header(round(len(self._delays) / sum(self._delays), 6), len(self._delays))
        else:
            with named(self.path):
                header = read_header(self._file, self._given_fps)
        with named(self.path):
            limits.FRAMES.check(header.frames)
            require(
                header.fps >= _MIN_FPS or self._stills is not None,
                f"its frames are {1 / header.fps:,.0f} s apart, so its clock is damaged or it is a time lapse. "
                "Save it again at a usual frame rate.",
            )
        return header

    @cached_property
    def sizes(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The upright width and height as they are shown, and in stored pixels. They differ if it is anamorphic."""
        if self._stills is not None or self._delays:
            height, width, _ = next(self.frames()).image().shape
            return (width, height), (width, height)
        header = self.header
        with named(self.path):
            _, first = next(iter(Decoder(self._file, header)))
            return Display(first, header.aspect, self.path).sizes

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the file's or the folder's content."""
        return digest([file_digest(file) for file in ([self.path] if self._stills is None else self._stills)])

    @property
    def can_be_read_again(self) -> bool:
        return not isinstance(self._content, Iterator)

    @property
    def frame_files(self) -> list[Path]:
        """The image files of a folder of frames, in order. Empty for any other video."""
        return self._stills if isinstance(self._content, PathLike) and self._stills else []

    @property
    def _file(self) -> Path | bytes:
        return self._content if isinstance(self._content, bytes) else self.path

    @cached_property
    def _stills(self) -> Any:
        """The frames as arrays or image files. None for a video file or its bytes."""
        if not isinstance(self._content, PathLike | bytes):
            return self._content
        return _frame_files(self.path) if isinstance(self._content, PathLike) and self.path.is_dir() else None

    @cached_property
    def _delays(self) -> list[float]:
        """The seconds of each frame of an animated image; none for any other file."""
        return [delay for _, delay in images.read_animation(self._file)] if _is_animation(self._file) else []

    def frames(self) -> Iterator[Frame]:
        if self.longest:
            self.longest.check(int(self.header.stated_frames / self.header.fps))
        for frame in self._frames():
            if self.longest:  # the header's length may be missing or wrong
                self.longest.check(int(frame.second))
            yield frame

    def _frames(self) -> Iterator[Frame]:
        fps = self.header.fps
        if self._stills is not None:
            return self._still_frames((index / fps, still) for index, still in enumerate(self._stills))
        if self._delays:
            stills = (image for image, _ in images.read_animation(self._file))
            return self._still_frames(zip(accumulate(self._delays, initial=0.0), stills, strict=False))
        return self._decoded_frames()

    def _still_frames(self, stills: Iterable[tuple[float, Any]]) -> Iterator[Frame]:
        shape = None
        for index, (second, still) in enumerate(stills):
            if shape is None:
                first = _read_still(still)
                shape = first.shape
                display = Display(av.VideoFrame.from_ndarray(first, "rgb24"), 1, self.path)
            image = cache(partial(_read_still, still, shape))
            if not isinstance(still, PathLike):
                image()  # copied now, since a camera may reuse its array while this frame waits
            yield Frame(index, second, image, partial(_still_thumbnail, image), partial(_still_grey, display, image))
        require(shape, f"{self.path}: holds no images or videos.")

    def _decoded_frames(self) -> Iterator[Frame]:
        with named(self.path):
            decoder = Decoder(self._file, self.header)
            for index, (second, frame) in enumerate(decoder):
                limits.FRAMES.check(index)
                if not index:
                    display = Display(frame, self.header.aspect if self.square_pixels else 1, self.path)
                yield Frame.from_decoded(index, second, frame, display)
            if decoder.damage and not self.lost_until:  # warn once, though the video is read again for drawing
                self.lost_until = max(self.header.stated_frames, index + 1)
                log.warning(f"{self.path}: {decoder.damage}")

    def images_at(self, indices: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Yields the number and the image of each of these frames, in order."""
        remaining = set(indices)
        if not remaining:
            return
        for frame in self.frames():
            if frame.index in remaining:
                remaining.remove(frame.index)
                yield frame.index, frame.image()
                if not remaining:
                    return
        require(
            max(remaining) < self.padded_to,
            f"{self.path}: ends before frame {min(remaining)}, which its tracks reach. "
            "Check that it is the right video.",
        )
        yield from ((index, frame.image()) for index in sorted(remaining))


def _is_animation(file: Path | bytes) -> bool:
    header = images.peek(file)
    return bool(header and header.animated)


def _frame_files(folder: Path) -> list[Path]:
    files = natsorted(visible_files(folder, images.SUFFIXES), key=str)
    if len({file.suffix for file in files}) > 1:  # such as a GIF that was made of the frames
        files = [file for file in files if not _is_animation(file)]
    frames = [file for file in files if file.parent == folder] or files
    folders = sorted({str(file.parent) for file in frames})
    require(
        len(folders) < 2, f"{folder}: has images in {len(folders)} folders. Name the one that holds a video's frames."
    )
    return frames


def _read_still(still: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    image = images.read_image(still) if isinstance(still, PathLike) else images.as_image(np.array(still))
    require(
        shape in (None, image.shape),
        f"{still if isinstance(still, Path) else 'a frame'}: differs in size from the first frame. "
        "For photographs, use --folders photos.",
    )
    return image


def thumbnail_of(image: np.ndarray) -> np.ndarray:
    """Shrinks an image to [32, 32, 3]."""
    step = max(min(image.shape[:2]) // (4 * THUMBNAIL), 1)
    return images.resize(np.ascontiguousarray(image[::step, ::step]), THUMBNAIL, THUMBNAIL)


def _still_thumbnail(image: Callable[[], np.ndarray]) -> np.ndarray:
    return thumbnail_of(image())


def _still_grey(display: Display, image: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    return display.grey(av.VideoFrame.from_ndarray(image(), "rgb24"))


@contextmanager
def writing_mp4(path: PathLike) -> Iterator[Any]:
    """Yields an MP4 container that a browser can play while it loads."""
    with (
        replacing(path) as temporary,
        # An absolute path is never taken for a protocol, as `out-19:44` would be.
        av.open(str(Path(temporary).absolute()), "w", "mp4", options={"movflags": "faststart"}) as container,
    ):
        yield container


@contextmanager
def writing_video(path: PathLike, fps: float) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yields write(image, second). Frames keep their times, so a variable rate survives."""
    with writing_mp4(path) as container:
        stream: Any = container.add_stream(
            "libx264",
            Fraction(min(fps, _MAX_FPS)).limit_denominator(1001),
            {"preset": "superfast", "crf": "25", "bf": "0"},
        )
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p"
        codec.time_base = Fraction(1, _TICKS_PER_SECOND)
        codec.thread_type = "FRAME"  # so that it encodes while the next frame is drawn
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = ColorRange.MPEG
        reformatter = VideoReformatter()
        last_pts = -1

        def write(image: np.ndarray, second: float) -> None:
            nonlocal last_pts
            if image.shape[0] % 2 or image.shape[1] % 2:  # H.264 needs even sides
                image = np.pad(image, ((0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)), "edge")
            if last_pts < 0:
                codec.height, codec.width = image.shape[:2]
            frame = reformatter.reformat(
                av.VideoFrame.from_ndarray(image, "rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            frame.pts = last_pts = max(round(second * _TICKS_PER_SECOND), last_pts + 1)
            frame.time_base = Fraction(1, _TICKS_PER_SECOND)
            try:
                packets = stream.encode(frame)
            except av.FFmpegError as error:
                size = f"{frame.width} x {frame.height}"
                raise InputError(
                    f"{path}: H.264 cannot hold {size} pixels ({error.strerror}). Scale it down."
                ) from None
            container.mux(packets)

        yield write
        container.mux(stream.encode())


def unreadable_videos(videos: Iterable[VideoSource]) -> list[str]:
    """Returns a message for each video whose header cannot be read."""
    faults = []
    for video in videos:
        try:
            _ = video.header
        except InputError as error:
            faults.append(str(error))
    return faults


def find_videos(folder: Path, names: Sequence[str], advice: str) -> dict[str, VideoSource]:
    """Finds each id's video or folder of frames. All that are missing or unreadable are reported together.

    They lie under `videos/`, or under `video/` as in VidOR's archives.
    """
    found = defaultdict(set)
    roots = [root for root in (folder / "videos", folder / "video") if root.is_dir()] or [folder / "videos"]
    for root in roots:
        for file in visible_files(root, SUFFIXES + images.SUFFIXES):
            if file.suffix.lower() in SUFFIXES:
                found[file.stem].add(file)
            else:
                found[file.parent.name].add(file.parent)
    faults = [f"{name}: missing" for name in names if name not in found]
    sources = {name: VideoSource(min(found[name])) for name in names if name in found}
    images.report_media(roots[0], [*faults, *unreadable_videos(sources.values())], advice)
    return sources
