"""Carries boxes between two detected frames with a kernelised correlation filter (KCF; Henriques et al., 2015)."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates

from jaxvrd.core.arrays import Array, capacity, pad_to
from jaxvrd.core.devices import map_rows, on_local_devices
from jaxvrd.core.geometry import centre, enclosing, size

_CELLS = 32  # along each side of the window, whatever the box's size
_WINDOW = 3.0  # the window's side, in sides of the box
_TARGET_WIDTH = 0.07  # of the response to be learnt, in sides of the box
_KERNEL_WIDTH = 0.7  # for features of unit length
_RIDGE = 0.01
_LEARNING_RATE = 0.15
_MIN_PEAK = 0.02  # a blank window gives 0.003, and the learnt one nearly 1
_DRIFT = 0.3  # a run that misses the far box by this many sides keeps 1 / e of its weight
_LINE_WEIGHT = 0.01
_OBJECTS_PER_DEVICE = 2  # a fixed number, so that it is compiled once

_SHIFTS = np.fft.fftfreq(_CELLS, 1 / _CELLS)  # the shift, in cells, that each row or column of a response stands for
_TARGET = np.fft.rfft2(np.exp(-0.5 * (_SHIFTS[:, None] ** 2 + _SHIFTS**2) / (_TARGET_WIDTH * _CELLS / _WINDOW) ** 2))
_TAPER = np.outer(*[np.hanning(_CELLS + 2)[1:-1]] * 2)
_GRID = (np.mgrid[: 2 * _CELLS, : 2 * _CELLS] + 0.5) / (2 * _CELLS) - 0.5  # [2 (y, x), 64, 64]: four samples a cell


def carry_boxes(frames: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Each object's box in every frame from one detected frame to the next.

    The filter is a ridge regression from all cyclic shifts of a window x to a Gaussian peak y. With the Gaussian
    kernel k and the Fourier transform F, it learns a = F(y) / (F(k(x, x)) + ridge). The object has moved to the peak
    of F^-1(a F(k(x, z))) in the next frame's window z.

    One run goes forward and one backward. A run's offset d(t) from linear interpolation should be 0 again at its far
    end, t = 1, so it is corrected to d(t) - t d(1) and given the weight w(t) = (1 - t) exp(-|d(1) / size|^2 / 0.3^2).
    The interpolated box moves by sum(w d) / (sum(w) + 0.01), so it stays put if both runs lose the object.

    Args:
        frames: Grey pictures, uint8 [F, H, W], evenly spaced in time. The first and last are the detected ones.
        first: Boxes [N, 4] in the first frame, as x1, y1, x2, y2 in its pixels, ends included.
        last: The same objects' boxes [N, 4] in the last frame.

    Returns:
        Boxes [F, N, 4], from `first` to `last`. They reach no further out of the picture than those do.

    Example:
        >>> frames = np.zeros((3, 64, 64), np.uint8)
        >>> frames[0, 20:36, 10:26] = frames[1, 26:42, 14:30] = frames[2, 20:36, 18:34] = 255  # a square dips by 6
        >>> carry_boxes(frames, np.array([[10, 20, 25, 35]]), np.array([[18, 20, 33, 35]]))[1].round()
        array([[14., 26., 29., 41.]])
    """
    count, height, width = frames.shape
    boxes = np.linspace(first, last, count)  # [F, N, 4]
    if count < 3 or not len(first):
        return boxes
    padded_frames = pad_to(frames, [capacity(count, 16)])
    lines = pad_to(boxes.astype(np.float32), [len(padded_frames)]).swapaxes(0, 1)
    offsets = map_rows(partial(follow_lines, on_local_devices(padded_frames), count), lines, _OBJECTS_PER_DEVICE)
    boxes[1:-1] += np.tile(offsets.swapaxes(0, 1)[1 : count - 1], 2)
    bounds = enclosing(enclosing(boxes[0], boxes[-1]), np.array([0, 0, width - 1, height - 1]))
    return boxes.clip(np.tile(bounds[:, :2], 2), np.tile(bounds[:, 2:], 2))


