"""MHA's last moves: prune to the chosen paths, settle the oldest level, retire, and plant new trees."""

import jax
import jax.numpy as jnp

from jaxvrd.association.indexing import lookup, pick
from jaxvrd.association.mha.config import TreeConfig
from jaxvrd.association.mha.forest import Forest, Leaves, Trees, last_nodes, slot_of
from jaxvrd.association.mha.selection import Choice
from jaxvrd.association.paths import StepRecord
from jaxvrd.core.arrays import NONE, Array


def prune(
    state: Forest, leaves: Leaves, choice: Choice, seeds: Array, config: TreeConfig
) -> tuple[Trees, Leaves, StepRecord, StepRecord]:
    """The next state's trees, leaves and pending nodes, and the record. `seeds` [O] score new roots, or are NaN."""
    trees, newest, width = state.trees, state.step, len(seeds)
    leaves, nodes, totals = _keep_agreeing(trees, leaves, choice)
    counts = jnp.stack(
        [trees.count + (nodes[: level + 1] != NONE).sum(0, dtype=jnp.int32) for level in range(config.depth)]
    )
    ends = last_nodes(trees.last, leaves.nodes, newest, width)
    live = jnp.any(leaves.alive & (ends >= (newest - config.misses) * width), 0)

    slot = jnp.where(live, slot_of(last_nodes(trees.last, nodes, newest, width), newest, width), len(live))
    source = jnp.full_like(slot, NONE).at[slot].set(jnp.arange(len(slot), dtype=jnp.int32), mode="drop")
    settled = Trees(
        trees.root, totals[0], counts[0], last_nodes(trees.last, nodes[:1], newest - config.depth + 1, width)
    )
    open_part = Leaves(leaves.nodes[1:], leaves.totals[1:], leaves.alive)
    planted = _plant(*_move(settled, open_part, source, (config.depth - 1) * width), seeds, newest)
    means = totals / jnp.maximum(counts, 1).astype(jnp.float32)  # 0 / 0 in an empty slot would spoil gradients
    return *planted, *_records(trees.root, nodes, means, live, seeds, newest, config)


def _keep_agreeing(trees: Trees, leaves: Leaves, choice: Choice) -> tuple[Leaves, Array, Array]:
    """The paths that agree with the chosen one on the oldest level, and the chosen one's nodes and sums [D, T]."""
    depth, count, _ = leaves.nodes.shape
    kept = jnp.arange(depth)[:, None] < choice.levels
    nodes, sums = (
        jnp.where(kept & leaves.alive[0], pick(leaves.nodes, choice.leaf), NONE),
        pick(leaves.totals, choice.leaf),
    )
    totals = jnp.where(kept, sums, pick(jnp.concatenate([trees.total[None], sums]), choice.levels))
    cut, first = choice.levels < depth, jnp.arange(count)[:, None] == 0
    alive = leaves.alive & jnp.where(cut, first, leaves.nodes[0] == nodes[0])
    return (
        Leaves(jnp.where(cut, nodes[:, None], leaves.nodes), jnp.where(cut, totals[:, None], leaves.totals), alive),
        nodes,
        totals,
    )


def _move(trees: Trees, leaves: Leaves, source: Array, branching: int) -> tuple[Trees, Leaves]:
    trees = jax.tree.map(lambda field: lookup(field, source), trees)
    leaves = jax.tree.map(lambda field: jnp.take(field, source[:branching], -1, mode="clip"), leaves)
    filled = source != NONE
    return (
        Trees(jnp.where(filled, trees.root, NONE), trees.total, trees.count, trees.last),
        Leaves(leaves.nodes, leaves.totals, leaves.alive & filled[:branching]),
    )


def _plant(trees: Trees, leaves: Leaves, seeds: Array, newest: Array) -> tuple[Trees, Leaves]:
    """A root passed no gate, so no tree wants its slot. With depth 1 it is settled at once."""
    (levels, count, branching), width = leaves.nodes.shape, len(seeds)
    seeds = jnp.pad(seeds, (0, len(trees.root) - width), constant_values=jnp.nan)
    born, index = ~jnp.isnan(seeds), jnp.arange(len(seeds), dtype=jnp.int32)
    root = newest * width + index
    zeros = jnp.zeros_like(root)
    new_trees = Trees(root, zeros, zeros, zeros + NONE) if levels else Trees(root, seeds, zeros + 1, root)
    newest_level = jnp.arange(levels)[:, None, None] == levels - 1
    nodes, totals = jnp.where(newest_level, index[:branching], NONE), jnp.where(newest_level, seeds[:branching], 0)
    new_leaves = Leaves(nodes, totals, jnp.arange(count)[:, None] == 0)
    return (
        jax.tree.map(lambda new, old: jnp.where(born, new, old), new_trees, trees),
        jax.tree.map(lambda new, old: jnp.where(born[:branching], new, old), new_leaves, leaves),
    )


def _records(
    roots: Array, nodes: Array, means: Array, live: Array, seeds: Array, newest: Array, config: TreeConfig
) -> tuple[StepRecord, StepRecord]:
    """The chosen paths' nodes [D, T], split into those still pending and those now final."""
    depth, width = config.depth, len(seeds)
    level = jnp.arange(depth, dtype=jnp.int32)[:, None]
    cells = jnp.where(nodes != NONE, level * width + nodes, depth * width)
    holder = (
        jnp.full(depth * width, NONE, jnp.int32).at[cells].set(jnp.arange(len(roots), dtype=jnp.int32), mode="drop")
    )
    holder, born = holder.reshape(depth, width), (level == depth - 1) & ~jnp.isnan(seeds)
    root = jnp.where(
        born,
        newest * width + jnp.arange(width, dtype=jnp.int32),
        jnp.where(holder != NONE, lookup(roots, holder), NONE),
    )
    score = jnp.where(born, seeds, jnp.take_along_axis(means, jnp.maximum(holder, 0), 1, mode="clip"))
    final = (level == 0) | (~born & ~lookup(live, holder))

    def record(rows: slice, wanted: Array) -> StepRecord:
        wanted &= root != NONE
        return StepRecord(jnp.where(wanted, root, NONE)[rows], jnp.where(wanted, score, 0)[rows])

    return record(slice(1, None), ~final), record(slice(config.record_rows), final)
