"""The settings of hypothesis trees, and the published scores of their nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxvrd.association.links import Link, confidence, viou_link
from jaxvrd.core.arrays import Array
from jaxvrd.core.errors import require
from jaxvrd.core.records import Segment
from jaxvrd.core.settings import TracedSettings, attached, setting


class Nodes(NamedTuple):
    """N candidate nodes: each is a new observation, as the next of some path."""

    links: Array  # [N, 2], from the path's last subject and object to the observation's
    scores: Array  # [N, 3], the observation's c_s, c_p, c_o
    triplets: Array  # [N, 3]
    features: Array  # [N, 2, F], of its subject and object
    misses: Array  # [N], the segments between it and the path's last observation


def affinity(link: Array, confidence: Array, config: "TreeConfig") -> Array:
    """Returns the value that the gate tests, for a subject or an object."""
    return config.alpha * link + config.beta * confidence


def mha_node_score(nodes: Nodes, config: "TreeConfig") -> Array:
    """The published score [N] of a node: (a_s + a_o + gamma * c_p) / (2 + gamma), with a = alpha * link + beta * c.

    Args:
        nodes: the candidates.
        config: holds alpha, beta and gamma.

    Example:
        >>> def node_score(nodes, config):
        ...     return mha_node_score(nodes, config) - 0.1 * nodes.misses
        >>> len(mha_paths(observations.segments, MHAConfig(node_score=node_score)).tolist())
        2
    """
    subject = affinity(nodes.links[:, 0], nodes.scores[:, 0], config)
    object_ = affinity(nodes.links[:, 1], nodes.scores[:, 2], config)
    return (subject + object_ + config.gamma * nodes.scores[:, 1]) / (2 + config.gamma)


def mha_root_score(segment: Segment, config: "TreeConfig") -> Array:
    """The published score [O] of each observation as a tree's root: c_s * c_p * c_o / 10**scale.

    Args:
        segment: the newest one.
        config: holds scale.

    Example:
        >>> round(float(mha_root_score(segment, MHAConfig(scale=1))[0]), 4)
        0.0648
    """
    return confidence(segment.scores) * 10**-config.scale


@dataclass(frozen=True)
class TreeConfig(TracedSettings):
    """The settings that `mha_step` reads. `MHAConfig` and `MHRAConfig` share them."""

    alpha: float = setting(0.6, "The weight of a link.", 0)
    beta: float = setting(0.4, "The weight of the subject's and the object's confidence.", 0)
    gamma: float = setting(0.6, "The weight of the predicate's confidence.", 0)
    gate: float = setting(0.5, "What alpha * link + beta * confidence must exceed, for subject and object.", 0)
    scale: float = setting(0.0, "A root's score is divided by 10 ** scale.", -20, 20)
    leaves: int = setting(5, "The paths that a tree keeps.", 1, 32)
    depth: int = setting(2, "The segments that a decision stays open.", 1, 8)
    misses: int = setting(3, "The segments in a row that a path may miss.", 0, 32)
    link: Link = attached(viou_link)
    node_score: Callable[[Nodes, Any], Array] = attached(mha_node_score)
    root_score: Callable[[Segment, Any], Array] = attached(mha_root_score)
    params: Any = attached(None, traced=True)  # any pytree, which the three functions may read

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("link", "node_score", "root_score"):
            require(callable(getattr(self, name)), f"{name} must be a function. See docs/studies.md.")
        for leaf in jax.tree.leaves(self.params):
            is_number = isinstance(leaf, Real | np.generic | np.ndarray | jax.Array)
            require(is_number, "params must hold only numbers and arrays. Keep anything else in the functions.")

    @property
    def record_rows(self) -> int:
        """The number of rows, C, in a `StepRecord`."""
        return max(1, self.depth - 1 - self.misses)

    @property
    def has_custom_functions(self) -> bool:
        return (self.link, self.node_score, self.root_score) != (viou_link, mha_node_score, mha_root_score)
