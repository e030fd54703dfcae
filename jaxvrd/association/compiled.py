"""Compiles any associator. Its numbers are traced, so that new values do not compile it again."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxvrd.association.associator import Association, Associator, scan_video
from jaxvrd.core.arrays import Array, take
from jaxvrd.core.devices import BATCH
from jaxvrd.core.errors import require
from jaxvrd.core.records import Segment
from jaxvrd.core.settings import TracedSettings

Result = TypeVar("Result")


class Structure(NamedTuple):
    """An associator without its numbers. Associators with the same structure share a compiled program."""

    tree: Any
    static: tuple[Any, ...]  # None where a number was

    def with_numbers(self, numbers: Sequence[Array]) -> Associator:
        remaining = iter(numbers)
        return jax.tree.unflatten(self.tree, [next(remaining) if leaf is None else leaf for leaf in self.static])


def split_numbers(associator: Associator) -> tuple[Structure, list[np.ndarray]]:
    """Splits an associator into its static structure and the numbers that are traced.

    Floats and arrays are traced. An int may be a size, so it is static, except in the leaves of `TracedSettings`.
    """
    leaves, tree = jax.tree.flatten(associator)
    traced_types = object if isinstance(associator, TracedSettings) else (float, np.floating, np.ndarray, jax.Array)
    static = tuple(None if isinstance(leaf, traced_types) else leaf for leaf in leaves)
    require(all(isinstance(leaf, Hashable) for leaf in static), "An associator must be a frozen dataclass or a pytree.")
    arrays = [np.asarray(leaf) for leaf, fixed in zip(leaves, static, strict=True) if fixed is None]
    numbers = [array.astype(np.float32) if array.dtype.kind == "f" else array for array in arrays]
    return Structure(tree, static), numbers


@partial(jax.jit, static_argnames=("structure", "mesh"))
def associate_grid(segments: Segment, numbers: list[Array], structure: Structure, mesh: Mesh) -> Association:
    """Runs every setting of `numbers` [settings] on every pack [packs, S, ...], giving [packs, settings, ...]."""

    def over_settings(pack: Segment, numbers: list[Array]) -> Association:
        return _map_rows(lambda setting: scan_video(structure.with_numbers(setting), pack), numbers)

    def over_packs(packs: Segment, numbers: list[Array]) -> Association:
        return _map_rows(lambda pack: over_settings(pack, numbers), packs)

    # Each device loops alone. With automatic sharding, they would synchronise in every round of every loop.
    split, copied = PartitionSpec(BATCH), PartitionSpec()
    sharded = jax.shard_map(over_packs, mesh=mesh, in_specs=(split, copied), out_specs=split, check_vma=False)
    return sharded(segments, numbers)


def _map_rows(function: Callable[[Any], Result], rows: Any) -> Result:
    """Maps a function as `vmap` does. A single row is passed directly, as batched loops are slower on a CPU."""
    if any(len(leaf) > 1 for leaf in jax.tree.leaves(rows)):
        return jax.vmap(function)(rows)
    return take(function(take(rows, 0)), None)


@partial(jax.jit, static_argnames="structure")
def scan_steps(state: Any, segments: Segment, numbers: list[Array], structure: Structure) -> tuple[Any, Any]:
    """Steps through segments [S, ...], and returns the last state and the records."""
    return jax.lax.scan(structure.with_numbers(numbers).step, state, segments)


def step_once(associator: Associator, state: Any, segment: Segment) -> tuple[Any, Any]:
    """Runs one jitted step. A state of None starts a video."""
    structure, numbers = split_numbers(associator)
    return _step(associator.init(segment) if state is None else state, segment, numbers, structure)


@partial(jax.jit, static_argnames="structure")
def _step(state: Any, segment: Segment, numbers: list[Array], structure: Structure) -> tuple[Any, Any]:
    return structure.with_numbers(numbers).step(state, segment)
