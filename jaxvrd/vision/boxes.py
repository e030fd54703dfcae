"""Anchors, box coding and overlaps."""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxvrd.core import geometry
from jaxvrd.core.arrays import Array

_LARGEST_LOG_SCALE = math.log(1000 / 16)  # keeps `decode` from overflowing
_LAST_PIXEL = np.array([0, 0, 1, 1], np.float32)  # a continuous box ends one pixel after an inclusive one


class PaddedDetections(NamedTuple):
    """What a network finds in a batch. Padding has score 0."""

    boxes: Array  # [B, N, 4], in the canvas's pixels
    classes: Array  # [B, N]
    scores: Array  # [B, N]


def to_continuous(boxes: Array) -> Array:
    return boxes + _LAST_PIXEL


def to_inclusive(boxes: Array) -> Array:
    return boxes - _LAST_PIXEL


def overlap(a: Array, b: Array) -> Array:
    """The IoU of continuous boxes. It is 0 between empty ones."""
    return jnp.nan_to_num(geometry.iou(to_inclusive(a), to_inclusive(b)))


def same_class_iou(a: np.ndarray, classes_a: ArrayLike, b: np.ndarray, classes_b: ArrayLike) -> np.ndarray:
    """[A, B]: the IoU of each pair of inclusive boxes, or 0 if their classes differ."""
    return geometry.iou(a[:, None], b) * (np.asarray(classes_a)[:, None] == np.asarray(classes_b))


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
    """Codes boxes as deltas from references: ((x - x') / w', (y - y') / h', log(w / w'), log(h / h'))."""
    shift = (geometry.centre(boxes) - geometry.centre(references)) / _sides(references)
    return jnp.concatenate([shift, jnp.log(_sides(boxes) / _sides(references))], -1)


@jax.jit
def decode(deltas: Array, references: Array) -> Array:
    """The inverse of `encode`."""
    middle = geometry.centre(references) + deltas[..., :2] * _sides(references)
    half = _sides(references) * jnp.exp(jnp.minimum(deltas[..., 2:], _LARGEST_LOG_SCALE)) / 2
    return jnp.concatenate([middle - half, middle + half], -1)


def clip(boxes: Array, size: Array) -> Array:
    """Cuts boxes to an image of size (height, width)."""
    return jnp.clip(boxes, 0, jnp.tile(size[::-1], 2))
