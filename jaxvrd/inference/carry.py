"""Follows boxes through the frames that the detector skips."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import iou
from jaxvrd.core.records import FrameDetections
from jaxvrd.formats.videos import Frame
from jaxvrd.tracking.kcf import carry_boxes

_FRAMES_KEPT = 5400  # as many as VidOR's longest video has; boxes in older frames are interpolated
_LONGEST_GAP = 64  # frames
_STILL_IOU = 0.85  # an object that overlaps its last box by more is interpolated, which is as exact and faster


class BoxCarrier:
    """Keeps small grey copies of one shot's frames until the tracker has answered, then follows what moved with KCF."""

    def __init__(self) -> None:
        self._frames: deque[tuple[int, np.ndarray]] = deque(maxlen=_FRAMES_KEPT)
        self._scale = 1.0
        self._boxes: dict[int, np.ndarray] = {}  # by id, in the last tracked frame
        self._index = NONE

    def keeping(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            grey, self._scale = frame.grey()
            self._frames.append((frame.index, grey))
            yield frame

    def between(self, frame: FrameDetections) -> dict[int, np.ndarray]:
        """The moving objects' boxes [skipped frames, 4], by id, between the last tracked frame and this one."""
        objects = frame.detections
        before = self._boxes
        start = self._index
        ids = [] if objects.ids is None else objects.ids.tolist()
        self._boxes = dict(zip(ids, objects.boxes, strict=False))
        self._index = frame.index
        while self._frames and self._frames[0][0] < start:
            self._frames.popleft()
        continued = [identity for identity in ids if identity != NONE and identity in before]
        moved = [identity for identity in continued if iou(before[identity], self._boxes[identity]) < _STILL_IOU]
        if not moved or not 1 < frame.index - start < _LONGEST_GAP or self._frames[0][0] != start:
            return {}
        greys = np.stack([grey for index, grey in self._frames if index <= frame.index])
        first = self._scale * np.array([before[identity] for identity in moved])
        last = self._scale * np.array([self._boxes[identity] for identity in moved])
        return dict(zip(moved, carry_boxes(greys, first, last)[1:-1].swapaxes(0, 1) / self._scale, strict=True))
