"""Features of one box against another. None depends on the image's size or the pair's place in it."""

from collections.abc import Sequence

import chex
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array
from jaxvrd.core.geometry import area, centre, enclosing, shared_area, size
from jaxvrd.knowledge.labels import mirrored_predicates

_ONE_SIDED_MEAN_SIGN = 0.6  # if the mean horizontal direction of its rows is larger, a predicate implies a side


def box_offsets(box: Array, partner: Array) -> Array:
    """The R-CNN parameterisation [..., 4]. Offsets reach several hundred, so arcsinh compresses them."""
    return jnp.concatenate(
        [jnp.arcsinh((centre(box) - centre(partner)) / size(partner)), jnp.log(size(box) / size(partner))], -1
    )


def pair_layout(subject: Array, object_: Array) -> Array:
    """[..., 28]: offsets both ways, overlaps, shapes, and each side's place in the box around both.

    Args:
        subject: boxes [..., 4].
        object_: boxes that broadcast with them.

    Example:
        >>> pair_layout(np.array([130.0, 30, 189, 169]), np.array([70.0, 100, 269, 229])).shape
        (28,)
    """
    chex.assert_shape([subject, object_], (..., 4))
    subject, object_ = jnp.broadcast_arrays(subject, object_)
    around = enclosing(subject, object_)
    origin = jnp.tile(around[..., :2], 2)
    extent = jnp.tile(size(around), 2)
    shared = shared_area(subject, object_)
    overlaps = [shared / area(subject), shared / area(object_), shared / (area(subject) + area(object_) - shared)]
    shapes = [jnp.log(size(box)[..., 0] / size(box)[..., 1]) for box in (subject, object_, around)]
    gaps = (subject - jnp.roll(object_, 2, -1)) / extent
    return jnp.concatenate(
        [
            box_offsets(subject, object_),
            box_offsets(object_, subject)[..., :2],
            2 * jnp.stack(overlaps, -1),
            jnp.stack(shapes, -1),
            2 * (subject - origin) / extent - 1,
            2 * (object_ - origin) / extent - 1,
            2 * gaps,
            jnp.arcsinh(8 * (subject - object_) / extent),
        ],
        -1,
    )


def mirror(boxes: Array) -> Array:
    """Flips boxes [..., 4] about x = 0."""
    return jnp.stack([-boxes[..., 2], boxes[..., 1], -boxes[..., 0], boxes[..., 3]], -1)


def jitter(boxes: Array, noise: Array) -> Array:
    """Moves and scales boxes by `noise` [..., 4], in shares of their size."""
    middle = centre(boxes) + noise[..., :2] * size(boxes)
    half = (size(boxes) * jnp.exp(2 * noise[..., 2:]) - 1) / 2
    return jnp.concatenate([middle - half, middle + half], -1)


def mirror_map(names: Sequence[str], predicates: np.ndarray, *signs: np.ndarray) -> np.ndarray:
    """[P]: what each predicate becomes in a mirror; -1 if that has no name, as for `west of`.

    `predicates` are those of the annotated rows, and `signs` give each row's horizontal directions.
    """
    mirrored = np.array(mirrored_predicates(names))
    counts = np.bincount(predicates, minlength=len(names))
    imbalance = np.max([np.abs(np.bincount(predicates, sign, len(names))) for sign in signs], 0)
    is_unchanged = mirrored == np.arange(len(names))
    is_one_sided = imbalance > _ONE_SIDED_MEAN_SIGN * counts
    return np.where(is_unchanged & is_one_sided, -1, mirrored)
