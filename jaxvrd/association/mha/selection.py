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
from jaxvrd.association.mha.forest import Leaves, Trees, path_lengths
from jaxvrd.core.arrays import NONE, Array

_NO_ROOT = jnp.iinfo(jnp.int32).max  # loses a tie against every tree


class Choice(NamedTuple):
    leaf: Array  # [T]
    levels: Array  # [T], how many of its D levels the chosen path keeps; fewer than D if it was cut


class Holders(NamedTuple):
    """The best claim on each observation of one level. The last entry, for no observation, is never claimed."""

    score: Array  # [O + 1]
    root: Array  # [O + 1]


def select_global_hypothesis(trees: Trees, leaves: Leaves, scores: Array, width: int) -> Choice:
    """Chooses each tree's path, from the grown leaves [D, L, T] and their scores [L, T]."""
    depth, count, _ = leaves.nodes.shape
    branching = (depth - 1) * width
    nodes = jnp.where(leaves.nodes != NONE, leaves.nodes, width)
    earlier = nodes[:-1, :, :branching]  # only these trees have nodes before the newest segment

    def held_by(leaf: Array, level: Array) -> Array:
        """Returns the observation that each tree's leaf holds. The leaf L stands for no path."""
        return jnp.where(leaf < count, pick(level, leaf), width)

    def unblocked(leaf: Array, level: Array) -> Array:
        """Tells which paths have no node at this level that a better tree's leaf holds."""
        leaf, path_scores, roots = (field[..., : level.shape[1]] for field in (leaf, scores, trees.root))
        holders = _holders(held_by(leaf, level), pick(path_scores, leaf), roots, width)
        return ~_outranked(holders, level, path_scores, roots)

    def choose_whole(leaf: Array) -> Array:
        """Chooses each tree's best path that is blocked at no level."""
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
    leftover = ~whole & leaves.alive[0]
    cut = _cut_leftovers(trees, leaves, earlier, best, leftover, held_by(leaf, earlier), width)
    return jax.tree.map(lambda old, new: old.at[:branching].set(jnp.where(whole, old[:branching], new)), choice, cut)


def _cut_leftovers(
    trees: Trees, leaves: Leaves, nodes: Array, best: Array, leftover: Array, taken: Array, width: int
) -> Choice:
    """Gives each tree without a whole path its best path, cut before the first conflict. Better trees go first.

    `nodes` [D - 1, L, B] are the nodes before the newest segment. `taken` [D - 1, B] are those of the whole paths.
    """
    settled = jnp.broadcast_to(trees.total / trees.count.astype(jnp.float32), leaves.alive.shape)
    means = jnp.concatenate([settled[None], (leaves.totals / path_lengths(trees, leaves).astype(jnp.float32))[:-1]])
    claims = jnp.where(leftover, best, jnp.inf)  # whole paths outrank all

    def choose_cut(choice: Choice) -> Choice:
        kept = jnp.arange(len(nodes))[:, None] < choice.levels
        held = jnp.where(leftover & kept, pick(nodes, choice.leaf), taken)
        blocked = [
            _outranked(_holders(held_nodes, claims, trees.root, width), level, best, trees.root)
            for held_nodes, level in zip(held, nodes, strict=True)
        ]
        levels = first_true(jnp.stack(blocked), 0)
        scores = jnp.where(leaves.alive, pick(means.swapaxes(0, 1), levels), -jnp.inf)
        leaf = jnp.where(leftover, first_true(scores == reduce(jnp.maximum, scores), 0), 0)
        return Choice(leaf, jnp.where(leftover, pick(levels, leaf), 0))

    return fixed_point(choose_cut, Choice(jnp.zeros_like(trees.root), jnp.zeros_like(trees.root)))


def _holders(nodes: Array, scores: Array, roots: Array, width: int) -> Holders:
    """Finds the best claim on each observation, from each tree's node at one level. The oldest tree wins a tie."""
    nodes = jnp.where(nodes == width, width + 1, nodes)
    score = jnp.full(width + 1, -jnp.inf, jnp.float32).at[nodes].max(scores, mode="drop", wrap_negative_indices=False)
    claims = jnp.where(lookup(score, nodes) == scores, roots, _NO_ROOT)
    root = jnp.full(width + 1, _NO_ROOT, jnp.int32).at[nodes].min(claims, mode="drop", wrap_negative_indices=False)
    return Holders(score, root)


def _outranked(holders: Holders, nodes: Array, scores: Array, roots: Array) -> Array:
    """Tells which nodes are held by another tree with a higher score, or by an older tree with the same score."""
    score, root = lookup(holders.score, nodes), lookup(holders.root, nodes)
    return ((score > scores) & (root != roots)) | ((score == scores) & (root < roots))
