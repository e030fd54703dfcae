"""Writes a video with its relations drawn, and a plain copy on which the report draws."""

import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from jaxvrd.core.console import tracked
from jaxvrd.core.threads import map_ahead
from jaxvrd.formats.copies import copy_if_playable
from jaxvrd.formats.videos import Frame, VideoSource, writing_video
from jaxvrd.report.overlays import Painter

_PLAIN_SIDE = 1280  # the plain copy's longer side, at most
_PAINTED_AHEAD = 4  # frames


def write_videos(source: VideoSource, painter: Painter, drawn: Path, plain: Path) -> None:
    """Decodes the source once for both files. Frames keep their times. The drawn file is finished last."""

    def paint(frame: Frame) -> tuple[np.ndarray, np.ndarray, float]:
        image = frame.image()
        return painter.paint(image, frame.index), image, frame.second

    frames = tracked(source.frames(), f"{source.name}: drawing", source.header.frames or None)
    fps = source.header.fps
    is_copied = copy_if_playable(source, plain, _PLAIN_SIDE)
    with ExitStack() as stack:
        write_drawn = stack.enter_context(writing_video(drawn, fps))
        write_plain = None if is_copied else stack.enter_context(writing_video(plain, fps))
        for painted, image, second in map_ahead(paint, frames, _PAINTED_AHEAD):
            write_drawn(painted, second)
            if write_plain:
                write_plain(_shrunk(image), second)


def _shrunk(image: np.ndarray) -> np.ndarray:
    """Shrinks an image by an integer factor, which is several times faster than by any other."""
    factor = math.ceil(max(image.shape[:2]) / _PLAIN_SIDE)
    return image if factor == 1 else np.asarray(Image.fromarray(image).reduce(factor))
