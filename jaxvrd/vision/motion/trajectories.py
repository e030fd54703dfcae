"""Improved dense trajectories (Wang and Schmid, ICCV 2013). The numbers are those of the authors' code.

A trajectory has three cells of five steps in time. A new set of points starts with every cell, so three sets are
followed at once, in arrays of a fixed size.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array, take
from jaxvrd.vision.motion.camera import camera_flow
from jaxvrd.vision.motion.filters import Shape, gradients, is_inside, resample, sample
from jaxvrd.vision.motion.flow import optical_flow

CELL_STEPS, TIME_CELLS = 5, 3
LENGTH = CELL_STEPS * TIME_CELLS
_CELL = 16  # pixels at scale 1; a descriptor has 2 by 2 cells
_SPACING = 6  # pixels between one set's points at scale 1
_SCALES = 2 ** (np.arange(6) / 2)
_MIN_CORNER_STRENGTH = 0.001  # a point's least corner strength, as a share of the frame's highest
_BINS = 8  # of orientation
_BLOCK = 4  # the side of the pixels whose histograms are summed before the cells are
_MIN_FLOW = 0.4  # pixels; less falls into HOF's ninth bin
_MIN_SPREAD, _MAX_SPREAD = 3**0.5, 50  # pixels; outside these bounds a trajectory stands still or drifts
_MIN_STEP = 1  # pixels; a trajectory without a longer step only moves with the camera
_LONGEST_STEP, _JUMP_SHARE = 20, 0.7  # a step is a jump above this many pixels and this share of the whole path
_HISTOGRAMS = {"hog": slice(0, 8), "mbh": slice(8, 24), "hof": slice(24, 33)}  # the channels of each


class Trajectories(NamedTuple):
    """N trajectories that start in one frame."""

    start: int  # that frame, counted among those that were given
    paths: np.ndarray  # [N, 16, 2], in pixels
    descriptors: dict[str, np.ndarray]  # shape [N, 30], hog [N, 96], mbh [N, 192] and hof [N, 108]


class _Stretch(NamedTuple):
    """The paths of N points through one cell in time."""

    points: Array  # [N, 5, 2], after each step
    steps: Array  # [N, 5, 2], without the camera's motion
    histograms: Array  # [N, 4, 33], of the four cells around each
    is_followed: Array  # [N], false if it has left the frame or started on no texture


def dense_trajectories(frames: Iterable[np.ndarray]) -> Iterator[Trajectories]:
    """The trajectories of moving things in grey frames [H, W] from 0 to 255. Fewer than 16 frames have none."""
    frames = iter(frames)
    previous = next(frames, None)
    if previous is None:
        return
    seeds, scales = _seeds(previous.shape)
    points = np.stack([seeds] * TIME_CELLS)  # the newest set comes first
    recent: deque[_Stretch] = deque(maxlen=TIME_CELLS)
    done = 0
    while len(chunk := [previous, *islice(frames, CELL_STEPS)]) > CELL_STEPS:
        stretch = _follow(chunk, points, scales)
        recent.append(stretch)
        points = np.concatenate([seeds[None], stretch.points[:-1, :, -1]])
        previous = chunk[-1]
        done += CELL_STEPS
        if done >= LENGTH:
            stretches = [take(part, age) for age, part in enumerate(recent)]
            yield _finished(done - LENGTH, seeds, stretches)


def _seeds(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The starting points [N, 2] of all scales at which a descriptor fits the frame, and their scales [N]."""
    grids = []
    for scale in _SCALES[(_SCALES == 1) | (min(shape) >= 2 * _CELL * _SCALES)]:
        spacing = _SPACING * scale
        down, across = (np.arange(min(spacing, side - 1) / 2, side - 1, spacing) for side in shape)
        grids.append(np.stack(np.meshgrid(across, down, scale), -1).reshape(-1, 3))
    table = np.concatenate(grids).astype(np.float32)
    return table[:, :2], table[:, 2]


def _follow(frames: list[np.ndarray], points: np.ndarray, scales: np.ndarray) -> _Stretch:
    """Moves the sets of points [3, N, 2] through six frames. Each field gets the axis of sets in front."""
    is_textured = np.asarray(_is_textured(frames[0]))
    at: Array = np.moveaxis(points, -1, 0)
    results = []
    for first, second in pairwise(frames):
        flow = optical_flow(first, second)
        object_flow = _without_camera(flow, is_textured)
        histograms = _cell_sums(_block_histograms(first, object_flow), at, _CELL * scales)
        at, object_step = _moved(at, flow, object_flow)
        results.append((at, object_step, histograms))
    path, steps, histograms = zip(*jax.device_get(results), strict=True)
    is_followed = np.all([is_inside(at, is_textured.shape) for at in path], 0)
    x, y = points[0].round().astype(int).T
    is_followed[0] &= is_textured[y, x]
    axes = 2, 3, 0, 1  # from steps, coordinates, sets and points
    return _Stretch(np.transpose(path, axes), np.transpose(steps, axes), np.sum(histograms, 0), is_followed)


