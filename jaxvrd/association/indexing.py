"""Small operations on padded arrays, in the forms that XLA runs fastest on a CPU."""

from collections.abc import Callable
from functools import reduce
from typing import TypeVar

import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import Array

Tree = TypeVar("Tree")
_MOST_UNROLLED = 8


def single_precision(tree: Tree) -> Tree:
    """Association computes in 32 bits, whatever the caller's arrays or `jax_enable_x64` say."""
    kinds = {"f": jnp.float32, "i": jnp.int32, "u": jnp.int32, "b": jnp.bool_}
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, kinds[jnp.result_type(leaf).kind]), tree)


def first_true(flags: Array, axis: int) -> Array:
    """The first true index along an axis, or its length. It is faster than argmax, and over a short axis than min."""
    count = flags.shape[axis]
    others = [other for other in range(flags.ndim) if other != axis]
    indices = jnp.where(flags, jnp.expand_dims(jnp.arange(count, dtype=jnp.int32), others), count)
    return reduce(jnp.minimum, jnp.unstack(indices, axis=axis)) if count <= _MOST_UNROLLED else indices.min(axis)


def pick(values: Array, index: Array) -> Array:
    """values[..., index[t], t] for a short second-last axis, by selection rather than by gathering."""
    picked = values[..., 0, :]
    for row in range(1, values.shape[-2]):
        picked = jnp.where(index == row, values[..., row, :], picked)
    return picked


def lookup(table: Array, index: Array) -> Array:
    """table[index] along the first axis; an index out of range reads the nearest row."""
    return jnp.asarray(table).at[index].get(mode="clip", wrap_negative_indices=False)


def fixed_point(update: Callable[[Tree], Tree], start: Tree) -> Tree:
    """Applies `update` to a pytree until it changes nothing."""

    def step(carry: tuple[Tree, jax.Array]) -> tuple[Tree, jax.Array]:
        new = update(carry[0])
        return new, jnp.any(jnp.stack(jax.tree.leaves(jax.tree.map(jnp.not_equal, new, carry[0]))))

    return jax.lax.while_loop(lambda carry: carry[1], step, (start, jnp.array(True)))[0]
