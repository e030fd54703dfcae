"""Every form in which a caller may hand over an image or a video."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import jax
import numpy as np
from PIL import Image

from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError
from jaxvrd.formats import containers, images, videos
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.images import ImageSource, as_image, peek, read_header, starts_as_heic
from jaxvrd.formats.urls import is_url, without_secrets
from jaxvrd.formats.videos import VideoSource

Media: TypeAlias = PathLike | bytes | Image.Image | np.ndarray | jax.Array | ImageSource | VideoSource | None
_IMAGE_FORMATS = ("JPEG", "MPO", "PNG", "GIF", "WEBP", "AVIF", "HEIF")  # not TIFF: raw files start like it
_SIDECAR_SUFFIXES = (".thm", ".lrv", ".lrf", ".cr3")  # cameras' thumbnails, proxies and raw files


def is_video(file: PathLike | bytes) -> bool:
    """Whether it is a video, an animated image or a folder of frames. The content decides, where it can be read."""
    if not isinstance(file, bytes):
        file = Path(file)
        # Motion JPEG has no container, and starts as one picture does.
        if file.is_dir() or file.suffix.lower() in (".mjpeg", ".mjpg"):
            return True
    if header := peek(file):
        return header.animated
    if starts_as_heic(file):  # FFmpeg would play one tile of it
        return False
    if isinstance(file, bytes) or file.suffix.lower() in videos.SUFFIXES:
        return True
    return _ffmpeg_plays(file, signed_only=file.suffix.lower() in images.SUFFIXES)


def is_media(path: Path) -> bool:
    """Whether a file that is met in a folder is meant as a picture or a video, by its suffix or by its signature."""
    if path.suffix.lower() in images.SUFFIXES + videos.SUFFIXES:
        return True
    if path.suffix.lower() in _SIDECAR_SUFFIXES:
        return False
    header = peek(path)
    if header:
        return header.format in _IMAGE_FORMATS
    return starts_as_heic(path) or _ffmpeg_plays(path, signed_only=True)


def _ffmpeg_plays(path: Path, signed_only: bool) -> bool:
    """Whether FFmpeg opens it as a video. HEIF and AVIF pictures look like an MP4 with one frame, and do not count."""
    with suppress(InputError), containers.opened(path, signed_only) as stream:
        return stream.frames != 1
    return False


def require_no_url(path: PathLike) -> None:
    """Refuses a URL in place of a path. Call it before any message shows the path, since a URL may hold a password."""
    url = re.sub(r"^([^/]+):/+", r"\1://", str(path))  # a `Path` has only one of the two slashes
    if re.match(r"[^/\\\s]+:[^/\\]*@", str(path)) and not os.path.lexists(path):
        raise InputError(
            "This is no file, and looks like an address with a password. Start it with rtsp:// or http://."
        )
    if is_url(url) and not os.path.lexists(path):
        raise InputError(f"{without_secrets(url)}: this is an address. Download it, or follow it with jaxvrd watch.")


def open_media(media: Media, fps: float = videos.FOLDER_FPS) -> ImageSource | VideoSource:
    """Returns the media's source. `fps` is for frames without times. None is an image without pixels."""
    if isinstance(media, ImageSource | VideoSource):
        return media
    if isinstance(media, PathLike):
        require_no_url(media)
        if is_video(media):
            return VideoSource(media, fps)
        if (pages := read_header(media).pages) > 1:
            log.warning(f"{media}: only the first of its {pages:,} pages is read. Save each as a file of its own.")
        return ImageSource(media)
    if isinstance(media, bytes | bytearray | memoryview):
        return VideoSource(bytes(media), fps) if is_video(bytes(media)) else ImageSource(bytes(media))
    if media is None or isinstance(media, Image.Image):
        return ImageSource(media)
    if not hasattr(media, "__array__"):
        raise InputError(f"Give a path, a file's bytes, a PIL image or an array, not a {type(media).__name__}.")
    array = np.asarray(media)
    return VideoSource(array, fps) if array.ndim == 4 else ImageSource(as_image(array))


def open_video(video: Media | Iterable[Any], fps: float) -> VideoSource:
    """Returns the source of a video in any form, including a list or an iterator of frames."""
    is_iterable = isinstance(video, Iterable) and not isinstance(video, str | bytes | bytearray | memoryview)
    if is_iterable and not hasattr(video, "__array__"):
        return VideoSource(video, fps)  # type: ignore[arg-type]
    source = open_media(video, fps)  # type: ignore[arg-type]
    if not isinstance(source, VideoSource):
        raise InputError("This is not a video. Give a video file, a folder of frames, or RGB frames.")
    return source
