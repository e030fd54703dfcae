"""MHA's first two moves: gate the new observations, and grow the trees with those that pass."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxvrd.association.links import TrackletSet, first_true, lookup, pick, same_triplet
from jaxvrd.association.mha.config import Nodes, TreeConfig, affinity
from jaxvrd.association.mha.forest import Forest, Leaves, Recent, last_nodes, lengths, slot_of
from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.errors import require
from jaxvrd.core.records import Segment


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


def gate(state: Forest, segment: Segment, config: TreeConfig) -> Children:
    """The best children of every recent observation. Their scores have gradients; which they are has none."""
    later = TrackletSet.of(segment)
    links = config.link(state.recent.tracklets, later, config)
    wanted = len(state.recent.tracklets.ids), len(later.ids)
    require(jnp.shape(links) == wanted, f"link must return [earlier, later], here {wanted}, not {jnp.shape(links)}.")
    # [2, M * K, O]: for subject and object, the link of every earlier tracklet to every new observation
    links = jnp.stack([lookup(links.T.astype(jnp.float32), segment.tracklets[:, role]).T for role in (0, 1)])
    candidates = _Candidates(state.recent, segment, later.features, links, config)
    best = _best_children(jax.lax.stop_gradient(candidates), _ends_a_path(state))
    # A loop of unknown length has no reverse derivative, so the children that it found are scored once more.
    rescored = jax.vmap(lambda nodes: _score(candidates, nodes)[0])(jnp.maximum(best.nodes, 0))
    return best._replace(scores=_with_gradient_of(best.scores, rescored))


class _Candidates(NamedTuple):
    """All that scores a new observation as the child of a recent one."""

    recent: Recent
    segment: Segment
    features: Array  # [K, F]
    links: Array  # [2, M * K, O]
    config: TreeConfig


def _score(candidates: _Candidates, nodes: Array) -> tuple[Array, Array]:
    """For one new observation [M * O] after each recent one: the node's score, and whether it passes the gate."""
    recent, segment, features, links, config = candidates
    reach, width, _ = recent.pairs.shape
    misses = jnp.arange(reach, dtype=jnp.int32).repeat(width)
    rows = recent.pairs.reshape(-1, 2).T + len(features) * misses
    own = [lookup(links[role].ravel(), rows[role] * width + nodes) for role in (0, 1)]
    scores = [lookup(segment.scores[:, part], nodes) for part in range(3)]
    described = lookup(features, lookup(segment.tracklets, nodes))
    triplets = lookup(segment.triplets, nodes)
    score = config.node_score(Nodes(jnp.stack(own, 1), jnp.stack(scores, 1), triplets, described, misses), config)
    require(jnp.shape(score) == nodes.shape, f"node_score must return [N], here {nodes.shape}, not {jnp.shape(score)}.")
    subject, object_ = (affinity(own[role], scores[2 * role], config) > config.gate for role in (0, 1))
    return score.astype(jnp.float32), subject & object_


def _best_children(candidates: _Candidates, ends_a_path: Array) -> Children:
    """The new observations of one triplet form a chain. Every recent one walks its own, all in step."""
    segment, width = candidates.segment, len(candidates.segment.mask)
    index = jnp.arange(width, dtype=jnp.int32)
    triplets = jnp.where(segment.mask[:, None], segment.triplets, NONE - 1)
    following = first_true(same_triplet(triplets, triplets) & (index[:, None] > index), 0)
    following = jnp.append(following, width)
    starts = first_true(same_triplet(triplets, candidates.recent.triplets.reshape(-1, 3)), 0)
    starts = jnp.where(ends_a_path[: len(starts)], starts, width)

    def visit(carry: tuple[Any, Children]) -> tuple[Any, Children]:
        node, best = carry
        score, passes = _score(candidates, node)
        score = jnp.where(passes & (node < width) & ~jnp.isnan(score), score, -jnp.inf)
        gated = jnp.asarray(best.gated).at[jnp.where(score > -jnp.inf, node, width)].set(True, mode="drop")
        return lookup(following, node), Children(*_insert(best.nodes, best.scores, node, score), gated)

    shape = candidates.config.leaves, len(starts)
    nothing = Children(jnp.full(shape, NONE, jnp.int32), jnp.full(shape, -jnp.inf, jnp.float32), jnp.zeros(width, bool))
    return jax.lax.while_loop(lambda carry: carry[0].min() < width, visit, (starts, nothing))[1]


@jax.custom_jvp
def _with_gradient_of(value: Array, twin: Array) -> Array:
    """`value`, with the derivatives of `twin`. Where none are asked for, `twin` is never computed."""
    return value


_with_gradient_of.defjvp(lambda primals, tangents: (_with_gradient_of(*primals), tangents[1]))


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
    means = jax.lax.stop_gradient(totals) / (count + taken).astype(jnp.float32)  # they only rank
    return totals, jnp.where(alive & (taken | first), means, -jnp.inf)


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
