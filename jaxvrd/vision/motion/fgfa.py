"""Flow-guided feature aggregation (Zhu et al., ICCV 2017), with classical flow and no learned embedding."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import Array
from jaxvrd.vision.motion.filters import grey, is_inside, pixel_grid, resample, sample
from jaxvrd.vision.motion.flow import optical_flow

_SHRINK = 2  # the flow is found at half the size, since a feature's cell is far coarser than that


class _Frame(NamedTuple):
    pixels: Array  # [H / 2, W / 2], grey
    features: Array  # [h, w, C]


def aggregated_features(frames: Iterable[tuple[Array, Array]], reach: int) -> Iterator[Array]:
    """Each frame's features, blended with those of its neighbours. It reads `reach` frames ahead.

    Args:
        frames: one shot's RGB images [H, W, 3], each with its features [h, w, C], which cover all of it.
        reach: the neighbours on each side.
    """
    remaining = (_Frame(_small_grey(image), features) for image, features in frames)
    earlier: deque[_Frame] = deque(maxlen=reach)
    later = deque(islice(remaining, reach + 1))
    while later:
        present = later.popleft()
        yield _blended(present.features, [_warped(frame, present) for frame in (*earlier, *later)])
        earlier.append(present)
        later.extend(islice(remaining, 1))


@jax.jit
def _small_grey(image: Array) -> Array:
    return resample(grey(image), (image.shape[0] // _SHRINK, image.shape[1] // _SHRINK), _SHRINK / 2)


@jax.jit
def _warped(other: _Frame, present: _Frame) -> tuple[Array, Array]:
    """Another frame's features at the places of the present one's, and whether it shows each place [h, w]."""
    cells = present.features.shape[:2]
    cell_size = len(present.pixels) / cells[0]
    flow = resample(optical_flow(present.pixels, other.pixels), cells, cell_size / 3) / cell_size
    places = pixel_grid(cells) + flow
    return sample(other.features, places), is_inside(jnp.round(places), cells)


@jax.jit
def _blended(features: Array, warped: list[tuple[Array, Array]]) -> Array:
    """Blends the frames j at each place: the sum of w_j f_j, where w is the softmax of cos(f_j, f)."""
    maps = jnp.stack([features, *(values for values, _ in warped)])
    is_shown = jnp.stack([jnp.ones(features.shape[:2], bool), *(shown for _, shown in warped)])
    units = maps / (jnp.linalg.norm(maps, axis=-1, keepdims=True) + 1e-6)
    weights = jax.nn.softmax((units * units[0]).sum(-1), axis=0, where=is_shown)
    return (weights[..., None] * maps).sum(0)
