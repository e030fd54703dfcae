"""Checks of the arrays that users supply."""

from typing import Any

import numpy as np

from jaxvrd.errors import require


def as_rows(values: Any, width: int, what: str) -> np.ndarray:
    """Finite numbers [N, width]."""
    array = np.asarray(values, np.float64)
    array = array.reshape(0, width) if array.size == 0 else array
    require(
        array.ndim == 2 and array.shape[1] == width, f"{what} must have shape [N, {width}], not {list(array.shape)}."
    )
    return finite(array, what)


def finite(values: Any, what: str) -> np.ndarray:
    array = np.asarray(values, np.float64)
    require(np.isfinite(array).all(), f"there is a NaN, infinite or null value in {what}. Remove or correct it.")
    return array


def whole(values: Any, what: str) -> np.ndarray:
    array = finite(values, what)
    require(((array >= 0) & (array < 2**31) & (array % 1 == 0)).all(), f"{what} must be whole numbers from 0.")
    return array.astype(np.int32)


def as_boxes(values: Any) -> np.ndarray:
    boxes = as_rows(values, 4, "the boxes")
    flipped = boxes[(boxes[:, 2:] + 1 <= boxes[:, :2]).any(1)]
    require(
        not len(flipped),
        f"the box {flipped[:1].ravel().tolist()} ends before it starts. Check the order of its numbers.",
    )
    return boxes


def require_pixels(*groups: np.ndarray) -> None:
    """Refuses coordinates that all lie near 0..1. Detectors overshoot the frame a little, hence the margin."""
    largest = max((float(np.abs(group).max()) for group in groups if group.size), default=0)
    require(
        not 0 < largest <= 1.5, "the boxes look normalised to 0..1. Multiply them by the width and height in pixels."
    )
