"""The recent frames of a stream, which alerts are shown with."""

import math
from collections import deque
from collections.abc import Iterator
from functools import cached_property

from jaxvrd.formats.videos import Frame

_INTERVAL = 0.45  # seconds
_KEPT = 12  # enough to cover the delay of an alert


class Snapshots:
    """Keeps about two frames a second of the current shot. `lead` is the seconds by which frames are read ahead."""

    def __init__(self, lead: float) -> None:
        self._frames: deque[Frame] = deque(maxlen=_KEPT + math.ceil(lead / _INTERVAL))

    def keeping(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Passes on the frames of one shot, and keeps some."""
        self._frames.clear()
        for frame in frames:
            if not self._frames or frame.second - self._frames[-1].second > _INTERVAL:
                self._frames.append(frame)
            yield frame

    def showing(self, begin: float, end: float) -> Frame:
        """The frame nearest to the middle of these seconds. One from after `end` is taken only if there is no other."""
        return min(self._frames, key=lambda frame: (frame.second >= end, abs(frame.second - (begin + end) / 2)))

    @cached_property
    def size(self) -> tuple[int, int]:
        """The width and height, once a frame has been read."""
        height, width, _ = self._frames[0].image().shape
        return width, height
