"""One pass over a video: the objects in some of its frames, and the time of every frame."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from jaxvrd.core.arrays import batched
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, FrameDetections
from jaxvrd.formats.videos import Frame, VideoSource
from jaxvrd.vision.network import batch_size


class FrameReader:
    """Reads a video once, by one of its two methods. `clock` is complete after that."""

    def __init__(self, source: VideoSource) -> None:
        self._source = source
        self._times: list[float] = []

    def detected(
        self, detect: Callable[[Sequence[np.ndarray]], list[Detections]], rate: float
    ) -> Iterator[FrameDetections]:
        """Detects in the first frame of every 1 / rate seconds, and in the last, so that tracks can reach the end."""
        for frames in batched(self._sampled(rate), batch_size()):
            for frame, objects in zip(frames, detect([frame.image() for frame in frames]), strict=True):
                yield FrameDetections(frame.index, frame.second, objects)

    def given(self, detections: Mapping[int, Detections], last: int) -> list[FrameDetections]:
        """The caller's detections with their times. The video must reach the frame `last`."""
        frames = [
            FrameDetections(*frame[:2], detections[frame.index])
            for frame in self._frames()
            if frame.index in detections
        ]
        require(
            last < len(self._times),
            f"{self._source.path}: has {len(self._times)} frames, but its objects reach frame {last}. Count from 0.",
        )
        return frames

    @property
    def clock(self) -> np.ndarray:
        """[frames + 1]: the second at which each frame starts, and the last one ends."""
        step = self._times[-1] - self._times[-2] if len(self._times) > 1 else 1 / self._source.header.fps
        return np.array([*self._times, self._times[-1] + step])

    def _frames(self) -> Iterator[Frame]:
        title = f"{self._source.path.name}: finding objects"
        for frame in tracked(self._source.frames(), title, self._source.header.frames or None):
            self._times.append(frame.second)
            yield frame

    def _sampled(self, rate: float) -> Iterator[Frame]:
        tick, skipped = -1, None
        for frame in self._frames():
            skipped = frame
            if (now := math.floor(frame.second * rate + 1e-6)) > tick:
                tick, skipped = now, None
                yield frame
        if skipped:
            yield skipped
