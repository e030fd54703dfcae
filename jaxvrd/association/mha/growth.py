"""MHA's first two moves: gate the new observations, and grow the trees with those that pass."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxvrd.association.links import first_true, heads, lookup, overlaps, pick, same_triplet
from jaxvrd.association.mha.forest import Forest, Leaves, last_nodes, lengths, slot_of
from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.records import Segment

if TYPE_CHECKING:
    from jaxvrd.association.mha.associator import MHAConfig


class Children(NamedTuple):
    """All paths that end in one observation have the same best children, so they are found once for each."""

    nodes: Array  # [L, M * O], best first, then NONE
    scores: Array  # [L, M * O], -inf after the last
    gated: Array  # [O], whether a new observation passed any gate


def leaf_ends(state: Forest) -> Array:
    """[L, B]: the recent observation that each open path ends in. Past M * O if it is out of reach or dead."""
    width, branching = state.recent.triplets.shape[1], state.leaves.alive.shape[1]
    last = last_nodes(state.trees.last[:branching], state.leaves.nodes, state.step - 1, width)
    return jnp.where(state.leaves.alive, slot_of(last, state.step - 1, width), len(state.trees.root))


def gate(state: Forest, segment: Segment, config: "MHAConfig") -> Children:
    reach, tracklets = state.recent.tails.shape[:2]
    width = len(segment.mask)
    links = overlaps(state.recent.tails.reshape(reach * tracklets, -1, 4), heads(segment.boxes))
    # [2, M * K, O]: alpha * link + beta * confidence, for every earlier tracklet and new observation
    fits = jnp.stack(
        [
            config.alpha * lookup(links.T, segment.tracklets[:, role]).T + config.beta * segment.scores[:, 2 * role]
            for role in (0, 1)
        ]
    )
    fits = jnp.where(fits > config.gate, fits, -jnp.inf).reshape(2, -1)
    rows = (state.recent.tracklets + tracklets * jnp.arange(reach, dtype=jnp.int32)[:, None, None]).reshape(
        -1, 2
    ).T * width

    # The new observations of one triplet form a chain. Every recent one walks its own, all in step.
    index = jnp.arange(width, dtype=jnp.int32)
    triplets = jnp.where(segment.mask[:, None], segment.triplets, NONE - 1)
    following = first_true(same_triplet(triplets, triplets) & (index[:, None] > index), 0)
    following = jnp.append(following, width)
    starts = first_true(same_triplet(triplets, state.recent.triplets.reshape(-1, 3)), 0)
    starts = jnp.where(_ends_a_path(state)[: len(starts)], starts, width)

    def visit(carry: tuple[Any, Children]) -> tuple[Any, Children]:
        node, best = carry
        both = lookup(fits[0], rows[0] + node) + lookup(fits[1], rows[1] + node)
        score = (both + config.gamma * lookup(segment.scores[:, 1], node)) / (2 + config.gamma)
        score = jnp.where(node < width, score, -jnp.inf)
        gated = jnp.asarray(best.gated).at[jnp.where(score > -jnp.inf, node, width)].set(True, mode="drop")
        return lookup(following, node), Children(*_insert(best.nodes, best.scores, node, score), gated)

    shape = config.leaves, len(starts)
    nothing = Children(jnp.full(shape, NONE, jnp.int32), jnp.full(shape, -jnp.inf, jnp.float32), jnp.zeros(width, bool))
    return jax.lax.while_loop(lambda carry: carry[0].min() < width, visit, (starts, nothing))[1]


def _ends_a_path(state: Forest) -> Array:
    """[T]. A tree's own slot is its chosen path's end."""
    return (state.trees.root != NONE).at[leaf_ends(state)].set(True, mode="drop")


def _insert(nodes: Array, scores: Array, node: Array, score: Array) -> tuple[Array, Array]:
    """Inserts one child in each sorted column, after its equals."""
    above = jnp.concatenate([jnp.full_like(scores[:1], jnp.inf), scores[:-1]])
    stays, enters = scores >= score, above >= score
    return (
        jnp.where(stays, nodes, jnp.where(enters, node, jnp.roll(nodes, 1, 0))),
        jnp.where(stays, scores, jnp.where(enters, score, above)),
    )


def grow(state: Forest, children: Children) -> tuple[Leaves, Array]:
    """Every tree's best paths with one more level [D, L, T], and their scores [L, T], which are -inf for none."""
    parts = [_grow_branching(state, children)] if len(state.leaves.nodes) else []
    if state.leaves.alive.shape[1] < len(state.trees.root):
        parts.append(_grow_single(state, children))
    return jax.tree.map(lambda *fields: jnp.concatenate(fields, -1), *parts)


def _extend(nodes: Array, scores: Array, alive: Array, total: Array, count: Array) -> tuple[Array, Array]:
    """The sums and means of paths with each of their children [L, ...]. A path with none goes on as it is."""
    taken = nodes != NONE
    first = (jnp.arange(len(nodes)) == 0).reshape(-1, *[1] * (nodes.ndim - 1))
    totals = total + jnp.where(taken, scores, 0)
    return totals, jnp.where(alive & (taken | first), totals / (count + taken).astype(jnp.float32), -jnp.inf)


def _grow_single(state: Forest, children: Children) -> tuple[Leaves, Array]:
    """A tree with one path stands in the slot of that path's end, and its children are already in order."""
    own = slice(state.leaves.alive.shape[1], None)
    nodes, total = children.nodes[:, own], state.trees.total[own]
    totals, scores = _extend(
        nodes, children.scores[:, own], state.trees.root[own] != NONE, total, state.trees.count[own]
    )
    missed = len(state.leaves.nodes), *nodes.shape
    nodes = jnp.concatenate([jnp.full(missed, NONE, jnp.int32), nodes[None]])
    return Leaves(nodes, jnp.concatenate([jnp.broadcast_to(total, missed), totals[None]]), scores > -jnp.inf), scores


def _grow_branching(state: Forest, children: Children) -> tuple[Leaves, Array]:
    old, ends = state.leaves, leaf_ends(state)
    leaves, trees = old.alive.shape
    nodes: Array = jnp.where(
        ends < children.nodes.shape[1], jnp.take(children.nodes, ends, 1, mode="clip"), NONE
    )  # [child, parent, B]
    scores: Array = jnp.take(children.scores, ends, 1, mode="clip")
    totals, means = _extend(nodes, scores, old.alive, old.totals[-1], lengths(state.trees, old)[-1])
    nodes, totals, means = (field.swapaxes(0, 1).reshape(leaves * leaves, trees) for field in (nodes, totals, means))

    def take_best(means: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        best = means.max(0)
        row = first_true(means == best, 0)
        return jnp.where(jnp.arange(len(means))[:, None] == row, -jnp.inf, means), (row, best)

    rows, scores = jax.lax.scan(take_best, means, length=leaves)[1]

    def extended(levels: Array, newest: Array) -> Array:
        return jnp.concatenate(
            [pick(levels[:, None], rows // leaves), jnp.take_along_axis(newest, rows, 0, mode="clip")[None]]
        )

    return Leaves(extended(old.nodes, nodes), extended(old.totals, totals), scores > -jnp.inf), scores
