"""Box and tube arithmetic on NumPy or JAX arrays.

A box is [x1, y1, x2, y2] in pixels, ends included. Nothing here is a matrix product, so no
accelerator lowers its precision.
"""

from jaxvrd.geometry.boxes import (
    Array,
    area,
    centre,
    enclosing,
    from_xywh,
    iou,
    shared_area,
    size,
    to_xywh,
    viou,
)
from jaxvrd.geometry.ranges import interpolate, ranges

__all__ = [
    "Array",
    "area",
    "centre",
    "enclosing",
    "from_xywh",
    "interpolate",
    "iou",
    "ranges",
    "shared_area",
    "size",
    "to_xywh",
    "viou",
]
