"""Evidence from pixels in a video: a few crops a second, each of which serves its pair for a while."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from jaxvrd.core.records import Detections
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.videos import Frame
from jaxvrd.relations.image.crops import describe_pairs
from jaxvrd.tracking.tracker import TrackLog
from jaxvrd.vision.protocols import RegionEncoder
from jaxvrd.vision.siglip.model import DIMENSION

_FRAME_STEP, _FRAMES_KEPT = 0.5, 12  # seconds between the kept frames, and their number
_VALID = 4.0  # seconds for which a crop counts
_SAVED_UP = 3  # crops


class VideoCrops:
    """The `Look` of a video. `second` is the time that is being predicted, and `rate` the crops for each second."""

    def __init__(self, encoder: RegionEncoder, log: TrackLog, rate: float) -> None:
        self._encoder, self._log, self._rate = encoder, log, rate
        self._frames: deque[tuple[int, float, np.ndarray]] = deque(maxlen=_FRAMES_KEPT)
        self._vectors: dict[tuple[int, ...], tuple[float, np.ndarray]] = {}  # by the pair's ids, with their time
        self._credit, self._paid_until, self.second = float(_SAVED_UP), 0.0, 0.0

    def keeping(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Passes on the frames of one shot."""
        self._frames.clear()
        self._vectors.clear()
        for frame in frames:
            if not self._frames or frame.second - self._frames[-1][1] >= _FRAME_STEP:
                self._frames.append((frame.index, frame.second, frame.image().copy()))  # a camera may reuse its array
            yield frame

    def __call__(self, objects: Detections, pairs: np.ndarray, promise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The budget goes to the pairs that promise most and were seen longest ago."""
        assert objects.ids is not None
        self._credit = min(self._credit + self._rate * (self.second - self._paid_until), max(_SAVED_UP, self._rate))
        self._paid_until = self.second
        self._vectors = {key: own for key, own in self._vectors.items() if self.second - own[0] < _VALID}
        keys = [tuple(own) for own in objects.ids[pairs].tolist()]
        ages = np.array([self.second - self._vectors[key][0] if key in self._vectors else _VALID for key in keys])
        index, second, image = min(self._frames, key=lambda frame: abs(frame[1] - self.second))
        if abs(second - self.second) < 2 * _FRAME_STEP:  # else the tracker answered so late that the frame is gone
            need = promise * ages
            due = [keys[row] for row in np.argsort(-need)[: min(int(self._credit), np.count_nonzero(need))]]
            boxes = [[self._log.track(own, index, index + 1).at(np.array(index)) for own in key] for key in due]
            vectors = describe_pairs(self._encoder, ImageSource(image), np.array(boxes))
            self._vectors |= {key: (self.second, vector) for key, vector in zip(due, vectors, strict=True)}
            self._credit -= len(due)
        rows = np.array([row for row, key in enumerate(keys) if key in self._vectors], int)
        return rows, np.reshape([self._vectors[keys[row]][1] for row in rows], (-1, DIMENSION))
