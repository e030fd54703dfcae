"""Anchors, box coding and non-maximum suppression."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd import geometry
from jaxvrd.geometry import Array

NONE = -1
_LARGEST_LOG_SCALE = math.log(1000 / 16)
_ENDS = np.array([0, 0, 1, 1], np.float32)


def to_continuous(boxes: Array) -> Array:
    return boxes + _ENDS


def to_inclusive(boxes: Array) -> Array:
    return boxes - _ENDS


def overlap(a: Array, b: Array) -> Array:
    """IoU, and 0 between empty boxes."""
    return jnp.nan_to_num(geometry.iou(to_inclusive(a), to_inclusive(b)))


@partial(jax.jit, static_argnums=(0, 1, 2, 3, 4))
def anchors(
    height: int, width: int, stride: int, sizes: tuple[float, ...], ratios: tuple[float, ...] = (0.5, 1, 2)
) -> Array:
    """[height * width * sizes * ratios, 4], centred on a feature map's cells. A ratio is height over width."""
    halves = jnp.array([(side / ratio**0.5, side * ratio**0.5) for side in sizes for ratio in ratios]) / 2
    centres = (jnp.stack(jnp.meshgrid(jnp.arange(width), jnp.arange(height)), -1)[:, :, None] + 0.5) * stride
    return jnp.concatenate([centres - halves, centres + halves], -1).reshape(-1, 4)


def _sides(boxes: Array) -> Array:
    return jnp.maximum(boxes[..., 2:] - boxes[..., :2], 1e-3)


@jax.jit
def encode(boxes: Array, references: Array) -> Array:
    """((x - x') / w', (y - y') / h', log(w / w'), log(h / h'))."""
    shift = (geometry.centre(boxes) - geometry.centre(references)) / _sides(references)
    return jnp.concatenate([shift, jnp.log(_sides(boxes) / _sides(references))], -1)


@jax.jit
def decode(deltas: Array, references: Array) -> Array:
    middle = geometry.centre(references) + deltas[..., :2] * _sides(references)
    half = _sides(references) * jnp.exp(jnp.minimum(deltas[..., 2:], _LARGEST_LOG_SCALE)) / 2
    return jnp.concatenate([middle - half, middle + half], -1)


def clip(boxes: Array, size: Array) -> Array:
    """Cuts boxes to a picture of size (height, width)."""
    return jnp.clip(boxes, 0, jnp.tile(size[::-1], 2))


@partial(jax.jit, static_argnames="keep")
def nms(boxes: Array, scores: Array, threshold: float, keep: int, classes: Array | None = None) -> Array:
    """The indices [keep] that greedy suppression keeps, best first, then NONE. Padding scores -inf.

    With `classes`, a box suppresses only its own class.
    """

    def choose(scores: Array, _: None) -> tuple[Array, Array]:
        best = jnp.argmax(scores)
        covered = (overlap(boxes, boxes[best]) > threshold) & (True if classes is None else classes == classes[best])
        remaining = jnp.where(covered | (jnp.arange(len(scores)) == best), -jnp.inf, scores)
        return remaining, jnp.where(scores[best] > -jnp.inf, best, NONE)

    return jax.lax.scan(choose, scores, length=keep)[1]
