"""MHA's growth: extends every path by its children, and keeps each tree's best paths."""

from functools import reduce

import jax
import jax.numpy as jnp

from jaxvrd.association.indexing import first_true, lookup, pick
from jaxvrd.association.mha.forest import Forest, Leaves, leaf_ends, path_lengths
from jaxvrd.association.mha.gating import Children
from jaxvrd.core.arrays import NONE, Array


def grow(state: Forest, children: Children) -> tuple[Leaves, Array]:
    """Returns every tree's best paths with one more level [D, L, T], and their scores [L, T], -inf for no path."""
    parts = [_grow_branching(state, children)] if len(state.leaves.nodes) else []
    if state.leaves.alive.shape[1] < len(state.trees.root):
        parts.append(_grow_single(state, children))
    return jax.tree.map(lambda *fields: jnp.concatenate(fields, -1), *parts)


def _add_child_scores(total: Array, nodes: Array, scores: Array) -> Array:
    return total + jnp.where(nodes != NONE, scores, 0)


def _mean_scores(totals: Array, count: Array, alive: Array, nodes: Array, ranks: Array) -> Array:
    """Scores each path with its child of the given rank, or gives -inf. A path without any child stays as it is."""
    means = jax.lax.stop_gradient(totals) / (count + (nodes != NONE)).astype(jnp.float32)  # used only for ranking
    return jnp.where(alive & ((nodes != NONE) | (ranks == 0)), means, -jnp.inf)


def _grow_single(state: Forest, children: Children) -> tuple[Leaves, Array]:
    """Grows the trees that have one path. Each is in the slot of that path's end, whose children are sorted."""
    slots = slice(state.leaves.alive.shape[1], None)
    nodes = children.nodes[:, slots]
    total = state.trees.total[slots]
    totals = _add_child_scores(total, nodes, children.scores[:, slots])
    ranks = jnp.arange(len(nodes))[:, None]
    means = _mean_scores(totals, state.trees.count[slots], state.trees.root[slots] != NONE, nodes, ranks)
    window = len(state.leaves.nodes), *nodes.shape  # these paths missed every segment of the window
    return _append_level(jnp.full(window, NONE, jnp.int32), jnp.broadcast_to(total, window), nodes, totals, means)


def _grow_branching(state: Forest, children: Children) -> tuple[Leaves, Array]:
    """Grows the trees that may have several paths, by merging the sorted children of their paths."""
    old = state.leaves
    ends = leaf_ends(state)
    leaves, recent = children.nodes.shape
    counts = path_lengths(state.trees, old)[-1]

    def child(ranks: Array, ends: Array) -> tuple[Array, Array]:
        nodes, scores = (lookup(field.ravel(), ranks * recent + ends) for field in (children.nodes, children.scores))
        return jnp.where(ends < recent, nodes, NONE), scores

    def take_best(ranks: jax.Array, _: None) -> tuple[jax.Array, tuple[Array, Array, Array]]:
        """Takes each tree's best remaining child. `ranks` [L, B] counts the children of each path taken so far."""
        nodes, scores = child(ranks, ends)
        means = _mean_scores(_add_child_scores(old.totals[-1], nodes, scores), counts, old.alive, nodes, ranks)
        best = reduce(jnp.maximum, means)
        parent = first_true(means == best, 0)
        return ranks + (jnp.arange(leaves)[:, None] == parent), (parent, pick(ranks, parent), best)

    parents, ranks, means = jax.lax.scan(take_best, jnp.zeros_like(ends), length=leaves)[1]
    nodes, scores = child(ranks, pick(ends[None], parents))
    old_nodes, old_totals = pick(old.nodes[:, None], parents), pick(old.totals[:, None], parents)
    return _append_level(old_nodes, old_totals, nodes, _add_child_scores(old_totals[-1], nodes, scores), means)


def _append_level(
    old_nodes: Array, old_totals: Array, nodes: Array, totals: Array, means: Array
) -> tuple[Leaves, Array]:
    levels = jnp.concatenate([old_nodes, nodes[None]]), jnp.concatenate([old_totals, totals[None]])
    return Leaves(*levels, means > -jnp.inf), means
