"""The state of Multiple Hypothesis Association, as padded arrays.

    O  observations in a segment        D  depth
    K  tracklets in a segment           L  leaves
    M  misses + 1, the segments within a path's reach
    T  tree slots: O for each of the last max(M, D - 1) segments

An observation's *node id* is segment * O + index. Chosen paths share no observation, so a tree is
stored at its chosen path's last one: slot age * O + index. No tree is ever dropped.

The *window* is the last D - 1 segments, whose decisions are still open. Everything before it is
*settled*, and alike for all paths of a tree. A tree whose chosen path has no node in the window has
no other path, so only the first B = (D - 1) * O slots need leaves.
"""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp

from jaxvrd.association.links import TrackletSet
from jaxvrd.association.paths import StepRecord
from jaxvrd.core.arrays import NONE, Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Recent:
    """The last M segments, newest first: all that gating needs of the past."""

    tracklets: TrackletSet  # M * K
    triplets: Array  # [M, O, 3], NONE in padding
    pairs: Array  # [M, O, 2], the subject's and the object's tracklet within its segment

    @classmethod
    def blank(cls, reach: int, tracklets: int, width: int, features: int) -> "Recent":
        """Makes the value that a video starts with."""
        none = jnp.full((reach, width, 3), NONE, jnp.int32)
        return cls(TrackletSet.blank(reach * tracklets, features), none, none[..., :2])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Trees:
    """Each tree's identity and its settled part."""

    root: Array  # [T], the root's node id, which is also the birth order; NONE in an empty slot
    total: Array  # [T], the sum of the settled nodes' scores
    count: Array  # [T], their number
    last: Array  # [T], the last one's node id


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Leaves:
    """The open part of each path, best first. Levels run from the oldest segment to the newest."""

    nodes: Array  # [levels, L, trees], the observation's index, or NONE for a miss
    totals: Array  # [levels, L, trees], the path's sum of scores up to that level
    alive: Array  # [L, trees]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Forest:
    """The state between two segments. Its size does not depend on the video's length.

    It has room for O trees, one for each observation, from each of the last max(misses + 1, depth - 1) segments.
    """

    step: Array  # [], the number of segments seen
    video: Array  # [], the last one's video, where several lie end to end
    recent: Recent  # the last misses + 1 segments
    trees: Trees  # each tree's root and the settled part of its paths
    leaves: Leaves  # the part of each path that lies in the last depth - 1 segments
    pending: StepRecord  # the chosen paths' nodes in those segments


@partial(jax.jit, static_argnums=range(6))  # one jitted call is faster than making twenty arrays one by one
def empty_forest(leaves: int, depth: int, misses: int, tracklets: int, width: int, features: int) -> Forest:
    reach = misses + 1
    window = depth - 1
    slots = max(reach, window) * width
    paths = leaves, window * width

    def none(*shape: int) -> jax.Array:
        return jnp.full(shape, NONE, jnp.int32)

    def zeros(*shape: int) -> jax.Array:
        return jnp.zeros(shape, jnp.float32)

    return Forest(
        step=jnp.zeros((), jnp.int32),
        video=jnp.zeros((), jnp.int32),
        recent=Recent.blank(reach, tracklets, width, features),
        trees=Trees(none(slots), zeros(slots), jnp.zeros(slots, jnp.int32), none(slots)),
        leaves=Leaves(none(window, *paths), zeros(window, *paths), jnp.zeros(paths, bool)),
        pending=StepRecord.blank(window, width),
    )


def path_lengths(trees: Trees, leaves: Leaves) -> Array:
    """Counts each path's nodes up to each level, as [levels, L, trees]."""
    counts = [trees.count[: leaves.alive.shape[1]]]
    for nodes in leaves.nodes:
        counts.append(counts[-1] + (nodes != NONE))
    return jnp.stack(counts[1:])


def last_nodes(last: Array, nodes: Array, newest: Array, width: int) -> Array:
    """Returns the node id that each path ends in, from its settled `last` and its nodes up to segment `newest`."""
    for level, row in enumerate(nodes):
        last = jnp.where(row != NONE, (newest - len(nodes) + 1 + level) * width + row, last)
    return last


def leaf_ends(state: Forest) -> Array:
    """Returns the slot [L, B] of each open path's last observation. It is M * O or more if the path cannot grow."""
    width = state.recent.triplets.shape[1]
    branching = state.leaves.alive.shape[1]
    last = last_nodes(state.trees.last[:branching], state.leaves.nodes, state.step - 1, width)
    return jnp.where(state.leaves.alive, slot_of(last, state.step - 1, width), len(state.trees.root))


def slot_of(node: Array, newest: Array, width: int) -> Array:
    """Turns a node id into its slot, age * O + index."""
    return (newest - node // width) * width + node % width