@jax.jit
def _without_camera(flow: Array, is_textured: Array) -> Array:
    return flow - camera_flow(flow, is_textured)


@jax.jit
def _moved(points: Array, flow: Array, object_flow: Array) -> tuple[Array, Array]:
    """The points [2, ...] after one step, and that step without the camera's motion."""
    sample_planes = jax.vmap(sample, (0, None))
    return points + sample_planes(flow, points), sample_planes(object_flow, points)


@jax.jit
def _is_textured(frame: Array) -> Array:
    """[H, W]: where the smaller eigenvalue of the gradients' second moments is large enough (Shi and Tomasi)."""
    x, y = gradients(frame)
    xx, xy, yy = resample(jnp.stack([x * x, x * y, y * y]), frame.shape, 1.0)
    strength = (xx + yy) / 2 - jnp.hypot((xx - yy) / 2, xy)
    return strength > _MIN_CORNER_STRENGTH * strength.max()


@jax.jit
def _block_histograms(frame: Array, flow: Array) -> Array:
    """[H / 4, W / 4, 33]: the orientations of the image's gradient, of each flow component's, and of the flow."""
    blocks = frame.shape[0] // _BLOCK, frame.shape[1] // _BLOCK
    hog = resample(_orientations(*gradients(frame)), blocks, _BLOCK / 2)
    flow = resample(flow, blocks, _BLOCK / 4)  # it has no finer detail
    mbh = _orientations(*gradients(flow)).swapaxes(0, 1).reshape(-1, *blocks)
    is_still = jnp.hypot(*flow) <= _MIN_FLOW
    hof = jnp.where(is_still, 0, _orientations(*flow))
    return jnp.concatenate([hog, mbh, hof, is_still[None]]).transpose(1, 2, 0)


def _orientations(x: Array, y: Array) -> Array:
    """[8, ...]: each vector as a sum of the two unit vectors, 45 degrees apart, that it lies between."""
    angles = 2 * np.pi / _BINS * np.arange(_BINS).reshape(-1, *[1] * x.ndim)
    along = np.cos(angles) * x + np.sin(angles) * y
    across = np.cos(angles) * y - np.sin(angles) * x
    return jax.nn.relu(along - jnp.abs(across))


@jax.jit
def _cell_sums(histograms: Array, points: Array, sides: Array) -> Array:
    """[..., 4, C]: the sums over the 2 by 2 cells of these sides [N] around points [2, ..., N], in pixels."""
    height, width, channels = histograms.shape
    integral = jnp.pad(histograms.cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0)))
    edges = jnp.round((points[..., None] + sides[:, None] * jnp.arange(-1, 2)) / _BLOCK).astype(int)
    corners = integral[jnp.clip(edges[1], 0, height)[..., None], jnp.clip(edges[0], 0, width)[..., None, :]]
    sums = jnp.diff(jnp.diff(corners, axis=-2), axis=-3)
    return jax.nn.relu(sums).reshape(*points.shape[1:], 4, channels)


def _finished(start: int, seeds: np.ndarray, stretches: list[_Stretch]) -> Trajectories:
    """Joins one set's three stretches, and keeps the trajectories that show a moving thing."""
    paths = np.concatenate([seeds[:, None], *(stretch.points for stretch in stretches)], 1)
    steps = np.concatenate([stretch.steps for stretch in stretches], 1)
    is_kept = np.all([stretch.is_followed for stretch in stretches], 0)
    is_kept &= _is_motion(paths, steps)
    steps = steps[is_kept]
    count = len(steps)
    descriptors = {"shape": steps.reshape(count, 2 * LENGTH) / np.linalg.norm(steps, axis=2).sum(1, keepdims=True)}
    histograms = np.stack([stretch.histograms[is_kept] for stretch in stretches], 1)  # [N, 3, 4, 33]
    for name, channels in _HISTOGRAMS.items():
        cells = histograms[..., channels]
        shares = cells / (cells.sum((2, 3), keepdims=True) + 1e-6)
        descriptors[name] = np.sqrt(shares).reshape(count, np.prod(cells.shape[1:]))  # RootSIFT
    return Trajectories(start, paths[is_kept], descriptors)


def _is_motion(paths: np.ndarray, object_steps: np.ndarray) -> np.ndarray:
    """[N]: whether each trajectory follows a thing that moves by itself."""
    spread = paths.std(1).max(1)
    lengths = np.linalg.norm(np.diff(paths, axis=1), axis=2)
    jumps = (lengths.max(1) > _LONGEST_STEP) & (lengths.max(1) > _JUMP_SHARE * lengths.sum(1))
    moves_by_itself = np.linalg.norm(object_steps, axis=2).max(1) > _MIN_STEP
    return (spread >= _MIN_SPREAD) & (spread <= _MAX_SPREAD) & ~jumps & moves_by_itself
