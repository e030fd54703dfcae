"""Association under one setting or many: `vmap` over settings and packs of videos, split over devices."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxvrd.association.config import EntityConfig, GreedyConfig, MethodConfig
from jaxvrd.association.entity import find_entities
from jaxvrd.association.greedy import greedy_paths
from jaxvrd.association.links import NONE
from jaxvrd.association.mha import mha_finalize, mha_init, mha_step
from jaxvrd.association.packing import Pack, apart, pack_videos
from jaxvrd.association.paths import Paths
from jaxvrd.devices import BATCH, capacity, make_mesh, split_over, stack, take
from jaxvrd.geometry import Array
from jaxvrd.records import Observations, Segment

_BYTES_AN_OBSERVATION = 1024  # a generous figure for the working memory of one setting
# A core gains nothing from more, and with one a sweep runs the very program of a single run, rounding and all.
_CPU_SETTINGS = 1
_ACCELERATOR_SETTINGS = 64
_MOST_THREADS = 16


def associate_pack(segments: Segment, video: Array, config: MethodConfig, classes: int) -> Any:
    """`Paths` or `Entities` of videos that lie end to end."""
    if isinstance(config, EntityConfig):
        return find_entities(segments, video, config, classes)
    segments = apart(segments, video)
    if isinstance(config, GreedyConfig):
        return greedy_paths(segments, config)
    return mha_finalize(
        *jax.lax.scan(lambda state, segment: mha_step(state, segment, config), mha_init(config, segments), segments)
    )


def _class_capacity(videos: Mapping[str, Observations], config: MethodConfig) -> int:
    """Only entity association counts votes for classes."""
    return (
        capacity(max((len(video.objects) for video in videos.values()), default=0), 40)
        if isinstance(config, EntityConfig)
        else 0
    )


def _unpack(pack: Pack, result: Any) -> Iterator[tuple[str, Any]]:
    for name, place in pack.places.items():
        own = take(result, place)
        if isinstance(own, Paths):
            own = Paths(np.where(own.root != NONE, own.root - place.start * own.root.shape[-1], NONE), own.score)
        yield name, own


def _in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """The steps of association are too small for XLA to spread over cores, so whole packs are."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(function, items))


@partial(jax.jit, static_argnames=("classes", "mesh"))
def associate_grid(segments: Segment, video: Array, configs: MethodConfig, classes: int, mesh: Mesh) -> Any:
    """The association function: results [packs, settings, ...] from segments [packs, S, ...] and leaves [settings]."""

    def over_settings(pack: tuple[Segment, Array], configs: MethodConfig) -> Any:
        return _mapped(lambda config: associate_pack(*pack, config, classes), configs)

    def over_packs(packs: tuple[Segment, Array], configs: MethodConfig) -> Any:
        return _mapped(lambda pack: over_settings(pack, configs), packs)

    # Each device loops alone. Under automatic sharding they would all vote on every round of every loop.
    split, copied = PartitionSpec(BATCH), PartitionSpec()
    sharded = jax.shard_map(over_packs, mesh=mesh, in_specs=(split, copied), out_specs=split, check_vma=False)
    return sharded((segments, video), configs)


def _mapped(function: Callable[[Any], Any], rows: Any) -> Any:
    """`vmap`, except over a single row: batched gathers and loops cost a CPU more even then."""
    if len(jax.tree.leaves(rows)[0]) > 1:
        return jax.vmap(function)(rows)
    return take(function(take(rows, 0)), None)


def map_settings(
    videos: Mapping[str, Observations], configs: Sequence[MethodConfig], finish: Callable[[str, Any], Any]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields each config's position with {video: finish(video, its result)}. Like configs run together."""
    mesh, groups = make_mesh(jax.local_devices()), defaultdict(list)
    for position, config in enumerate(configs):
        groups[jax.tree.structure(config)].append(position)
    packs = pack_videos(videos)
    for positions in groups.values():
        settings, rounds = _plan(packs, len(positions), mesh)
        classes = _class_capacity(videos, configs[positions[0]])

        def run(
            round_: list[Pack], some: list[int], settings: int = settings, classes: int = classes
        ) -> list[dict[str, Any]]:
            arrays = jax.device_put(stack([pack.arrays(videos) for pack in round_]), split_over(mesh))
            leaves = jax.tree.map(
                lambda leaf: leaf.astype(np.float32), stack([configs[some[row % len(some)]] for row in range(settings)])
            )
            results = jax.device_get(associate_grid(*arrays, leaves, classes, mesh))
            return [
                {
                    name: finish(name, own)
                    for row, pack in enumerate(round_)
                    for name, own in _unpack(pack, take(results, (row, column)))
                }
                for column in range(len(some))
            ]

        for start in range(0, len(positions), settings):
            some = positions[start : start + settings]
            parts = _in_threads(partial(run, some=some), rounds)
            for column, position in enumerate(some):
                yield position, {name: value for part in parts for name, value in part[column].items()}


def _plan(packs: list[Pack], points: int, mesh: Mesh) -> tuple[int, list[list[Pack]]]:
    """How many settings run together, and the packs that do. Short rounds are filled up with empty packs."""
    on_cpu = jax.default_backend() == "cpu"
    memory = 2**30 if on_cpu else (mesh.devices.flat[0].memory_stats() or {}).get("bytes_limit", 2**33) // 16
    fitting = max(
        memory // (_BYTES_AN_OBSERVATION * max((pack.shape[0] * pack.shape[2] for pack in packs), default=1)), 1
    )
    settings = min(points, fitting, _CPU_SETTINGS if on_cpu else _ACCELERATOR_SETTINGS)
    rounds = []
    for shape in dict.fromkeys(pack.shape for pack in packs):
        own = [pack for pack in packs if pack.shape == shape]
        size = mesh.size * (1 if on_cpu else min(max(fitting // settings, 1), -(-len(own) // mesh.size)))
        own += [Pack({}, shape)] * (-len(own) % size)
        rounds += [own[start : start + size] for start in range(0, len(own), size)]
    return settings, rounds
