"""Small operations on padded arrays, in the forms that XLA runs fastest on a CPU."""

from collections.abc import Callable
from functools import reduce
from typing import TypeVar

import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import Array

Tree = TypeVar("Tree")
_MAX_UNROLLED = 8


def single_precision(tree: Tree) -> Tree:
    """Casts every number to 32 bits, whatever the caller's arrays or `jax_enable_x64` say."""
    kinds = {"f": jnp.float32, "i": jnp.int32, "u": jnp.int32, "b": jnp.bool_}
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, kinds[jnp.result_type(leaf).kind]), tree)


def first_true(flags: Array, axis: int) -> Array:
    """Returns the first true index along an axis, or the axis's length if there is none. It is faster than argmax."""
    count = flags.shape[axis]
    others = [other for other in range(flags.ndim) if other != axis]
    indices = jnp.where(flags, jnp.expand_dims(jnp.arange(count, dtype=jnp.int32), others), count)
    if count <= _MAX_UNROLLED:  # faster than `min` over a short axis
        return reduce(jnp.minimum, jnp.unstack(indices, axis=axis))
    return indices.min(axis)


def pick(values: Array, index: Array) -> Array:
    """Returns values[..., index[t], t] for each t. If the second-last axis is short, this is faster than a gather."""
    picked = values[..., 0, :]
    for row in range(1, values.shape[-2]):
        picked = jnp.where(index == row, values[..., row, :], picked)
    return picked


def lookup(table: Array, index: Array) -> Array:
    """Returns table[index]. An index out of range reads the nearest row."""
    return jnp.asarray(table).at[index].get(mode="clip", wrap_negative_indices=False)


def fixed_point(update: Callable[[Tree], Tree], start: Tree) -> Tree:
    """Applies `update` to a pytree until it changes nothing."""

    def step(carry: tuple[Tree, jax.Array]) -> tuple[Tree, jax.Array]:
        old, _ = carry
        new = update(old)
        changed = jax.tree.leaves(jax.tree.map(jnp.not_equal, new, old))
        return new, jnp.stack(changed).any()

    return jax.lax.while_loop(lambda carry: carry[1], step, (start, jnp.array(True)))[0]
