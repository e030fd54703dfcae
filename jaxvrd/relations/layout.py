"""Features of one box against another. None depends on the picture's size or the pair's place in it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.geometry import Array, area, centre, enclosing, shared_area, size

_LOPSIDED = 0.6  # a mean sign beyond this shows a predicate that tells left from right


def squash(values: Array) -> Array:
    return jnp.arcsinh(values)


def box_offsets(box: Array, partner: Array) -> Array:
    """The R-CNN parameterisation [..., 4]. Offsets reach several hundred, so they are squashed."""
    return jnp.concatenate(
        [squash((centre(box) - centre(partner)) / size(partner)), jnp.log(size(box) / size(partner))], -1
    )


def pair_layout(subject: Array, object_: Array) -> Array:
    """[..., 28]: offsets both ways, overlaps, shapes, and each side's place in the box around both."""
    subject, object_ = jnp.broadcast_arrays(subject, object_)
    around = enclosing(subject, object_)
    origin, extent = jnp.tile(around[..., :2], 2), jnp.tile(size(around), 2)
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
            squash(8 * (subject - object_) / extent),
        ],
        -1,
    )


def mirror(boxes: Array) -> Array:
    return jnp.stack([-boxes[..., 2], boxes[..., 1], -boxes[..., 0], boxes[..., 3]], -1)


def jitter(boxes: Array, noise: Array) -> Array:
    """Moves and scales boxes by `noise` [..., 4], in shares of their size."""
    middle = centre(boxes) + noise[..., :2] * size(boxes)
    half = (size(boxes) * jnp.exp(2 * noise[..., 2:]) - 1) / 2
    return jnp.concatenate([middle - half, middle + half], -1)


def safe_twins(twins: list[int], predicates: np.ndarray, *signs: np.ndarray) -> np.ndarray:
    """Mirror twins, with -1 where a predicate has a side that its name hides, such as `west of`.

    `signs` give each annotated row's horizontal directions.
    """
    counts = np.bincount(predicates, minlength=len(twins))
    lean = np.max([np.abs(np.bincount(predicates, sign, len(twins))) for sign in signs], 0)
    return np.where((twins == np.arange(len(twins))) & (lean > _LOPSIDED * counts), -1, twins)


def coin(key: Array, shape: tuple[int, ...], chance: float) -> Array:
    return jax.random.uniform(key, shape) < chance
