"""Dense optical flow: Lucas and Kanade's method, coarse to fine, as Le Besnerais and Champagnat (2005) iterate it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array
from jaxvrd.vision.motion.filters import Shape, gradients, is_inside, median_filter, pixel_grid, resample, sample

_COARSEST_SIDE = 12  # pixels on the shorter side of the pyramid's top
_CELL = 4  # the side of the pixels that share one estimate
_WINDOW_BLUR = 3.0  # the deviation of the Gaussian window, in pixels
_DAMPING = 1.0  # the squared gradient below which a window follows its neighbours
_NEIGHBOUR_BLUR = 1.5  # the deviation over which the neighbours are averaged, in cells
_SHADING_BLUR = 4.0  # the deviation of the blur that counts as lighting, in pixels
_UPSAMPLING_BLUR = 0.6  # the least deviation that enlarges a plane smoothly
_ITERATIONS = 3  # on each level but the finest, which costs most and gets one


@jax.jit
def optical_flow(first: Array, second: Array) -> Array:
    """Where each pixel of one grey image has moved to in another.

    Args:
        first: [H, W], from 0 to 255.
        second: [H, W].

    Returns:
        [2, H, W]: the motion along x and along y, in pixels.
    """
    pyramid: list[Array] = [jnp.stack([first, second]).astype(jnp.float32)]
    while min(pyramid[-1].shape[1:]) >= 2 * _COARSEST_SIDE:
        pyramid.append(resample(pyramid[-1], _divided(pyramid[-1].shape[1:], 2), 1.0))

    # The flow is held in shares of the image's size, so that every level can read it.
    shares: Array = jnp.zeros((2, 1, 1))
    for pair in reversed(pyramid):
        shares = _refine(pair, shares, 1 if pair is pyramid[0] else _ITERATIONS)
    return _in_pixels(shares, first.shape)


def _refine(pair: Array, shares: Array, iterations: int) -> Array:
    """Solves (G + damping) u = sum of g (g . u - residual) + damping * neighbours, in each window of gradients g."""
    first, second = _without_shading(pair)
    cells = _divided(first.shape, _CELL)
    size = np.array(first.shape[::-1], np.float32)[:, None, None]
    slopes = gradients(first)
    xx, xy, yy = resample(jnp.stack([slopes[0] ** 2, slopes[0] * slopes[1], slopes[1] ** 2]), cells, _WINDOW_BLUR)
    xx, yy = xx + _DAMPING, yy + _DAMPING

    def step(_: int, shares: Array) -> Array:
        flow = _in_pixels(shares, first.shape)
        targets = pixel_grid(first.shape) + flow
        residuals = jnp.where(is_inside(targets, first.shape), sample(second, targets) - first, 0)
        along_slope = slopes[0] * flow[0] + slopes[1] * flow[1]
        neighbours = size * resample(shares, cells, _NEIGHBOUR_BLUR)
        x, y = resample(slopes * (along_slope - residuals), cells, _WINDOW_BLUR) + _DAMPING * neighbours
        solved = jnp.stack([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy**2)
        return median_filter(solved) / size

    return jax.lax.fori_loop(0, iterations, step, resample(shares, cells, _UPSAMPLING_BLUR))


def _without_shading(images: Array) -> Array:
    """Subtracts the lighting, so that its changes cause no flow. A tenth stays, to keep smooth surfaces' gradient."""
    shading = resample(images, _divided(images.shape[1:], _CELL), _SHADING_BLUR)
    return images - 0.9 * resample(shading, images.shape[1:], _UPSAMPLING_BLUR)


def _in_pixels(shares: Array, shape: Shape) -> Array:
    return resample(shares * np.array(shape[::-1], np.float32)[:, None, None], shape, _UPSAMPLING_BLUR)


def _divided(shape: Shape, factor: int) -> Shape:
    return tuple(-(-side // factor) for side in shape)
