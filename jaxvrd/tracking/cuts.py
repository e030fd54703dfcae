"""Finds the cuts between a video's shots."""

from collections import deque

import numpy as np

_LEAST_CHANGE = 0.1  # the mean change of a thumbnail's values, as a share of their range; motion seldom passes 0.03
_SUDDENNESS = 3.0  # times the largest recent change
_RECENT = 3  # frames


class CutFinder:
    """A cut changes the whole image, and far more than the frames just before it did."""

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._changes: deque[float] = deque(maxlen=_RECENT)

    def __call__(self, thumbnail: np.ndarray) -> bool:
        """Whether the next frame, given as a small RGB array, starts a new shot."""
        previous, self._previous = self._previous, thumbnail
        if previous is None:
            return False
        change = float(np.abs(thumbnail.astype(np.int16) - previous).mean()) / 255
        usual = max(self._changes, default=change)
        self._changes.append(change)
        return change > max(_LEAST_CHANGE, _SUDDENNESS * usual)
