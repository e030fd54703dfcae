"""Evidence from pixels in a video: a few crops a second, each of which serves its pair for a while."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxvrd.core.records import Detections
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.videos import Frame
from jaxvrd.inference.config import DetectConfig
from jaxvrd.relations.image.crops import describe_pairs
from jaxvrd.tracking.stillness import ChangeFinder
from jaxvrd.tracking.tracker import TrackLog
from jaxvrd.vision.protocols import RegionEncoder
from jaxvrd.vision.siglip.model import DIMENSION

_FRAME_STEP = 0.5  # seconds between the kept frames
_WAIT, _LONGEST_LEAD = 6.0, 30.0  # seconds for which a frame waits for the tracker, and for the detector
_VALID = 4.0  # seconds for which a crop counts
_SAVED_UP = 3  # crops


class _Kept(NamedTuple):
    frame: int
    second: float
    image: np.ndarray
    changed: float  # the second since which nothing has moved


class _Crop(NamedTuple):
    second: float  # the last at which it showed the pair as it was
    changed: float  # that of its frame
    vector: np.ndarray


class VideoCrops:
    """The `Look` of a video. `second` is the time that is being predicted.

    `lead` is the seconds by which frames are read ahead of their detections.
    """

    def __init__(self, encoder: RegionEncoder, log: TrackLog, config: DetectConfig, lead: float) -> None:
        self._encoder, self._log = encoder, log
        self._rate, self._still = config.video_crops, config.still
        self._frames: deque[_Kept] = deque(maxlen=round((_WAIT + min(lead, _LONGEST_LEAD)) / _FRAME_STEP))
        self._crops: dict[tuple[int, ...], _Crop] = {}  # by the pair's ids
        self._credit, self._paid_until, self.second = float(_SAVED_UP), 0.0, 0.0

    def keeping(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Passes on the frames of one shot."""
        self._frames.clear()
        self._crops.clear()
        has_changed = ChangeFinder(max(self._still, _VALID) if self._still else 0)
        for frame in frames:
            if not self._frames or frame.second - self._frames[-1].second >= _FRAME_STEP:
                changed = frame.second if has_changed(frame.grey()[0], frame.second) else self._frames[-1].changed
                image = frame.image().copy()  # a camera may reuse its array
                self._frames.append(_Kept(frame.index, frame.second, image, changed))
            yield frame

    def __call__(self, objects: Detections, pairs: np.ndarray, promise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The budget goes to the pairs that promise most and were seen longest ago. A still picture needs none."""
        assert objects.ids is not None
        self._credit = min(self._credit + self._rate * (self.second - self._paid_until), max(_SAVED_UP, self._rate))
        self._paid_until = self.second
        index, second, image, changed = min(self._frames, key=lambda kept: abs(kept.second - self.second))
        at_hand = abs(second - self.second) < 2 * _FRAME_STEP  # else the tracker answered so late that it is gone
        self._crops = {
            key: own._replace(second=self.second) if at_hand and own.changed == changed else own
            for key, own in self._crops.items()
            if self.second - own.second < _VALID
        }
        keys = [tuple(own) for own in objects.ids[pairs].tolist()]
        if at_hand:
            need = promise * [self.second - self._crops[key].second if key in self._crops else _VALID for key in keys]
            due = [keys[row] for row in np.argsort(-need)[: min(int(self._credit), np.count_nonzero(need))]]
            boxes = [[self._log.track(own, index, index + 1).at(np.array(index)) for own in key] for key in due]
            vectors = describe_pairs(self._encoder, ImageSource(image), np.array(boxes))
            self._crops |= {key: _Crop(self.second, changed, vector) for key, vector in zip(due, vectors, strict=True)}
            self._credit -= len(due)
        rows = np.array([row for row, key in enumerate(keys) if key in self._crops], int)
        return rows, np.reshape([self._crops[keys[row]].vector for row in rows], (-1, DIMENSION))
