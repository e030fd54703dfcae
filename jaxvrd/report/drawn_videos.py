"""Writes a video with its relations drawn, and a plain copy on which the report draws."""

from pathlib import Path

import numpy as np

from jaxvrd.core.console import tracked
from jaxvrd.core.threads import map_ahead
from jaxvrd.formats.images import resize
from jaxvrd.formats.videos import Frame, VideoSource, writing_video
from jaxvrd.report.overlays import Painter

_PLAIN_SIDE = 960  # the plain copy's longer side, at most
_PAINTED_AHEAD = 4  # frames


def write_videos(source: VideoSource, painter: Painter, drawn: Path, plain: Path) -> None:
    """Decodes the source once for both files. Frames keep their times. The drawn file is finished last."""

    def paint(frame: Frame) -> tuple[np.ndarray, np.ndarray, float]:
        image = frame.image()
        return painter.paint(image, frame.index), _shrunk(image), frame.second

    frames = tracked(source.frames(), f"{source.name}: drawing", source.header.frames or None)
    fps = source.header.fps
    with writing_video(drawn, fps) as write_drawn, writing_video(plain, fps) as write_plain:
        for painted, shrunk, second in map_ahead(paint, frames, _PAINTED_AHEAD):
            write_drawn(painted, second)
            write_plain(shrunk, second)


def _shrunk(image: np.ndarray) -> np.ndarray:
    scale = _PLAIN_SIDE / max(image.shape[:2])
    if scale >= 1:
        return image
    # The sides are even, because H.264 would pad an odd side and so shift the boxes.
    height, width = (2 * max(round(scale * side / 2), 1) for side in image.shape[:2])
    return resize(image, height, width)
