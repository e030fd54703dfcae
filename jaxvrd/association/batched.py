"""Association under many settings at once: `vmap` over settings and packs of videos, with the packs split over devices."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxvrd.association.config import MethodConfig
from jaxvrd.association.methods import associate_pack, class_capacity, in_threads, unpack
from jaxvrd.association.packing import Pack, pack_videos
from jaxvrd.devices import BATCH, make_mesh, split_over, stack, take
from jaxvrd.geometry import Array
from jaxvrd.records import Observations, Segment

_BYTES_AN_OBSERVATION = 1024  # a generous figure for the working memory of one setting
_CPU_SETTINGS = 4  # a core gains nothing from more, and loses its cache
_ACCELERATOR_SETTINGS = 64


@partial(jax.jit, static_argnames=("classes", "mesh"))
def associate_grid(segments: Segment, video: Array, configs: MethodConfig, classes: int, mesh: Mesh) -> Any:
    """Results [packs, settings, ...] from segments [packs, S, ...] and a config whose leaves are [settings]."""
    over_settings = jax.vmap(partial(associate_pack, classes=classes), (None, None, 0))
    # Each device loops alone. Under automatic sharding they would all vote on every round of every loop.
    specs = PartitionSpec(BATCH), PartitionSpec(BATCH), PartitionSpec()
    return jax.shard_map(
        jax.vmap(over_settings, (0, 0, None)), mesh=mesh, in_specs=specs, out_specs=specs[0], check_vma=False
    )(segments, video, configs)


def map_settings(
    videos: Mapping[str, Observations], configs: Sequence[MethodConfig], finish: Callable[[str, Any], Any]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields each config's position with {video: finish(video, its result)}. Configs with the same static fields run together."""
    mesh, groups = make_mesh(jax.local_devices()), defaultdict(list)
    for position, config in enumerate(configs):
        groups[jax.tree.structure(config)].append(position)
    packs = pack_videos(videos)
    for positions in groups.values():
        settings, rounds = _plan(packs, len(positions), mesh)
        classes = class_capacity(videos, configs[positions[0]])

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
                    for name, own in unpack(pack, take(results, (row, column)))
                }
                for column in range(len(some))
            ]

        for start in range(0, len(positions), settings):
            some = positions[start : start + settings]
            parts = in_threads(partial(run, some=some), rounds)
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
