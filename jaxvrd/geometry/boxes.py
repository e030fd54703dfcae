"""Sizes and overlaps of boxes [..., 4]. Leading axes broadcast."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array on the host, or a JAX array or tracer


def size(boxes: Array) -> Array:
    return boxes[..., 2:] - boxes[..., :2] + 1


def centre(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def area(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0] + 1) * (boxes[..., 3] - boxes[..., 1] + 1)


def shared_area(a: Array, b: Array) -> Array:
    xp = a.__array_namespace__()
    width = xp.minimum(a[..., 2], b[..., 2]) - xp.maximum(a[..., 0], b[..., 0]) + 1
    height = xp.minimum(a[..., 3], b[..., 3]) - xp.maximum(a[..., 1], b[..., 1]) + 1
    return xp.maximum(width, 0) * xp.maximum(height, 0)


def iou(a: Array, b: Array) -> Array:
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared)


def viou(a: Array, b: Array) -> Array:
    """Volume IoU of tubes [..., frames, 4] over the same frames."""
    shared = shared_area(a, b).sum(-1)
    return shared / (area(a).sum(-1) + area(b).sum(-1) - shared)


def enclosing(a: Array, b: Array) -> Array:
    xp = a.__array_namespace__()
    return xp.concatenate([xp.minimum(a[..., :2], b[..., :2]), xp.maximum(a[..., 2:], b[..., 2:])], axis=-1)


def from_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:] - 1], -1)


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], size(boxes)], -1)
