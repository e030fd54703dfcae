"""MHA's global hypothesis: one path for each tree, and no observation in two.

The definition is a sequential pass, best path first. Here all trees choose at once, each avoiding the
observations held by a choice that outranks its own, and repeat until nothing changes. The best choice
is final after one round, the next after two at the latest, and so on: the fixed point is the
sequential pass's result, and it takes only as many rounds as the longest chain of conflicts.

In this file the index O, one past the last, stands for no observation.
"""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxvrd.association.indexing import first_true, fixed_point, lookup, pick
from jaxvrd.association.mha.forest import Leaves, Trees, lengths
from jaxvrd.core.arrays import NONE, Array

_LATEST = jnp.iinfo(jnp.int32).max


class Choice(NamedTuple):
    leaf: Array  # [T]
    levels: Array  # [T], how many of its D levels the chosen path keeps; fewer than D if it was cut


class Holders(NamedTuple):
    """The best claim on each observation of one level, and an entry for no observation that nothing claims."""

    score: Array  # [O + 1]
    root: Array  # [O + 1]


def select_global_hypothesis(trees: Trees, leaves: Leaves, scores: Array, width: int) -> Choice:
    """Each tree's path, from the grown leaves [D, L, T] and their scores [L, T]."""
    depth, count, _ = leaves.nodes.shape
    branching = (depth - 1) * width
    nodes = jnp.where(leaves.nodes != NONE, leaves.nodes, width)
    earlier = nodes[:-1, :, :branching]  # only these trees have nodes before the newest segment

    def held_by(leaf: Array, level: Array) -> Array:
        return jnp.where(leaf < count, pick(level, leaf), width)

    def unblocked(leaf: Array, level: Array) -> Array:
        leaf, own, roots = (field[..., : level.shape[1]] for field in (leaf, scores, trees.root))
        return ~_outranked(_holders(held_by(leaf, level), pick(own, leaf), roots, width), level, own, roots)

    def choose_whole(leaf: Array) -> Array:
        free = leaves.alive & unblocked(leaf, nodes[-1])
        early = reduce(jnp.logical_and, [unblocked(leaf, level) for level in earlier], free[:, :branching])
        return jnp.concatenate([first_true(early, 0), first_true(free[:, branching:], 0)])

    leaf = fixed_point(choose_whole, first_true(leaves.alive, 0))
    whole = leaf < count
    # Every path of a leftover tree is blocked, so its cut ends before the newest level.
    choice = Choice(jnp.where(whole, leaf, 0), jnp.where(whole, depth, depth - 1).astype(jnp.int32))
    if not branching:
        return choice
    trees, leaves, best, leaf, whole = jax.tree.map(
        lambda field: field[..., :branching], (trees, leaves, scores[0], leaf, whole)
    )
    cut = _cut_leftovers(trees, leaves, earlier, best, ~whole & leaves.alive[0], held_by(leaf, earlier), width)
    return jax.tree.map(lambda old, new: old.at[:branching].set(jnp.where(whole, old[:branching], new)), choice, cut)


def _cut_leftovers(
    trees: Trees, leaves: Leaves, nodes: Array, best: Array, leftover: Array, taken: Array, width: int
) -> Choice:
    """In order of their best score, trees without a whole path take their best path cut before its first conflict.

    `nodes` [D - 1, L, B] are those before the newest segment, and the whole paths have `taken` [D - 1, B] of them.
    """
    settled = jnp.broadcast_to(trees.total / trees.count.astype(jnp.float32), leaves.alive.shape)
    means = jnp.concatenate([settled[None], (leaves.totals / lengths(trees, leaves).astype(jnp.float32))[:-1]])
    claims = jnp.where(leftover, best, jnp.inf)  # whole paths outrank all

    def choose_cut(choice: Choice) -> Choice:
        kept = jnp.arange(len(nodes))[:, None] < choice.levels
        held = jnp.where(leftover & kept, pick(nodes, choice.leaf), taken)
        blocked = [
            _outranked(_holders(own, claims, trees.root, width), level, best, trees.root)
            for own, level in zip(held, nodes, strict=True)
        ]
        levels = first_true(jnp.stack(blocked), 0)
        scores = jnp.where(leaves.alive, pick(means.swapaxes(0, 1), levels), -jnp.inf)
        leaf = jnp.where(leftover, first_true(scores == reduce(jnp.maximum, scores), 0), 0)
        return Choice(leaf, jnp.where(leftover, pick(levels, leaf), 0))

    return fixed_point(choose_cut, Choice(jnp.zeros_like(trees.root), jnp.zeros_like(trees.root)))


def _holders(nodes: Array, scores: Array, roots: Array, width: int) -> Holders:
    """From each tree's node at one level: the highest score on each, and the first-born tree among equals."""
    nodes = jnp.where(nodes == width, width + 1, nodes)
    score = jnp.full(width + 1, -jnp.inf, jnp.float32).at[nodes].max(scores, mode="drop", wrap_negative_indices=False)
    claims = jnp.where(lookup(score, nodes) == scores, roots, _LATEST)
    return Holders(
        score, jnp.full(width + 1, _LATEST, jnp.int32).at[nodes].min(claims, mode="drop", wrap_negative_indices=False)
    )


def _outranked(holders: Holders, nodes: Array, scores: Array, roots: Array) -> Array:
    score, root = lookup(holders.score, nodes), lookup(holders.root, nodes)
    return ((score > scores) & (root != roots)) | ((score == scores) & (root < roots))
