"""RoIAlign (He et al., ICCV 2017), and masks that keep padding out of feature maps."""

from functools import partial

import chex
import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import Array

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


def inside(sizes: Array, height: int, width: int) -> Array:
    """[B, height, width]: where images of these sizes [B, 2] lie on their canvas."""
    return (jnp.arange(height)[:, None] < sizes[:, 0, None, None]) & (jnp.arange(width) < sizes[:, 1, None, None])


def blank_padding(maps: Array, sizes: Array) -> Array:
    """Sets the padding to zero, which is what a convolution sees at an unpadded image's edge."""
    return jnp.where(inside(sizes, *maps.shape[1:3])[..., None], maps, 0)


def normalise(images: Array, sizes: Array) -> Array:
    """Normalises uint8 images [B, H, W, 3] of sizes [B, 2] with ImageNet's mean and deviation."""
    chex.assert_shape(images, (len(sizes), None, None, 3))
    return blank_padding((images / 255 - jnp.array(_MEAN)) / jnp.array(_DEVIATION), sizes)


def _bin_weights(low: Array, high: Array, cells: int, valid: Array, bins: int, samples: int) -> Array:
    """[R, bins, cells]: along one axis, each cell's share of each bin's bilinear samples."""
    points = low[:, None] + (high - low)[:, None] * (jnp.arange(bins * samples) + 0.5) / (bins * samples) - 0.5
    weights = jax.nn.relu(1 - jnp.abs(jnp.clip(points, 0, valid - 1)[..., None] - jnp.arange(cells)))
    weights *= ((points >= -1) & (points <= valid))[..., None]
    return weights.reshape(len(low), bins, samples, cells).mean(2)


@partial(jax.jit, static_argnames=("bins", "samples"))
def roi_align(features: Array, boxes: Array, size: Array | None = None, bins: int = 7, samples: int = 2) -> Array:
    """[R, bins, bins, C] from a map [H, W, C] and boxes [R, 4] in its cells. `size` is the map's unpadded size.

    Bilinear sampling is separable, so this is two products, and its gradient needs no scatter.
    """
    height, width, _ = features.shape
    size = jnp.array([height, width]) if size is None else size
    down = _bin_weights(boxes[:, 1], boxes[:, 3], height, size[0], bins, samples)
    across = _bin_weights(boxes[:, 0], boxes[:, 2], width, size[1], bins, samples)
    rows = jnp.einsum("ryh,hwc->rywc", down, features, precision="highest")
    return jnp.einsum("rxw,rywc->ryxc", across, rows, precision="highest")


def pool_regions(features: Array, boxes: Array, sizes: Array) -> Array:
    """[B, R, C]: the mean of each box's 7 by 7 aligned bins."""
    return jax.vmap(partial(roi_align, bins=1, samples=14))(features, boxes, sizes)[:, :, 0, 0]
