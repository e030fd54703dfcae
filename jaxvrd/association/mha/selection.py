"""MHA's global hypothesis: one path for each tree, and no observation in two.

The definition is a sequential pass, best path first. Here all trees choose at once, each avoiding the
observations held by a choice that outranks its own, and repeat until nothing changes. The best choice
is final after one round, the next after two at the latest, and so on: the fixed point is the
sequential pass's result, and it takes only as many rounds as the longest chain of conflicts.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxvrd.association.links import first_true, fixed_point, lookup, pick
from jaxvrd.association.mha.forest import Leaves, Trees, lengths
from jaxvrd.core.arrays import NONE, Array

_LATEST = jnp.iinfo(jnp.int32).max


class Choice(NamedTuple):
    leaf: Array  # [T]
    levels: Array  # [T], how many of its D levels the chosen path keeps; fewer than D if it was cut


class Holders(NamedTuple):
    """The best claim on each observation of the last D segments. The extra last entry stands for no observation."""

    score: Array  # [D * O + 1]
    root: Array  # [D * O + 1]


def select_global_hypothesis(trees: Trees, leaves: Leaves, scores: Array, width: int) -> Choice:
    depth, count, slots = leaves.nodes.shape
    nowhere, branching = depth * width, (depth - 1) * width
    cells = jnp.where(
        leaves.nodes != NONE, leaves.nodes + width * jnp.arange(depth, dtype=jnp.int32)[:, None, None], nowhere
    )

    def held_by(leaf: Array) -> Array:
        return jnp.where(leaf < count, pick(cells, leaf), nowhere)

    def choose_whole(leaf: Array) -> Array:
        holders = _holders(held_by(leaf), pick(scores, leaf), trees.root, nowhere)
        blocked = _outranked(holders, cells[-1], scores, trees.root)
        if branching:  # only these trees have nodes before the newest segment
            early = _outranked(holders, cells[:-1, :, :branching], scores[:, :branching], trees.root[:branching]).any(0)
            blocked |= jnp.pad(early, ((0, 0), (0, slots - branching)))
        return first_true(leaves.alive & ~blocked, 0)

    leaf = fixed_point(choose_whole, first_true(leaves.alive, 0))
    whole = leaf < count
    # Every path of a leftover tree is blocked, so its cut ends before the newest level.
    choice = Choice(jnp.where(whole, leaf, 0), jnp.where(whole, depth, depth - 1).astype(jnp.int32))
    if not branching:
        return choice
    taken = jnp.zeros(nowhere + 1, bool).at[held_by(leaf)[:-1, :branching]].set(True).at[nowhere].set(False)
    trees, leaves, cells, best, whole = jax.tree.map(
        lambda field: field[..., :branching], (trees, leaves, cells, scores[0], whole)
    )
    cut = _cut_leftovers(trees, leaves, cells[:-1], best, ~whole & leaves.alive[0], taken)
    return jax.tree.map(lambda old, new: old.at[:branching].set(jnp.where(whole, old[:branching], new)), choice, cut)


def _cut_leftovers(trees: Trees, leaves: Leaves, cells: Array, best: Array, leftover: Array, taken: Array) -> Choice:
    """In order of their best score, trees without a whole path take their best path cut before its first conflict."""
    nowhere, level = len(taken) - 1, jnp.arange(len(cells))[:, None]
    settled = jnp.broadcast_to(trees.total / trees.count.astype(jnp.float32), leaves.alive.shape)
    means = jnp.concatenate([settled[None], (leaves.totals / lengths(trees, leaves).astype(jnp.float32))[:-1]])
    already = lookup(taken, cells)

    def choose_cut(choice: Choice) -> Choice:
        held = jnp.where(leftover & (level < choice.levels), pick(cells, choice.leaf), nowhere)
        levels = first_true(already | _outranked(_holders(held, best, trees.root, nowhere), cells, best, trees.root), 0)
        scores = jnp.where(leaves.alive, pick(means.swapaxes(0, 1), levels), -jnp.inf)
        leaf = jnp.where(leftover, first_true(scores == scores.max(0), 0), 0)
        return Choice(leaf, jnp.where(leftover, pick(levels, leaf), 0))

    return fixed_point(choose_cut, Choice(jnp.zeros_like(trees.root), jnp.zeros_like(trees.root)))


def _holders(cells: Array, scores: Array, roots: Array, nowhere: int) -> Holders:
    """From each tree's cells [levels, trees]: the highest score on each, and the first-born tree among equals."""
    cells = jnp.where(cells == nowhere, nowhere + 1, cells)
    score = (
        jnp.full(nowhere + 1, -jnp.inf, jnp.float32).at[cells].max(jnp.broadcast_to(scores, cells.shape), mode="drop")
    )
    claims = jnp.where(lookup(score, cells) == scores, roots, _LATEST)
    return Holders(score, jnp.full(nowhere + 1, _LATEST, jnp.int32).at[cells].min(claims, mode="drop"))


def _outranked(holders: Holders, cells: Array, scores: Array, roots: Array) -> Array:
    score, root = lookup(holders.score, cells), lookup(holders.root, cells)
    return ((score > scores) & (root != roots)) | ((score == scores) & (root < roots))
