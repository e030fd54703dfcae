"""Association under one setting or many: `vmap` over settings and packs of videos, split over devices."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxvrd.association.associator import Association, Associator, scan_video
from jaxvrd.association.packing import Pack, pack_videos
from jaxvrd.core.arrays import Array, batched, capacity, stack, take
from jaxvrd.core.devices import BATCH, make_mesh, split_over
from jaxvrd.core.errors import require
from jaxvrd.core.records import Observations, Segment

Result = TypeVar("Result")
_BYTES_AN_OBSERVATION = 1024  # a generous figure for the working memory of one setting
# A core gains nothing from more, and with one a sweep runs the very program of a single run, rounding and all.
_CPU_SETTINGS = 1
_ACCELERATOR_SETTINGS = 64
_MOST_THREADS = 16
_LONGEST_WINDOW = 128  # segments; the last window is filled up with empty ones


class Structure(NamedTuple):
    """An associator without its numbers. Those with one structure share a compiled program."""

    tree: Any
    static: tuple[Any, ...]  # None where a number was

    def filled(self, numbers: Sequence[Array]) -> Associator:
        remaining = iter(numbers)
        return jax.tree.unflatten(self.tree, [next(remaining) if leaf is None else leaf for leaf in self.static])


def _split(associator: Associator) -> tuple[Structure, list[np.ndarray]]:
    leaves, tree = jax.tree.flatten(associator)
    static = tuple(None if isinstance(leaf, float | np.floating | Array) else leaf for leaf in leaves)
    require(all(isinstance(leaf, Hashable) for leaf in static), "An associator must be a frozen dataclass or a pytree.")
    numbers = [np.asarray(leaf) for leaf, fixed in zip(leaves, static, strict=True) if fixed is None]
    return Structure(tree, static), [
        array.astype(np.float32) if array.dtype.kind == "f" else array for array in numbers
    ]


@partial(jax.jit, static_argnames=("structure", "mesh"))
def associate_grid(segments: Segment, numbers: list[Array], structure: Structure, mesh: Mesh) -> Association:
    """Results [packs, settings, ...] from segments [packs, S, ...] and an associator's numbers [settings]."""

    def over_packs(packs: Segment, numbers: list[Array]) -> Association:
        return _mapped(lambda pack: _mapped(lambda own: scan_video(structure.filled(own), pack), numbers), packs)

    # Each device loops alone. Under automatic sharding they would all vote on every round of every loop.
    split, copied = PartitionSpec(BATCH), PartitionSpec()
    sharded = jax.shard_map(over_packs, mesh=mesh, in_specs=(split, copied), out_specs=split, check_vma=False)
    return sharded(segments, numbers)


def step_once(associator: Associator, state: Any, segment: Segment) -> tuple[Any, Any]:
    """One jitted step; from the start, if the state is None."""
    structure, numbers = _split(associator)
    return _step(associator.init(segment) if state is None else state, segment, numbers, structure)


@partial(jax.jit, static_argnames="structure")
def _step(state: Any, segment: Segment, numbers: list[Array], structure: Structure) -> tuple[Any, Any]:
    return structure.filled(numbers).step(state, segment)


def _in_windows(
    pack: Pack, videos: Mapping[str, Observations], numbers: list[Array], structure: Structure
) -> Association:
    """The result of a pack that is too large to pad at once."""
    table, state, records = pack.table(videos), None, []
    length = min(capacity(pack.window // 2, 1), _LONGEST_WINDOW)
    for begin in range(0, len(table), length):
        segments = pack.segments(table, begin, length)
        state = structure.filled(numbers).init(segments) if state is None else state
        state, own = _scan(state, segments, numbers, structure)
        records.append(jax.device_get(own))
    joined = jax.tree.map(lambda *parts: np.concatenate(parts), *records)
    return jax.device_get(structure.filled(numbers).finalize(state, joined))


@partial(jax.jit, static_argnames="structure")
def _scan(state: Any, segments: Segment, numbers: list[Array], structure: Structure) -> tuple[Any, Any]:
    return jax.lax.scan(structure.filled(numbers).step, state, segments)


def _mapped(function: Callable[[Any], Result], rows: Any) -> Result:
    """`vmap`, except over a single row: batched gathers and loops cost a CPU more even then."""
    if any(len(leaf) > 1 for leaf in jax.tree.leaves(rows)):
        return jax.vmap(function)(rows)
    return take(function(take(rows, 0)), None)


def map_settings(
    videos: Mapping[str, Observations], associators: Sequence[Associator], finish: Callable[[str, Association], Result]
) -> Iterator[tuple[int, dict[str, Result]]]:
    """Yields each associator's position with {video: finish(video, its result)}. Like ones run together."""
    mesh = make_mesh(jax.local_devices())
    groups = defaultdict(list)
    for position, associator in enumerate(associators):
        structure, numbers = _split(associator)
        groups[structure].append((position, numbers))
    packs = pack_videos(videos, all(getattr(associator, "SEPARATES_VIDEOS", False) for associator in associators))

    def load(packs: tuple[Pack, ...]) -> Segment:
        return jax.device_put(stack([pack.segments(pack.table(videos)) for pack in packs]), split_over(mesh))

    loaded = cache(load) if len(associators) > 1 else load

    def run(structure: Structure, numbers: list[Any], columns: int, packs: tuple[Pack, ...]) -> list[dict[str, Result]]:
        windowed = packs[0].shape[0] > packs[0].window
        grid = None if windowed else jax.device_get(associate_grid(loaded(packs), numbers, structure, mesh))
        found: list[dict[str, Result]] = [{} for _ in range(columns)]
        for row, column in product((row for row, pack in enumerate(packs) if pack.places), range(columns)):
            if grid is None:
                own = _in_windows(packs[row], videos, take(numbers, column), structure)
            else:
                own = take(grid, (row, column))
            found[column] |= {name: finish(name, own.select(place)) for name, place in packs[row].places.items()}
        return found

    # The steps of association are too small for XLA to spread over cores, so whole packs are.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        for structure, members in groups.items():
            settings, rounds = _plan(packs, len(members) if members[0][1] else 1, mesh)
            for some in batched(members, settings):
                numbers = stack([some[row % len(some)][1] for row in range(settings)])
                parts = list(pool.map(partial(run, structure, numbers, len(some)), rounds))
                for column, (position, _) in enumerate(some):
                    found = {name: value for part in parts for name, value in part[column].items()}
                    yield position, {name: found[name] for name in videos}


def _plan(packs: list[Pack], points: int, mesh: Mesh) -> tuple[int, list[tuple[Pack, ...]]]:
    """How many settings run together, and the packs that do. Short rounds are filled up with empty packs."""
    on_cpu = jax.default_backend() == "cpu"
    memory = 2**30 if on_cpu else (mesh.devices.flat[0].memory_stats() or {}).get("bytes_limit", 2**33) // 16
    largest = max((pack.shape[0] * pack.shape[2] for pack in packs), default=1)
    fitting = max(memory // (_BYTES_AN_OBSERVATION * largest), 1)
    settings = min(points, fitting, _CPU_SETTINGS if on_cpu else _ACCELERATOR_SETTINGS)
    rounds: list[tuple[Pack, ...]] = []
    for shape in dict.fromkeys(pack.shape for pack in packs):
        own = [pack for pack in packs if pack.shape == shape]
        size = mesh.size * (1 if on_cpu else min(max(fitting // settings, 1), -(-len(own) // mesh.size)))
        rounds += map(tuple, batched(own + [Pack({}, shape)] * (-len(own) % size), size))
    return settings, rounds
