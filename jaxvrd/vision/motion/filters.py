"""Filters on planes [..., H, W]. Points and flows are [2, ...], x before y, in pixels."""

import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array

Shape = tuple[int, ...]


def grey(image: Array) -> Array:
    """[H, W], from 0 to 255: the luma of an RGB image."""
    return (image * np.array([0.299, 0.587, 0.114], np.float32)).sum(-1)


def resample(planes: Array, shape: Shape, deviation: float) -> Array:
    """Blurs planes with a Gaussian of this many of their pixels, and resizes them to `shape`."""
    height, width = planes.shape[-2:]
    rows = jnp.matmul(_gaussian_weights(shape[0], height, deviation), planes, precision="highest")
    return jnp.matmul(rows, _gaussian_weights(shape[1], width, deviation).T, precision="highest")


def _gaussian_weights(outputs: int, inputs: int, deviation: float) -> np.ndarray:
    centres = (np.arange(outputs) + 0.5) * inputs / outputs - 0.5
    distances = np.abs(np.arange(inputs) - centres[:, None]) / deviation
    # The tails are cut off, since denormal numbers make products slow.
    weights = np.where(distances < 4, np.exp(-0.5 * distances**2), 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def pixel_grid(shape: Shape) -> Array:
    """[2, H, W]: each pixel's coordinates."""
    return jnp.indices(shape, jnp.float32)[::-1]


def sample(values: Array, points: Array) -> Array:
    """Bilinear samples of values [H, W, ...] at points [2, ...]. A point outside takes the nearest edge."""
    height, width, *channels = values.shape
    x = jnp.clip(points[0], 0, width - 1)
    y = jnp.clip(points[1], 0, height - 1)
    left, top = x.astype(int), y.astype(int)
    right, bottom = jnp.minimum(left + 1, width - 1), jnp.minimum(top + 1, height - 1)
    weight_shape = x.shape + (1,) * len(channels)
    across, down = (x - left).reshape(weight_shape), (y - top).reshape(weight_shape)
    flat = jnp.reshape(values, (height * width, *channels))

    def along(row: Array) -> Array:
        first, second = (flat.at[row * width + column].get(mode="promise_in_bounds") for column in (left, right))
        return first + across * (second - first)

    upper = along(top)
    return upper + down * (along(bottom) - upper)


def is_inside(points: Array, shape: Shape) -> Array:
    x, y = points
    return (x >= 0) & (x <= shape[1] - 1) & (y >= 0) & (y <= shape[0] - 1)


def gradients(planes: Array) -> Array:
    """[2, ..., H, W]: the central differences along x and y."""
    padded = _with_edges(planes)
    along_x = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    along_y = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    return jnp.stack([along_x, along_y]) / 2


def median_filter(planes: Array) -> Array:
    """The median of three along x, and then along y."""
    padded = _with_edges(planes)
    rows = _median(padded[..., :-2], padded[..., 1:-1], padded[..., 2:])
    return _median(rows[..., :-2, :], rows[..., 1:-1, :], rows[..., 2:, :])


def _median(first: Array, second: Array, third: Array) -> Array:
    return jnp.clip(third, jnp.minimum(first, second), jnp.maximum(first, second))


def _with_edges(planes: Array) -> Array:
    return jnp.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(1, 1)] * 2, "edge")
