"""Greedy association (Shang et al., ACM MM 2017).

In order of confidence, each observation extends the best relation that reached the previous segment,
has its triplet, links to it and is not yet extended. Otherwise it starts one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxvrd.association.config import GreedyConfig
from jaxvrd.association.links import (
    NONE,
    confidence,
    first_true,
    fixed_point,
    heads,
    lookup,
    overlaps,
    same_triplet,
    single_precision,
    tails,
)
from jaxvrd.association.paths import Paths, assemble
from jaxvrd.geometry import Array
from jaxvrd.records import STRIDE, Segment


class Relations(NamedTuple):
    """The relations that reached the previous segment, best first."""

    root: Array  # [O], NONE in padding
    total: Array  # [O]
    count: Array  # [O]
    peak: Array  # [O]
    triplets: Array  # [O, 3]
    tracklets: Array  # [O, 2]


@jax.jit
def greedy_paths(segments: Segment, config: GreedyConfig) -> Paths:
    """The paths of one video's segments, stacked over time."""
    segments, config = single_precision((segments, config))
    tracklets, width = segments.capacities

    def step(
        carry: tuple[Array, Array, Relations], segment: Segment
    ) -> tuple[tuple[Array, Array, Relations], tuple[Array, Array]]:
        number, ends, live = carry
        scores, order = jax.lax.top_k(jnp.where(segment.mask, confidence(segment.scores), -jnp.inf), width)
        triplets, pairs, real = segment.triplets[order], segment.tracklets[order], segment.mask[order]
        linked = overlaps(ends, heads(segment.boxes)) >= config.gate
        fits = same_triplet(live.triplets, triplets) & (live.root != NONE)[:, None] & real
        for role in (0, 1):
            fits &= lookup(lookup(linked.T, pairs[:, role]).T, live.tracklets[:, role])
        taken = _match_in_order(fits)

        def inherited(field: Array, otherwise: Array) -> Array:
            return jnp.where(taken < width, lookup(field, taken), otherwise)

        root = jnp.where(real, inherited(live.root, number * width + order), NONE)
        total, count, peak = (
            inherited(live.total, 0) + scores,
            inherited(live.count, 0) + 1,
            jnp.maximum(inherited(live.peak, 0), scores),
        )
        ranked = jax.lax.top_k(total / count, width)[1]
        live = jax.tree.map(lambda field: field[ranked], Relations(root, total, count, peak, triplets, pairs))
        pooled = {"mean": total / count, "max": peak, "sum": total}[config.pool]
        record = jnp.empty_like(root).at[order].set(root)[None], jnp.empty_like(pooled).at[order].set(pooled)[None]
        return (number + 1, tails(segment.boxes), live), record

    sums, ids = jnp.zeros(width, jnp.float32), jnp.full((width, 3), NONE, jnp.int32)
    start = (
        jnp.int32(0),
        jnp.zeros((tracklets, STRIDE, 4), jnp.float32),
        Relations(ids[:, 0], sums, sums, sums, ids, ids[:, :2]),
    )
    return assemble(*jax.lax.scan(step, start, segments)[1])


def _match_in_order(fits: Array) -> Array:
    """For each column in turn, the first row that fits and is free; the number of rows if there is none.

    All columns choose at once among the rows that no earlier column holds, until nothing changes.
    """
    rows, columns = fits.shape
    column = jnp.arange(columns, dtype=jnp.int32)

    def choose(taken: Array) -> Array:
        holder = jnp.full(rows, columns, jnp.int32).at[taken].min(column, mode="drop")
        return first_true(fits & (holder[:, None] >= column), 0)

    return fixed_point(choose, first_true(fits, 0))
