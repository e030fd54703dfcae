"""Evidence from pixels in a video: a few crops a second, each of which serves its pair for a while."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxvrd.core.geometry import enclosing
from jaxvrd.core.records import Detections
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.videos import Frame, thumbnail_of
from jaxvrd.inference.config import DetectConfig
from jaxvrd.relations.image.crops import describe_pairs
from jaxvrd.tracking.tracker import TrackLog
from jaxvrd.vision.protocols import RegionEncoder
from jaxvrd.vision.siglip.model import DIMENSION
from jaxvrd.vision.siglip.weights import region

_FRAME_STEP = 0.5  # seconds between the kept frames
_WAIT, _LONGEST_LEAD = 6.0, 30.0  # seconds for which a frame is kept for the tracker, and for the detector
_VALID = 4.0  # seconds for which a crop counts
_SAVED_UP = 3  # crops
_UNCHANGED = 5.0  # grey levels: the mean difference between thumbnails of a pair that looks the same


class _Crop(NamedTuple):
    second: float  # the last at which the pair was seen to look like it
    thumbnail: np.ndarray
    vector: np.ndarray


class VideoCrops:
    """The `Look` of a video. `second` is the time that is being predicted.

    `lead` is the seconds by which frames are read ahead of their detections.
    """

    def __init__(self, encoder: RegionEncoder, log: TrackLog, config: DetectConfig, lead: float) -> None:
        self._encoder, self._log = encoder, log
        self._rate, self._unchanged = config.video_crops, _UNCHANGED if config.still else 0
        kept = round((_WAIT + min(lead, _LONGEST_LEAD)) / _FRAME_STEP)
        self._frames: deque[tuple[int, float, np.ndarray]] = deque(maxlen=kept)
        self._crops: dict[tuple[int, ...], _Crop] = {}  # by the pair's ids
        self._credit, self._paid_until, self.second = float(_SAVED_UP), 0.0, 0.0

    def keeping(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Passes on the frames of one shot."""
        self._frames.clear()
        self._crops.clear()
        for frame in frames:
            if not self._frames or frame.second - self._frames[-1][1] >= _FRAME_STEP:
                self._frames.append((frame.index, frame.second, frame.image().copy()))  # a camera may reuse its array
            yield frame

    def __call__(self, objects: Detections, pairs: np.ndarray, promise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The budget goes to the pairs that promise most and were seen longest ago."""
        assert objects.ids is not None
        self._credit = min(self._credit + self._rate * (self.second - self._paid_until), max(_SAVED_UP, self._rate))
        self._paid_until = self.second
        self._crops = {key: own for key, own in self._crops.items() if self.second - own.second < _VALID}
        keys = [tuple(own) for own in objects.ids[pairs].tolist()]
        need = promise * [self.second - self._crops[key].second if key in self._crops else _VALID for key in keys]
        index, second, image = min(self._frames, key=lambda frame: abs(frame[1] - self.second))
        if abs(second - self.second) < 2 * _FRAME_STEP:  # else the tracker answered so late that the frame is gone
            self._renew([keys[row] for row in np.argsort(-need)[: np.count_nonzero(need)]], index, image)
        rows = np.array([row for row, key in enumerate(keys) if key in self._crops], int)
        return rows, np.reshape([self._crops[keys[row]].vector for row in rows], (-1, DIMENSION))

    def _renew(self, keys: list[tuple[int, ...]], frame: int, image: np.ndarray) -> None:
        """Looks at these pairs in turn, while the credit lasts. One that looks as it did keeps its vector for free."""
        due: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = {}
        for key in keys:
            if len(due) == int(self._credit):
                break
            boxes = np.array([self._log.track(own, frame, frame + 1).at(np.array(frame)) for own in key])
            thumbnail = thumbnail_of(region(image, enclosing(*boxes))).astype(np.int16)
            before = self._crops.get(key)
            if before and np.abs(thumbnail - before.thumbnail).mean() < self._unchanged:
                self._crops[key] = before._replace(second=self.second)
            else:
                due[key] = boxes, thumbnail
        vectors = describe_pairs(self._encoder, ImageSource(image), np.array([boxes for boxes, _ in due.values()]))
        self._crops |= {key: _Crop(self.second, due[key][1], vector) for key, vector in zip(due, vectors, strict=True)}
        self._credit -= len(due)
