"""MHA's second move: every path gives way to its children, and each tree keeps its best."""

from functools import reduce

import jax
import jax.numpy as jnp

from jaxvrd.association.indexing import first_true, lookup, pick
from jaxvrd.association.mha.forest import Forest, Leaves, leaf_ends, lengths
from jaxvrd.association.mha.gating import Children
from jaxvrd.core.arrays import NONE, Array


def grow(state: Forest, children: Children) -> tuple[Leaves, Array]:
    """Every tree's best paths with one more level [D, L, T], and their scores [L, T], which are -inf for none."""
    parts = [_grow_branching(state, children)] if len(state.leaves.nodes) else []
    if state.leaves.alive.shape[1] < len(state.trees.root):
        parts.append(_grow_single(state, children))
    return jax.tree.map(lambda *fields: jnp.concatenate(fields, -1), *parts)


def _sums(total: Array, nodes: Array, scores: Array) -> Array:
    return total + jnp.where(nodes != NONE, scores, 0)


def _means(totals: Array, count: Array, alive: Array, nodes: Array, ranks: Array) -> Array:
    """The scores of paths with their child of some rank; -inf for none. A path with no child goes on as it is."""
    means = jax.lax.stop_gradient(totals) / (count + (nodes != NONE)).astype(jnp.float32)  # they only rank
    return jnp.where(alive & ((nodes != NONE) | (ranks == 0)), means, -jnp.inf)


def _grow_single(state: Forest, children: Children) -> tuple[Leaves, Array]:
    """A tree with one path stands in the slot of that path's end, and its children are already in order."""
    own = slice(state.leaves.alive.shape[1], None)
    nodes, total = children.nodes[:, own], state.trees.total[own]
    totals = _sums(total, nodes, children.scores[:, own])
    ranks = jnp.arange(len(nodes))[:, None]
    means = _means(totals, state.trees.count[own], state.trees.root[own] != NONE, nodes, ranks)
    missed = len(state.leaves.nodes), *nodes.shape
    return _deeper(jnp.full(missed, NONE, jnp.int32), jnp.broadcast_to(total, missed), nodes, totals, means)


def _grow_branching(state: Forest, children: Children) -> tuple[Leaves, Array]:
    """Each path's children are in order, so merging those lists gives a tree's best paths."""
    old, ends = state.leaves, leaf_ends(state)
    leaves, recent = children.nodes.shape
    counts = lengths(state.trees, old)[-1]

    def child(ranks: Array, ends: Array) -> tuple[Array, Array]:
        nodes, scores = (lookup(field.ravel(), ranks * recent + ends) for field in (children.nodes, children.scores))
        return jnp.where(ends < recent, nodes, NONE), scores

    def take_best(ranks: jax.Array, _: None) -> tuple[jax.Array, tuple[Array, Array, Array]]:
        """`ranks` [L, B] counts the children of each path that are taken already."""
        nodes, scores = child(ranks, ends)
        means = _means(_sums(old.totals[-1], nodes, scores), counts, old.alive, nodes, ranks)
        best = reduce(jnp.maximum, means)
        parent = first_true(means == best, 0)
        return ranks + (jnp.arange(leaves)[:, None] == parent), (parent, pick(ranks, parent), best)

    parents, ranks, means = jax.lax.scan(take_best, jnp.zeros_like(ends), length=leaves)[1]
    nodes, scores = child(ranks, pick(ends[None], parents))
    old_nodes, old_totals = pick(old.nodes[:, None], parents), pick(old.totals[:, None], parents)
    return _deeper(old_nodes, old_totals, nodes, _sums(old_totals[-1], nodes, scores), means)


def _deeper(old_nodes: Array, old_totals: Array, nodes: Array, totals: Array, means: Array) -> tuple[Leaves, Array]:
    levels = jnp.concatenate([old_nodes, nodes[None]]), jnp.concatenate([old_totals, totals[None]])
    return Leaves(*levels, means > -jnp.inf), means
