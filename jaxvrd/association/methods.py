"""Runs any associator on whole videos."""

from collections.abc import Mapping
from typing import cast

import jax

from jaxvrd.association.associator import Association, Associator
from jaxvrd.association.batched import map_settings
from jaxvrd.association.config import METHODS, AssociationConfig
from jaxvrd.association.mhra import PairPaths
from jaxvrd.association.paths import Paths
from jaxvrd.core.errors import require
from jaxvrd.core.records import Observations, VideoRelations


def associate(
    videos: Mapping[str, Observations], config: Associator | None = None, top: int = 200
) -> dict[str, VideoRelations]:
    """Joins each video's observations into relations, on all of this host's cores and devices.

    Args:
        videos: by id, as `read_segments` gives them.
        config: `EntityConfig` (the default), `MHAConfig`, `GreedyConfig`, or your own `Associator`.
        top: relations kept for a video; 0 keeps all.

    Returns:
        Each video's relations, best first.

    Example:
        >>> best = associate({"park": observations}, MHAConfig())["park"][0]
        >>> best.subject, best.predicate, best.object, best.begin, best.end
        ('dog', 'chase', 'ball', 0, 105)
    """
    require(top >= 0, f"top must be 0 or more, not {top}.")
    associator = AssociationConfig().associator if config is None else METHODS.build(config)
    # A video without observations may lack the features that the method reads.
    observed = {name: video for name, video in videos.items() if video.table.mask.any()}
    ((_, found),) = map_settings(observed, [associator], lambda name, result: result.relations(videos[name], top))
    return {name: found[name] if name in found else VideoRelations.empty(videos[name].vocabulary) for name in videos}


def find_paths(videos: Mapping[str, Observations], config: Associator) -> dict[str, Paths]:
    """Finds which observations form which path in each video. It is `associate` without the boxes.

    Args:
        videos: by id.
        config: an associator that gives `Paths`, as all shipped ones do but `EntityConfig`.

    Example:
        >>> len(find_paths({"park": observations}, GreedyConfig())["park"].tolist())
        2
    """

    def as_paths(name: str, result: Association) -> Paths:
        if isinstance(result, PairPaths):
            return result.split(videos[name].table)
        require(isinstance(result, Paths), "This method has no paths of observations. Use associate.")
        return cast(Paths, result)

    ((_, found),) = map_settings(videos, [METHODS.build(config)], as_paths)
    return found


def to_relations(video: Observations, result: Association, top: int = 200) -> VideoRelations:
    """Turns the result of `mha_finalize` or of an associator's `finalize` into one video's relations, best first.

    Args:
        video: the observations that were associated.
        result: such as their `Paths`.
        top: relations kept; 0 keeps all.

    Example:
        >>> paths = greedy_paths(observations.segments, GreedyConfig())
        >>> [relation.predicate for relation in to_relations(observations, paths)]
        ['chase', 'watch']
    """
    return jax.device_get(result).relations(video, top)
