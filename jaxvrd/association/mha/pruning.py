"""The end of an MHA step: prunes to the chosen paths, settles the oldest level, retires trees and starts new ones."""

import jax
import jax.numpy as jnp

from jaxvrd.association.indexing import lookup, pick
from jaxvrd.association.mha.config import TreeConfig
from jaxvrd.association.mha.forest import Forest, Leaves, Trees, last_nodes, slot_of
from jaxvrd.association.mha.selection import Choice
from jaxvrd.association.paths import StepRecord
from jaxvrd.core.arrays import NONE, Array


def prune(
    state: Forest, leaves: Leaves, choice: Choice, root_scores: Array, config: TreeConfig
) -> tuple[Trees, Leaves, StepRecord, StepRecord]:
    """Returns the next state's trees, leaves and pending nodes, and the step's record.

    `root_scores` [O] is NaN for the observations that start no tree.
    """
    trees = state.trees
    newest = state.step
    width = len(root_scores)
    leaves, nodes, totals = _keep_agreeing(trees, leaves, choice)
    counts = jnp.stack(
        [trees.count + (nodes[: level + 1] != NONE).sum(0, dtype=jnp.int32) for level in range(config.depth)]
    )
    ends = last_nodes(trees.last, leaves.nodes, newest, width)
    live = jnp.any(leaves.alive & (ends >= (newest - config.misses) * width), 0)

    # Each live tree moves to the slot of its chosen path's end. `source` is the tree that moves to each slot.
    chosen_end = last_nodes(trees.last, nodes, newest, width)
    slot = jnp.where(live, slot_of(chosen_end, newest, width), len(live))
    source = jnp.full_like(slot, NONE).at[slot].set(jnp.arange(len(slot), dtype=jnp.int32), mode="drop")
    last_settled = last_nodes(trees.last, nodes[:1], newest - config.depth + 1, width)
    settled = Trees(trees.root, totals[0], counts[0], last_settled)
    open_part = Leaves(leaves.nodes[1:], leaves.totals[1:], leaves.alive)
    moved_trees, moved_leaves = _move_trees(settled, open_part, source, (config.depth - 1) * width)
    next_trees, next_leaves = _start_trees(moved_trees, moved_leaves, root_scores, newest)

    means = totals / jnp.maximum(counts, 1).astype(jnp.float32)  # 0 / 0 in an empty slot would spoil gradients
    pending, record = _records(trees.root, nodes, means, live, root_scores, newest, config)
    return next_trees, next_leaves, pending, record


def _keep_agreeing(trees: Trees, leaves: Leaves, choice: Choice) -> tuple[Leaves, Array, Array]:
    """Keeps the paths that agree with the chosen one on the oldest level. Also returns its nodes and totals [D, T]."""
    depth, count, _ = leaves.nodes.shape
    kept = jnp.arange(depth)[:, None] < choice.levels
    nodes = jnp.where(kept & leaves.alive[0], pick(leaves.nodes, choice.leaf), NONE)
    uncut_totals = pick(leaves.totals, choice.leaf)
    total_at_cut = pick(jnp.concatenate([trees.total[None], uncut_totals]), choice.levels)
    totals = jnp.where(kept, uncut_totals, total_at_cut)

    # A tree whose chosen path was cut keeps only that path, as its first leaf.
    cut = choice.levels < depth
    first_leaf = jnp.arange(count)[:, None] == 0
    agreeing = Leaves(
        nodes=jnp.where(cut, nodes[:, None], leaves.nodes),
        totals=jnp.where(cut, totals[:, None], leaves.totals),
        alive=leaves.alive & jnp.where(cut, first_leaf, leaves.nodes[0] == nodes[0]),
    )
    return agreeing, nodes, totals


def _move_trees(trees: Trees, leaves: Leaves, source: Array, branching: int) -> tuple[Trees, Leaves]:
    """Moves the tree `source[slot]` to each slot. Only the first `branching` slots keep their leaves."""
    trees = jax.tree.map(lambda field: lookup(field, source), trees)
    leaves = jax.tree.map(lambda field: jnp.take(field, source[:branching], -1, mode="clip"), leaves)
    filled = source != NONE
    return (
        Trees(jnp.where(filled, trees.root, NONE), trees.total, trees.count, trees.last),
        Leaves(leaves.nodes, leaves.totals, leaves.alive & filled[:branching]),
    )


def _start_trees(trees: Trees, leaves: Leaves, root_scores: Array, newest: Array) -> tuple[Trees, Leaves]:
    """Starts a tree at each new root. A root passed no gate, so its slot is free."""
    levels, count, branching = leaves.nodes.shape
    width = len(root_scores)
    root_scores = jnp.pad(root_scores, (0, len(trees.root) - width), constant_values=jnp.nan)
    born = ~jnp.isnan(root_scores)
    index = jnp.arange(len(root_scores), dtype=jnp.int32)
    root = newest * width + index
    zeros = jnp.zeros_like(root)
    # With depth 1 there is no open level, so a root is settled at once.
    new_trees = Trees(root, zeros, zeros, zeros + NONE) if levels else Trees(root, root_scores, zeros + 1, root)
    newest_level = jnp.arange(levels)[:, None, None] == levels - 1
    new_leaves = Leaves(
        nodes=jnp.where(newest_level, index[:branching], NONE),
        totals=jnp.where(newest_level, root_scores[:branching], 0),
        alive=jnp.arange(count)[:, None] == 0,
    )
    return (
        jax.tree.map(lambda new, old: jnp.where(born, new, old), new_trees, trees),
        jax.tree.map(lambda new, old: jnp.where(born[:branching], new, old), new_leaves, leaves),
    )


def _records(
    roots: Array, nodes: Array, means: Array, live: Array, root_scores: Array, newest: Array, config: TreeConfig
) -> tuple[StepRecord, StepRecord]:
    """Splits the chosen paths' nodes [D, T] into two records: the nodes still pending, and those now final."""
    depth, width = config.depth, len(root_scores)
    level = jnp.arange(depth, dtype=jnp.int32)[:, None]
    cells = jnp.where(nodes != NONE, level * width + nodes, depth * width)
    slots = jnp.arange(len(roots), dtype=jnp.int32)
    holder = jnp.full(depth * width, NONE, jnp.int32).at[cells].set(slots, mode="drop")
    holder = holder.reshape(depth, width)  # the slot of the tree that holds each observation
    born = (level == depth - 1) & ~jnp.isnan(root_scores)
    old_root = jnp.where(holder != NONE, lookup(roots, holder), NONE)
    root = jnp.where(born, newest * width + jnp.arange(width, dtype=jnp.int32), old_root)
    score = jnp.where(born, root_scores, jnp.take_along_axis(means, jnp.maximum(holder, 0), 1, mode="clip"))
    final = (level == 0) | (~born & ~lookup(live, holder))

    def record(rows: slice, wanted: Array) -> StepRecord:
        wanted &= root != NONE
        return StepRecord(jnp.where(wanted, root, NONE)[rows], jnp.where(wanted, score, 0)[rows])

    return record(slice(1, None), ~final), record(slice(config.record_rows), final)
