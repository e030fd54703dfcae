"""Association under one setting or many: `vmap` over settings and packs of videos, split over devices."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, pairwise, product
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh

from jaxvrd.association.associator import Association, Associator
from jaxvrd.association.compiled import Structure, associate_grid, scan_steps, split_numbers
from jaxvrd.association.packing import Pack, pack_videos
from jaxvrd.core.arrays import Array, batched, capacity, stack, take
from jaxvrd.core.devices import make_mesh, split_over
from jaxvrd.core.records import Observations, Segment

Result = TypeVar("Result")
_BYTES_AN_OBSERVATION = 1024  # a generous figure for the working memory of one setting
# A core gains nothing from more, and with one a sweep runs the very program of a single run, rounding and all.
_CPU_SETTINGS = 1
_ACCELERATOR_SETTINGS = 64
_MOST_THREADS = 16
_LONGEST_WINDOW = 128  # segments; the last window is filled up with empty ones


def map_settings(
    videos: Mapping[str, Observations], associators: Sequence[Associator], finish: Callable[[str, Association], Result]
) -> Iterator[tuple[int, dict[str, Result]]]:
    """Yields each associator's position with {video: finish(video, its result)}. Like ones run together."""
    mesh = make_mesh(jax.local_devices())
    groups = defaultdict(list)
    for position, associator in enumerate(associators):
        structure, numbers = split_numbers(associator)
        groups[structure].append((position, numbers))
    packs = pack_videos(videos, all(getattr(associator, "SEPARATES_VIDEOS", False) for associator in associators))

    def load(packs: tuple[Pack, ...]) -> Segment:
        return jax.device_put(stack([pack.segments(pack.table(videos)) for pack in packs]), split_over(mesh))

    loaded = cache(load) if len(associators) > 1 else load

    def run(structure: Structure, numbers: list[Any], columns: int, packs: tuple[Pack, ...]) -> list[dict[str, Result]]:
        windowed = packs[0].shape.segments > packs[0].window
        grid = None if windowed else jax.device_get(associate_grid(loaded(packs), numbers, structure, mesh))
        found: list[dict[str, Result]] = [{} for _ in range(columns)]
        for row, column in product((row for row, pack in enumerate(packs) if pack.places), range(columns)):
            if grid is None:
                own = _in_windows(packs[row], videos, take(numbers, column), structure)
            else:
                own = take(grid, (row, column))
            found[column] |= {name: finish(name, own.select(place)) for name, place in packs[row].places.items()}
        return found

    def start(pool: ThreadPoolExecutor) -> Iterator[tuple[list[int], list[Future]]]:
        """Each batch of settings in turn: their positions, and a job for each round of packs."""
        for structure, members in groups.items():
            settings, rounds = _plan(packs, len(members) if members[0][1] else 1, mesh)
            for some in batched(members, settings):
                numbers = stack([some[row % len(some)][1] for row in range(settings)])
                jobs = [pool.submit(run, structure, numbers, len(some), own) for own in rounds]
                yield [position for position, _ in some], jobs

    # The steps of association are too small for XLA to spread over cores, so whole packs are.
    # The extra thread keeps a core busy while another thread waits for the GIL.
    with ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, _MOST_THREADS)) as pool:
        # The next batch starts before this one is awaited, so no core idles in between.
        for (positions, jobs), _ in pairwise(chain(start(pool), [([], [])])):
            for column, position in enumerate(positions):
                found = {name: value for job in jobs for name, value in job.result()[column].items()}
                yield position, {name: found[name] for name in videos}


def _in_windows(
    pack: Pack, videos: Mapping[str, Observations], numbers: list[Array], structure: Structure
) -> Association:
    """The result of a pack that is too large to pad at once."""
    table, state, records = pack.table(videos), None, []
    length = min(capacity(pack.window // 2, 1), _LONGEST_WINDOW)
    for begin in range(0, len(table), length):
        segments = pack.segments(table, begin, length)
        state = structure.filled(numbers).init(segments) if state is None else state
        state, own = scan_steps(state, segments, numbers, structure)
        records.append(jax.device_get(own))
    joined = jax.tree.map(lambda *parts: np.concatenate(parts), *records)
    return jax.device_get(structure.filled(numbers).finalize(state, joined))


def _plan(packs: list[Pack], points: int, mesh: Mesh) -> tuple[int, list[tuple[Pack, ...]]]:
    """How many settings run together, and the packs that do. Short rounds are filled up with empty packs."""
    on_cpu = jax.default_backend() == "cpu"
    memory = 2**30 if on_cpu else (mesh.devices.flat[0].memory_stats() or {}).get("bytes_limit", 2**33) // 16
    largest = max((pack.shape.segments * pack.shape.observations for pack in packs), default=1)
    fitting = max(memory // (_BYTES_AN_OBSERVATION * largest), 1)
    settings = min(points, fitting, _CPU_SETTINGS if on_cpu else _ACCELERATOR_SETTINGS)
    rounds: list[tuple[Pack, ...]] = []
    for shape in dict.fromkeys(pack.shape for pack in packs):
        own = [pack for pack in packs if pack.shape == shape]
        size = mesh.size * (1 if on_cpu else min(max(fitting // settings, 1), -(-len(own) // mesh.size)))
        rounds += map(tuple, batched(own + [Pack({}, shape)] * (-len(own) % size), size))
    return settings, rounds
