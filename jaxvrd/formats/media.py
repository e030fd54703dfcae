"""Every form in which a caller may hand over an image or a video."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import jax
import numpy as np
from PIL import Image

from jaxvrd.core.errors import InputError
from jaxvrd.formats import videos
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.images import ImageSource, as_image, peek, require_image
from jaxvrd.formats.videos import VideoSource

Media: TypeAlias = PathLike | bytes | Image.Image | np.ndarray | jax.Array | ImageSource | VideoSource | None


def is_video(path: PathLike) -> bool:
    """Whether a path names a video file or a folder of frames."""
    return Path(path).is_dir() or Path(path).suffix.lower() in videos.SUFFIXES


def open_media(media: Media, fps: float = videos.FOLDER_FPS) -> ImageSource | VideoSource:
    """The source that reads it. `fps` is for frames that carry no times. None is an image without pixels."""
    if isinstance(media, ImageSource | VideoSource):
        return media
    if isinstance(media, PathLike):
        if is_video(media):
            return VideoSource(media, fps)
        require_image(media)
        return ImageSource(media)
    if isinstance(media, bytes | bytearray | memoryview):
        return ImageSource(bytes(media)) if peek(bytes(media)) else VideoSource(bytes(media), fps)
    if media is None or isinstance(media, Image.Image):
        return ImageSource(media)
    if not hasattr(media, "__array__"):
        raise InputError(f"Give a path, a file's bytes, a PIL image or an array, not a {type(media).__name__}.")
    array = np.asarray(media)
    return VideoSource(array, fps) if array.ndim == 4 else ImageSource(as_image(array))


def open_video(video: Media | Iterable[Any], fps: float) -> VideoSource:
    """The source of a video in any form, a list or an iterator of frames among them."""
    frames = isinstance(video, Iterable) and not isinstance(video, str | bytes | bytearray | memoryview)
    source = VideoSource(video, fps) if frames and not hasattr(video, "__array__") else open_media(video, fps)  # type: ignore[arg-type]
    if not isinstance(source, VideoSource):
        raise InputError("This is not a video. Give a video file, a folder of frames, or RGB frames.")
    return source
