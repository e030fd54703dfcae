"""Checks a file's boxes against the size of the picture that they are given for."""

import numpy as np
from numpy.typing import ArrayLike

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import centre, size

# Multiples of the picture's width and height. Detectors' and trackers' boxes pass its edge a little.
_NEAR_EDGE, _FAR_OUTSIDE = 1.05, 1.15
_NEARLY_ALL = 0.99
_MAX_OUTSIDE = 0.25  # the share of boxes that may lie wholly outside, as those of objects that have just left do


def may_be_corners(boxes: np.ndarray) -> bool:
    """Whether all of a file's boxes [N, 4], which were read as x, y, w, h, would also be valid as x1, y1, x2, y2."""
    valid = (size(boxes) >= boxes[:, :2]).all(1)
    return bool(valid.sum() >= _NEARLY_ALL * len(boxes))


def refuse_corners(boxes: np.ndarray, picture: ArrayLike, advice: str) -> None:
    """Refuses boxes [N, 4] that reach far outside the picture, and fit it if their sizes are taken as corners.

    `picture` is a width and a height: [2], or [N, 2].
    """
    picture = np.asarray(picture)
    outside = int((boxes[:, 2:] > _FAR_OUTSIDE * picture).any(1).sum())
    fit_as_corners = (size(boxes) <= _NEAR_EDGE * picture).all()
    require(
        not (outside and fit_as_corners),
        f"{outside:,} of {len(boxes):,} boxes reach far outside the picture, and all fit if they have corners "
        f"(x2, y2) where sizes (w, h) belong. {advice} If they do have sizes, clip them to the picture.",
    )


def require_inside(boxes: np.ndarray, picture: tuple[int, int], place: str) -> None:
    """Refuses boxes [N, 4] that were made for a larger picture. A few that lie outside are only counted."""
    pixels = f"{picture[0]} x {picture[1]} pixels"
    outside = int((boxes[:, :2] >= picture).any(1).sum())
    require(
        outside <= max(_MAX_OUTSIDE * len(boxes), 1),
        f"{place}: {outside:,} of {len(boxes):,} boxes lie outside the picture's {pixels}. "
        "Scale them to it, or give the file that they were made for.",
    )
    mostly_outside = int((centre(boxes) >= picture).any(1).sum())
    if mostly_outside:
        log.warning(f"{place}: {mostly_outside:,} of {len(boxes):,} boxes lie mostly outside the picture's {pixels}.")