@jax.jit
@partial(jax.vmap, in_axes=(None, None, 0))
def follow_lines(frames: Array, count: int, line: Array) -> Array:
    """Each object's offsets [F, 2] from its interpolated boxes [F, 4]. Frames from `count` on are padding."""
    steps = jnp.arange(len(frames))
    backward = jnp.maximum(count - 1 - steps, 0)
    runs = jax.vmap(partial(_run, frames, line, count))(jnp.stack([steps, backward]))  # [2, F, 2], in each run's order
    progress = steps[:, None] / (count - 1)
    drifts = runs[:, count - 1, None]  # [2, 1, 2]
    misses = drifts / size(line[jnp.array([count - 1, 0]), None])
    weights = jnp.maximum(1 - progress, 0) * jnp.exp(-jnp.sum(misses**2, -1, keepdims=True) / _DRIFT**2)
    votes = weights * (runs - progress * drifts)
    return (votes[0] + votes[1, backward]) / (weights[0] + weights[1, backward] + _LINE_WEIGHT)


def _run(frames: Array, line: Array, count: int, order: Array) -> Array:
    """Follows one object through the frames in this order. Returns its offsets [F, 2] from the line."""

    def follow(state: tuple[Array, Array, Array], index: Array) -> tuple[Array, Array, Array]:
        template, dual, offset = state
        window = _features(frames[index], line[index], offset)
        response = jnp.fft.irfft2(dual * _kernel(template, window))
        offset += _peak(response) * size(line[index]) * _WINDOW / _CELLS
        found = _features(frames[index], line[index], offset)
        template += _LEARNING_RATE * (found - template)
        dual += _LEARNING_RATE * (_learn(found) - dual)
        return template, dual, offset

    def step(state: tuple[Array, Array, Array], number: Array) -> tuple[tuple[Array, Array, Array], Array]:
        # `count` is not batched, so this stays a branch under vmap and padded frames are skipped.
        state = jax.lax.cond(number < count, follow, lambda state, _: state, state, order[number])
        return state, state[2]

    start: Array = jnp.zeros(2, line.dtype)
    template = _features(frames[order[0]], line[order[0]], start)
    _, offsets = jax.lax.scan(step, (template, _learn(template), start), jnp.arange(1, len(frames)))
    return jnp.concatenate([start[None], offsets])


@jax.jit  # traced once for its three uses
def _features(frame: Array, box: Array, offset: Array) -> Array:
    """The spectrum [4, 32, 17] of the edges in four directions around the shifted box."""
    points = (centre(box) + offset)[::-1, None, None] + _GRID * _WINDOW * size(box)[::-1, None, None]
    pixels = map_coordinates(frame.astype(jnp.float32), list(points), order=1, mode="nearest")
    down, across = jnp.gradient(pixels.round())  # unrounded, a flat window's float errors would be scaled up to edges
    edges = jnp.stack([across, down, (across + down) / 2**0.5, (across - down) / 2**0.5])
    edges = jnp.sqrt(jnp.abs(edges))  # so that a few strong edges do not decide alone
    cells = edges.reshape(4, _CELLS, 2, _CELLS, 2).mean((2, 4))
    cells = (cells - cells.mean((1, 2), keepdims=True)) * _TAPER
    return jnp.fft.rfft2(cells / jnp.sqrt(jnp.sum(cells**2) + 1e-3))


def _kernel(x: Array, z: Array) -> Array:
    """The spectrum of the Gaussian kernel between x and each shift of z. At unit length, |x - z|^2 = 2 - 2 x.z."""
    products = jnp.fft.irfft2(jnp.sum(x.conj() * z, 0))
    return jnp.fft.rfft2(jnp.exp((2 * products - 2) / _KERNEL_WIDTH**2))


def _learn(x: Array) -> Array:
    return _TARGET / (_kernel(x, x) + _RIDGE)


def _peak(response: Array) -> Array:
    """The best shift (x, y) in cells, refined by a parabola through its neighbours. 0 if the response is weak."""
    row, column = jnp.unravel_index(response.argmax(), response.shape)
    best = response[row, column]
    before = jnp.stack([response[row, column - 1], response[row - 1, column]])
    after = jnp.stack([response[row, (column + 1) % _CELLS], response[(row + 1) % _CELLS, column]])
    fraction = (after - before) / (2 * (2 * best - before - after) + 1e-6)
    shift = jnp.asarray(_SHIFTS)[jnp.stack([column, row])] + fraction
    return jnp.where(best > _MIN_PEAK, shift, 0)
