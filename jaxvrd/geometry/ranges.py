"""Frame ranges on the host."""

import numpy as np


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges [start, start + length), joined end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def interpolate(wanted: np.ndarray, frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Boxes at the wanted frames: linear between the known ones, and the nearest one beyond them."""
    return np.stack([np.interp(wanted, frames, boxes[:, side]) for side in range(4)], -1)
