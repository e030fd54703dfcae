"""Association under one setting or many: `vmap` over settings and packs of videos, split over devices."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, pairwise
from typing import Any, TypeVar, cast

import jax
import numpy as np
from jax.sharding import Mesh

from jaxvrd.association.associator import Association, Associator
from jaxvrd.association.compiled import Structure, associate_grid, scan_steps, split_numbers
from jaxvrd.association.packing import Pack, pack_videos
from jaxvrd.core.arrays import Array, batched, capacity, round_up, stack, take
from jaxvrd.core.devices import make_mesh, split_over
from jaxvrd.core.records import Observations, Segment

Result = TypeVar("Result")
_BYTES_PER_OBSERVATION = 1024  # an upper estimate of the working memory of one setting
# Settings that run together. A CPU gains nothing from more than one, and with one a sweep rounds as a single run does.
_CPU_SETTINGS = 1
_ACCELERATOR_SETTINGS = 64
_MAX_THREADS = 16
_MAX_WINDOW = 128  # segments; the last window is filled up with empty ones


def map_settings(
    videos: Mapping[str, Observations], associators: Sequence[Associator], finish: Callable[[str, Association], Result]
) -> Iterator[tuple[int, dict[str, Result]]]:
    """Runs each associator on all videos, and yields its position with {video: finish(video, result)}.

    Associators that differ only in their numbers run together.
    """
    mesh = make_mesh(jax.local_devices())
    groups = defaultdict(list)
    for position, associator in enumerate(associators):
        structure, numbers = split_numbers(associator)
        groups[structure].append((position, numbers))
    together = all(getattr(associator, "SEPARATES_VIDEOS", False) for associator in associators)
    packs = pack_videos(videos, together)

    def load(packs: tuple[Pack, ...]) -> Segment:
        return jax.device_put(stack([pack.segments(pack.table(videos)) for pack in packs]), split_over(mesh))

    loaded = cache(load) if len(associators) > 1 else load

    def run(structure: Structure, numbers: list[Any], columns: int, packs: tuple[Pack, ...]) -> list[dict[str, Result]]:
        """Returns {video: result} for each of the first `columns` settings."""
        windowed = packs[0].shape.segments > packs[0].window
        grid = None if windowed else jax.device_get(associate_grid(loaded(packs), numbers, structure, mesh))
        found: list[dict[str, Result]] = [{} for _ in range(columns)]
        for row, pack in enumerate(packs):
            if not pack.places:
                continue
            for column in range(columns):
                if windowed:
                    result = _associate_in_windows(pack, videos, take(numbers, column), structure)
                else:
                    result = take(cast(Association, grid), (row, column))
                found[column] |= {name: finish(name, result.select(place)) for name, place in pack.places.items()}
        return found

    def start(pool: ThreadPoolExecutor) -> Iterator[tuple[list[int], list[Future]]]:
        """Starts each batch of settings in turn, and yields their positions with one job for each batch of packs."""
        for structure, members in groups.items():
            _, first_numbers = members[0]
            batch_size, pack_batches = _plan_batches(packs, len(members) if first_numbers else 1, mesh)
            for batch in batched(members, batch_size):
                # A short batch repeats its settings, so that nothing is compiled again.
                numbers = stack([batch[row % len(batch)][1] for row in range(batch_size)])
                jobs = [pool.submit(run, structure, numbers, len(batch), pack_batch) for pack_batch in pack_batches]
                yield [position for position, _ in batch], jobs

    # The steps of association are too small for XLA to spread over cores, so each thread takes whole packs.
    # The extra thread keeps a core busy while another thread waits for the GIL.
    with ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, _MAX_THREADS)) as pool:
        # The next batch starts before this one is awaited, so no core idles in between.
        for (positions, jobs), _ in pairwise(chain(start(pool), [([], [])])):
            for column, position in enumerate(positions):
                found = {name: value for job in jobs for name, value in job.result()[column].items()}
                yield position, {name: found[name] for name in videos}


def _associate_in_windows(
    pack: Pack, videos: Mapping[str, Observations], numbers: list[Array], structure: Structure
) -> Association:
    """Associates a pack that is too large to pad at once, a window of segments at a time."""
    associator = structure.with_numbers(numbers)
    table = pack.table(videos)
    state = None
    records = []
    length = min(capacity(pack.window // 2, 1), _MAX_WINDOW)
    for begin in range(0, len(table), length):
        segments = pack.segments(table, begin, length)
        if state is None:
            state = associator.init(segments)
        state, window_records = scan_steps(state, segments, numbers, structure)
        records.append(jax.device_get(window_records))
    joined = jax.tree.map(lambda *parts: np.concatenate(parts), *records)
    return jax.device_get(associator.finalize(state, joined))


def _plan_batches(packs: list[Pack], total_settings: int, mesh: Mesh) -> tuple[int, list[tuple[Pack, ...]]]:
    """Returns how many settings run together, and the batches of packs. Empty packs fill up a short batch."""
    on_cpu = jax.default_backend() == "cpu"
    memory = 2**30 if on_cpu else (mesh.devices.flat[0].memory_stats() or {}).get("bytes_limit", 2**33) // 16
    largest = max((pack.shape.segments * pack.shape.observations for pack in packs), default=1)
    runs_in_memory = max(memory // (_BYTES_PER_OBSERVATION * largest), 1)
    settings = min(total_settings, runs_in_memory, _CPU_SETTINGS if on_cpu else _ACCELERATOR_SETTINGS)
    packs_per_device = 1 if on_cpu else runs_in_memory // settings
    batches: list[tuple[Pack, ...]] = []
    for shape in dict.fromkeys(pack.shape for pack in packs):
        same_shape = [pack for pack in packs if pack.shape == shape]
        size = min(mesh.size * packs_per_device, round_up(len(same_shape), mesh.size))
        padding = [Pack({}, shape)] * (-len(same_shape) % size)
        batches += map(tuple, batched(same_shape + padding, size))
    return settings, batches
