"""Tells when nothing in a video has moved, so that a network need not look again."""

import numpy as np

_CELLS = 80  # along the longer side; a shift within one cell is no movement
_CONTRAST = 24  # grey levels by which a cell must change; noise and flicker stay below it


class ChangeFinder:
    """Compares each frame with the last one that it reported, so that slow movement adds up.

    A cell has changed if it is brighter or darker than all cells around it in the other frame. One such cell is
    enough, so a small ball counts, and a person who only sways does not.

    Args:
        longest: the seconds after which a frame is reported anyway.
    """

    def __init__(self, longest: float) -> None:
        self._longest = longest
        self._second = -np.inf  # of the last reported frame
        self._reference = np.zeros((3, 0, 0))  # its cells

    def __call__(self, grey: np.ndarray, second: float) -> bool:
        """Whether this frame [H, W] shows something new."""
        frame = _cells(grey)
        overdue = second - self._second > self._longest - 1e-6
        changed = overdue or _exceeds(frame, self._reference) or _exceeds(self._reference, frame)
        if changed:
            self._second = second
            self._reference = frame
        return changed


def _cells(grey: np.ndarray) -> np.ndarray:
    """[3, h, w]: each cell's mean, and the least and the greatest mean around it."""
    side = min(max(max(grey.shape) // _CELLS, 1), *grey.shape)
    down, across = (length // side for length in grey.shape)
    means = grey[: down * side, : across * side].reshape(down, side, across, side).mean(1).mean(2)
    padded = np.pad(means, 1, "edge")
    around = np.stack([padded[row : row + down, column : column + across] for row, column in np.ndindex(3, 3)])
    return np.stack([means, around.min(0), around.max(0)])


def _exceeds(frame: np.ndarray, other: np.ndarray) -> bool:
    """Whether a cell of `frame` is clearly brighter or darker than all cells around it in `other`."""
    _, least, greatest = other
    return bool(np.maximum(frame[0] - greatest, least - frame[0]).max() > _CONTRAST)
