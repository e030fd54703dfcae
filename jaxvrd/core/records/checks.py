"""Checks of the arrays that users supply."""

from typing import Any

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import InputError, require

SCORE_TOLERANCE = 0.01  # how far past 1 low-precision arithmetic may round a probability
MAX_MAGNITUDE = 1e12  # a product of three such numbers still fits float32


def finite(values: Any, what: str) -> np.ndarray:
    """Converts to float64, and refuses what is not a finite number."""
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, in rows of one length ({error}).") from None
    require(np.isfinite(array).all(), f"there is a NaN, infinite or null value in {what}. Remove or correct it.")
    return array


def as_float32(values: Any, what: str) -> np.ndarray:
    """Converts to float32, and refuses numbers that could overflow on a device."""
    array = finite(values, what)
    require((np.abs(array) < MAX_MAGNITUDE).all(), f"{what} must be smaller than {MAX_MAGNITUDE:g}.")
    return array.astype(np.float32)


def as_rows(values: Any, width: int, what: str) -> np.ndarray:
    """Converts to finite numbers of the shape [N, width]."""
    array = finite(values, what)
    array = array.reshape(0, width) if array.size == 0 else array
    if array.shape[1:] != (width,):
        raise InputError(f"{what} must have shape [N, {width}], not {list(array.shape)}.")
    return array


def whole(values: Any, what: str, least: int = 0) -> np.ndarray:
    """Converts to int32, and refuses fractions and numbers below `least`."""
    array = finite(values, what)
    fits = (array >= least) & (array < 2**31) & (array % 1 == 0)
    require(fits.all(), f"{what} must be whole numbers from {least}, below 2**31.")
    return array.astype(np.int32)


def as_ids(values: Any, count: int) -> np.ndarray:
    """Converts to `count` ids. They must be distinct, except for NONE, which means unknown."""
    ids = whole(values, "ids", NONE)
    require(ids.shape == (count,), "each object needs one id; -1 is unknown.")
    known = ids[ids != NONE].tolist()
    require(len(set(known)) == len(known), "two objects at one time have the same id. Give each its own.")
    return ids


def known_ids(ids: np.ndarray | None, count: int) -> tuple[Any, ...]:
    """Converts ids to Python ints, with None for each unknown one."""
    if ids is None:
        return (None,) * count
    return tuple(None if value == NONE else value for value in ids.tolist())


def as_boxes(values: Any) -> np.ndarray:
    """Converts to boxes [N, 4], and refuses any without an area."""
    boxes = as_rows(values, 4, "the boxes")
    flipped = boxes[:, 2:] + 1 <= boxes[:, :2]
    if flipped.any():
        box = boxes[flipped.any(1)][0].tolist()
        raise InputError(f"the box {box} ends before it starts. Check the order of its numbers.")
    return boxes


def require_probabilities(scores: Any) -> None:
    """Refuses object scores above 1, since a relation's score is multiplied by them."""
    if (largest := np.max(scores, initial=0)) > 1 + SCORE_TOLERANCE:
        raise InputError(
            f"a score of {largest:g} is no probability. Give scores from 0 to 1: divide percentages by 100."
        )


def require_pixels(*groups: np.ndarray) -> None:
    """Refuses coordinates that all lie near 0..1. Detectors overshoot the frame a little, hence the margin."""
    largest = max((float(np.abs(group).max()) for group in groups if group.size), default=0)
    require(
        not 0 < largest <= 1.5, "the boxes look normalised to 0..1. Multiply them by the width and height in pixels."
    )
