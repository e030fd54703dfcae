"""MHA's gating: finds the new observations that may follow each recent one, and scores them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxvrd.association.indexing import lookup
from jaxvrd.association.links import TrackletSet
from jaxvrd.association.mha.config import Nodes, TreeConfig, affinity
from jaxvrd.association.mha.forest import Forest, Recent, leaf_ends
from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.errors import require
from jaxvrd.core.records import Segment

_BUCKETS = 4096  # of the hash table of triplets; a power of two


class Children(NamedTuple):
    """The best children of each recent observation. All paths that end in that observation share them."""

    nodes: Array  # [L, M * O], best first, then NONE
    scores: Array  # [L, M * O], -inf after the last
    gated: Array  # [O], whether a new observation passed any gate


class _Candidates(NamedTuple):
    """The inputs for scoring a new observation as the child of a recent one."""

    recent: Recent
    segment: Segment
    features: Array  # [K, F]
    links: Array  # [K, M * K], from the new tracklets to the recent ones
    config: TreeConfig


def gate(state: Forest, segment: Segment, config: TreeConfig) -> Children:
    """Finds the best children of every recent observation. Their scores have gradients, but the choice has none."""
    later = TrackletSet.of(segment)
    links = config.link(state.recent.tracklets, later, config)
    wanted = len(state.recent.tracklets.ids), len(later.ids)
    require(jnp.shape(links) == wanted, f"link must return [earlier, later], here {wanted}, not {jnp.shape(links)}.")
    candidates = _Candidates(state.recent, segment, later.features, links.T.astype(jnp.float32), config)
    # A tree is stored at the end of its chosen path, so every filled slot ends a path.
    ends_a_path = (state.trees.root != NONE).at[leaf_ends(state)].set(True, mode="drop")
    best = _best_children(jax.lax.stop_gradient(candidates), ends_a_path)
    # A loop of unknown length has no reverse derivative, so the children that it found are scored once more.
    rescored = jax.vmap(lambda nodes: _score(candidates, nodes)[0])(jnp.maximum(best.nodes, 0))
    return best._replace(scores=_with_gradient_of(best.scores, rescored))


def _score(candidates: _Candidates, nodes: Array) -> tuple[Array, Array]:
    """Scores one new observation for each recent one, `nodes` [M * O], and tells whether it passes the gate."""
    recent, segment, features, link_table, config = candidates
    reach, width, _ = recent.pairs.shape
    misses = jnp.arange(reach, dtype=jnp.int32).repeat(width)

    def node_columns(field: Array) -> list[Array]:
        """Looks up each column separately, so that XLA fuses it into the arithmetic that follows."""
        return [lookup(column, nodes) for column in field.T]

    pairs = node_columns(segment.tracklets)
    scores = node_columns(segment.scores)
    triplets = node_columns(segment.triplets)
    earlier = recent.pairs.reshape(-1, 2).T + len(features) * misses
    links = [lookup(link_table.ravel(), pairs[role] * link_table.shape[1] + earlier[role]) for role in (0, 1)]
    pair_features = lookup(features, jnp.stack(pairs, 1))
    stacked = Nodes(jnp.stack(links, 1), jnp.stack(scores, 1), jnp.stack(triplets, 1), pair_features, misses)
    score = config.node_score(stacked, config)
    require(jnp.shape(score) == nodes.shape, f"node_score must return [N], here {nodes.shape}, not {jnp.shape(score)}.")

    passes = nodes < width
    for part in range(3):
        passes &= triplets[part] == recent.triplets[..., part].ravel()
    for role in (0, 1):
        passes &= affinity(links[role], scores[2 * role], config) > config.gate
    return score.astype(jnp.float32), passes


def _best_children(candidates: _Candidates, ends_a_path: Array) -> Children:
    """Finds the best children by walking, for all recent observations at once, the hash chain of their triplet."""
    width = len(candidates.segment.mask)
    heads, following = _hash_table(candidates.segment)
    starts = lookup(heads, _bucket(candidates.recent.triplets.reshape(-1, 3)))
    starts = jnp.where(ends_a_path[: len(starts)], starts, width)

    def scored(node: Array) -> tuple[Array, Array]:
        score, passes = _score(candidates, node)
        return node, jnp.where(passes & ~jnp.isnan(score), score, -jnp.inf)

    # The score is carried to the next round. Computed where it is used, XLA would repeat it for every leaf.
    def visit(carry: tuple[Array, Array, Children]) -> tuple[Array, Array, Children]:
        node, score, best = carry
        gated = jnp.asarray(best.gated).at[node].max(score > -jnp.inf, mode="drop", wrap_negative_indices=False)
        best = Children(*_insert(best.nodes, best.scores, node, score), gated)
        next_node, next_score = scored(lookup(following, node))
        return next_node, next_score, best

    shape = candidates.config.leaves, len(starts)
    nothing = Children(jnp.full(shape, NONE, jnp.int32), jnp.full(shape, -jnp.inf, jnp.float32), jnp.zeros(width, bool))
    return jax.lax.while_loop(lambda carry: carry[0].min() < width, visit, (*scored(starts), nothing))[2]


def _hash_table(segment: Segment) -> tuple[Array, Array]:
    """Returns each bucket's first observation, and each observation's next one [O + 1]. The index O ends a chain."""
    width = len(segment.mask)
    index = jnp.arange(width, dtype=jnp.int32)
    buckets = jnp.where(segment.mask, _bucket(segment.triplets), _BUCKETS)
    heads = jnp.full(_BUCKETS, width, jnp.int32).at[buckets].min(index, mode="drop")
    buckets, order = jnp.divmod(jnp.sort(buckets * width + index), width)  # several times as fast as argsort
    following = jnp.where(buckets[:-1] == buckets[1:], order[1:], width)
    return heads, jnp.full(width + 1, width, jnp.int32).at[order[:-1]].set(following)


def _bucket(triplets: Array) -> Array:
    return (1571 * triplets[:, 0] + triplets[:, 1] + 2531 * triplets[:, 2]) & (_BUCKETS - 1)


def _insert(nodes: Array, scores: Array, node: Array, score: Array) -> tuple[Array, Array]:
    """Inserts one child in each sorted column, after its equals."""
    row = jnp.arange(len(nodes))
    nodes_above, scores_above = lookup(nodes, row - 1), lookup(scores, row - 1)
    stays = scores >= score
    enters = (scores_above >= score) | (row[:, None] == 0)
    return (
        jnp.where(stays, nodes, jnp.where(enters, node, nodes_above)),
        jnp.where(stays, scores, jnp.where(enters, score, scores_above)),
    )


@jax.custom_jvp
def _with_gradient_of(value: Array, _source: Array) -> Array:
    """Returns `value` with the derivatives of `_source`. Without differentiation, `_source` is never computed."""
    return value


_with_gradient_of.defjvp(lambda primals, tangents: (_with_gradient_of(*primals), tangents[1]))
