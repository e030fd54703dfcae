"""Any associator as compiled programs, which new values of its numbers do not compile again."""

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
    """An associator without its numbers. Those with one structure share a compiled program."""

    tree: Any
    static: tuple[Any, ...]  # None where a number was

    def filled(self, numbers: Sequence[Array]) -> Associator:
        remaining = iter(numbers)
        return jax.tree.unflatten(self.tree, [next(remaining) if leaf is None else leaf for leaf in self.static])


def split_numbers(associator: Associator) -> tuple[Structure, list[np.ndarray]]:
    """Floats and arrays are numbers. An int may be a size, unless `TracedSettings` made it a leaf, as in `params`."""
    leaves, tree = jax.tree.flatten(associator)
    kinds = object if isinstance(associator, TracedSettings) else (float, np.floating, np.ndarray, jax.Array)
    static = tuple(None if isinstance(leaf, kinds) else leaf for leaf in leaves)
    require(all(isinstance(leaf, Hashable) for leaf in static), "An associator must be a frozen dataclass or a pytree.")
    arrays = [np.asarray(leaf) for leaf, fixed in zip(leaves, static, strict=True) if fixed is None]
    numbers = [array.astype(np.float32) if array.dtype.kind == "f" else array for array in arrays]
    return Structure(tree, static), numbers


@partial(jax.jit, static_argnames=("structure", "mesh"))
def associate_grid(segments: Segment, numbers: list[Array], structure: Structure, mesh: Mesh) -> Association:
    """Results [packs, settings, ...] from segments [packs, S, ...] and an associator's numbers [settings]."""

    def over_packs(packs: Segment, numbers: list[Array]) -> Association:
        return _mapped(lambda pack: _mapped(lambda own: scan_video(structure.filled(own), pack), numbers), packs)

    # Each device loops alone. Under automatic sharding they would all vote on every round of every loop.
    split, copied = PartitionSpec(BATCH), PartitionSpec()
    sharded = jax.shard_map(over_packs, mesh=mesh, in_specs=(split, copied), out_specs=split, check_vma=False)
    return sharded(segments, numbers)


def _mapped(function: Callable[[Any], Result], rows: Any) -> Result:
    """`vmap`, except over a single row: batched gathers and loops cost a CPU more even then."""
    if any(len(leaf) > 1 for leaf in jax.tree.leaves(rows)):
        return jax.vmap(function)(rows)
    return take(function(take(rows, 0)), None)


@partial(jax.jit, static_argnames="structure")
def scan_steps(state: Any, segments: Segment, numbers: list[Array], structure: Structure) -> tuple[Any, Any]:
    """The state after some segments [S, ...], and their records."""
    return jax.lax.scan(structure.filled(numbers).step, state, segments)


def step_once(associator: Associator, state: Any, segment: Segment) -> tuple[Any, Any]:
    """One jitted step; from the start, if the state is None."""
    structure, numbers = split_numbers(associator)
    return _step(associator.init(segment) if state is None else state, segment, numbers, structure)


@partial(jax.jit, static_argnames="structure")
def _step(state: Any, segment: Segment, numbers: list[Array], structure: Structure) -> tuple[Any, Any]:
    return structure.filled(numbers).step(state, segment)
