"""Runs any association method on whole videos."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax

from jaxvrd.association.batched import map_settings
from jaxvrd.association.config import EntityConfig, GreedyConfig, MethodConfig, MHAConfig
from jaxvrd.association.entity import entity_relations
from jaxvrd.association.paths import Paths
from jaxvrd.association.trajectories import path_relations
from jaxvrd.errors import require
from jaxvrd.records import Observations, VideoRelations


def to_relations(video: Observations, result: Any, top: int = 200) -> VideoRelations:
    """One video's `Paths` as its best relations, best first. With `top` 0, all of them."""
    result = jax.device_get(result)
    return path_relations(video, result, top) if isinstance(result, Paths) else entity_relations(video, result, top)


def _map_videos(
    videos: Mapping[str, Observations], config: MethodConfig, finish: Callable[[Observations, Any], Any]
) -> dict[str, Any]:
    require(
        isinstance(config, EntityConfig | MHAConfig | GreedyConfig),
        "config must be an EntityConfig, MHAConfig or GreedyConfig.",
    )
    ((_, found),) = map_settings(videos, [config], lambda name, result: finish(videos[name], result))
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
