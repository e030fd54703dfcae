"""Box and tube arithmetic on NumPy or JAX arrays. Leading axes broadcast.

A box is [x1, y1, x2, y2] in pixels, ends included. Nothing here is a matrix product, so no accelerator lowers
its precision.
"""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

from jaxvrd.core.arrays import NONE, Array, capacity, pad_to

if TYPE_CHECKING:
    import jax

Boxes = TypeVar("Boxes", np.ndarray, "jax.Array", Array)  # a result has the array type of its arguments


def size(boxes: Boxes) -> Boxes:
    """[..., 2]: width and height."""
    return boxes[..., 2:] - boxes[..., :2] + 1


def centre(boxes: Boxes) -> Boxes:
    """[..., 2]: x and y."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def area(boxes: Boxes) -> Boxes:
    """[...], in pixels."""
    return (boxes[..., 2] - boxes[..., 0] + 1) * (boxes[..., 3] - boxes[..., 1] + 1)


def shared_area(a: Boxes, b: Boxes) -> Boxes:
    """[...]: the area of the intersection."""
    xp = a.__array_namespace__()
    width = xp.minimum(a[..., 2], b[..., 2]) - xp.maximum(a[..., 0], b[..., 0]) + 1
    height = xp.minimum(a[..., 3], b[..., 3]) - xp.maximum(a[..., 1], b[..., 1]) + 1
    return xp.maximum(width, 0) * xp.maximum(height, 0)


def iou(a: Boxes, b: Boxes) -> Boxes:
    """[...]: intersection over union."""
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared)


def viou(a: Boxes, b: Boxes) -> Boxes:
    """Volume IoU of tubes [..., frames, 4] over the same frames."""
    shared = shared_area(a, b).sum(-1)
    return shared / (area(a).sum(-1) + area(b).sum(-1) - shared)


def enclosing(a: Boxes, b: Boxes) -> Boxes:
    """[..., 4]: the smallest box around both."""
    xp = a.__array_namespace__()
    return xp.concatenate([xp.minimum(a[..., :2], b[..., :2]), xp.maximum(a[..., 2:], b[..., 2:])], axis=-1)


def from_xywh(boxes: np.ndarray) -> np.ndarray:
    """Converts boxes from left, top, width and height."""
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:] - 1], -1)


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    """Converts boxes to left, top, width and height."""
    return np.concatenate([boxes[..., :2], size(boxes)], -1)


def interpolate(wanted: np.ndarray, frames: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Boxes at the wanted frames: linear between the known ones, and the nearest one beyond them."""
    return np.stack([np.interp(wanted, frames, boxes[:, side]) for side in range(4)], -1)


def smoothed(boxes: np.ndarray, deviation: float) -> np.ndarray:
    """Smooths the boxes [F, 4] of consecutive frames with a Gaussian kernel. `deviation` is in frames."""
    radius = min(int(2 * deviation), len(boxes) - 1)
    if not radius:
        return boxes
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / deviation) ** 2)
    extended = np.pad(boxes, ((radius, radius), (0, 0)), "reflect", reflect_type="odd")  # keeps steady motion exact
    return np.stack([np.convolve(side, kernel / kernel.sum(), "valid") for side in extended.T], 1)


def nms(boxes: Array, scores: Array, threshold: float, keep: int, classes: Array | None = None) -> "jax.Array":
    """The indices [keep] that greedy non-maximum suppression keeps, best first, then NONE.

    Padding scores -inf. With `classes` [N], a box suppresses only its own class.
    """
    import chex
    import jax
    import jax.numpy as jnp

    chex.assert_shape(boxes, (len(scores), 4))
    boxes = jnp.asarray(boxes)
    groups = jnp.zeros(len(boxes)) if classes is None else jnp.asarray(classes)

    def choose(scores: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        best = jnp.argmax(scores)
        covered = (iou(boxes, boxes[best]) > threshold) & (groups == groups[best])
        remaining = jnp.where(covered | (jnp.arange(len(scores)) == best), -jnp.inf, scores)
        return remaining, jnp.where(scores[best] > -jnp.inf, best, NONE)

    return jax.lax.scan(choose, jnp.asarray(scores), length=keep)[1]


def suppress(boxes: np.ndarray, scores: np.ndarray, threshold: float, classes: np.ndarray) -> np.ndarray:
    """Runs `nms` on any number of NumPy boxes, and returns the rows that it keeps."""
    import jax

    rows = capacity(len(boxes), 128)
    boxes = pad_to(boxes.astype(np.float32), [rows])
    scores = pad_to(scores.astype(np.float32), [rows], -np.inf)
    classes = pad_to(classes.astype(np.int32), [rows])
    kept = np.asarray(jax.jit(nms, static_argnames="keep")(boxes, scores, threshold, rows, classes))
    return kept[kept != NONE]
