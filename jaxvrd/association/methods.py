"""Runs any association method on whole videos."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxvrd.association.config import EntityConfig, GreedyConfig, MethodConfig, MHAConfig
from jaxvrd.association.entity import entity_relations, find_entities
from jaxvrd.association.greedy import greedy_paths
from jaxvrd.association.links import NONE
from jaxvrd.association.mha import mha_finalize, mha_init, mha_step
from jaxvrd.association.packing import Pack, apart, pack_videos
from jaxvrd.association.paths import Paths
from jaxvrd.association.trajectories import path_relations
from jaxvrd.devices import capacity, take
from jaxvrd.errors import require
from jaxvrd.geometry import Array
from jaxvrd.records import Observations, Segment, VideoRelations

_MOST_THREADS = 16


@partial(jax.jit, static_argnames="classes")
def associate_pack(segments: Segment, video: Array, config: MethodConfig, classes: int) -> Any:
    """The association function: `Paths` or `Entities` of videos that lie end to end."""
    if isinstance(config, EntityConfig):
        return find_entities(segments, video, config, classes)
    segments = apart(segments, video)
    if isinstance(config, GreedyConfig):
        return greedy_paths(segments, config)
    return mha_finalize(
        *jax.lax.scan(lambda state, segment: mha_step(state, segment, config), mha_init(config, segments), segments)
    )


def class_capacity(videos: Mapping[str, Observations], config: MethodConfig) -> int:
    """Only entity association counts votes for classes."""
    return (
        capacity(max((len(video.objects) for video in videos.values()), default=0), 40)
        if isinstance(config, EntityConfig)
        else 0
    )


def unpack(pack: Pack, result: Any) -> Iterator[tuple[str, Any]]:
    for name, place in pack.places.items():
        own = take(result, place)
        if isinstance(own, Paths):
            own = Paths(np.where(own.root != NONE, own.root - place.start * own.root.shape[-1], NONE), own.score)
        yield name, own


def to_relations(video: Observations, result: Any, top: int = 200) -> VideoRelations:
    """One video's `Paths` as its best relations, best first. With `top` 0, all of them."""
    result = jax.device_get(result)
    return path_relations(video, result, top) if isinstance(result, Paths) else entity_relations(video, result, top)


def in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """The steps of association are too small for XLA to spread over cores, so whole packs are."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(function, items))


def _map_videos(
    videos: Mapping[str, Observations], config: MethodConfig, finish: Callable[[Observations, Any], Any]
) -> dict[str, Any]:
    require(
        isinstance(config, EntityConfig | MHAConfig | GreedyConfig),
        "config must be an EntityConfig, MHAConfig or GreedyConfig.",
    )
    classes = class_capacity(videos, config)

    def run(pack: Pack) -> list[tuple[str, Any]]:
        result = jax.device_get(associate_pack(*pack.arrays(videos), config, classes))
        return [(name, finish(videos[name], own)) for name, own in unpack(pack, result)]

    found = dict(item for part in in_threads(run, pack_videos(videos)) for item in part)
    return {name: found[name] for name in videos}


def find_paths(videos: Mapping[str, Observations], config: MHAConfig | GreedyConfig) -> dict[str, Paths]:
    """Which observations form which path in each video, without building trajectories."""
    require(not isinstance(config, EntityConfig), "Entity association has no paths of observations. Use associate.")
    return _map_videos(videos, config, lambda _, paths: paths)


def associate(
    videos: Mapping[str, Observations], config: MethodConfig | None = None, top: int = 200
) -> dict[str, VideoRelations]:
    """Each video's best relations, best first; with `top` 0, all. The config's type picks the method."""
    require(top >= 0, f"top must be 0 or more, not {top}.")
    return _map_videos(videos, config or EntityConfig(), partial(to_relations, top=top))
