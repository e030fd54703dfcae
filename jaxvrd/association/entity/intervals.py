"""Entity association, last part: the intervals in which a predicate holds, and their chance of being right.

Nobody knows the confidence above which a predicate truly holds, so a ladder of thresholds is tried, each
a share of the series' peak. Around any local peak they give nested runs, each an equally likely truth. An
interval's chance is the share of those runs that it overlaps by half, as the benchmarks demand. The best
interval is put forward, and a second one for the runs that the first misses.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxvrd.association.entity.config import EntityConfig
from jaxvrd.association.entity.series import Events
from jaxvrd.association.links import first_true, lookup, pick

_THRESHOLDS = 8
_STEPS = 2**15  # values are summed as integers, so that a sum does not depend on what lies before it


class Intervals(NamedTuple):
    first: Array  # [2, N], an event
    last: Array  # [2, N]
    score: Array  # [2, N]; 0 for no interval


def decode(events: Events, config: EntityConfig) -> Intervals:
    count = len(events.real)
    index = jnp.arange(count, dtype=jnp.int32)
    series = jax.lax.cummax(jnp.where(events.opens, index, 0))
    peak = jnp.maximum(jax.ops.segment_max(events.value, series, count)[series], 1e-30)
    thresholds = peak * (
        config.lowest + (config.highest - config.lowest) * jnp.linspace(0, 1, _THRESHOLDS, dtype=jnp.float32)[:, None]
    )
    level = jnp.round(events.value / peak * _STEPS).astype(jnp.uint32)

    joined = (events.bridge >= thresholds) & (events.bridge > 0)  # [Q, N], to the event before
    first = jax.lax.cummax(jnp.where(joined, 0, index), 1)
    last = jax.lax.cummin(jnp.where(jnp.roll(joined, -1, 1), count, index), 1, reverse=True)
    owned = events.real & (events.value >= thresholds) & jax.vmap(lambda runs: _is_summit(level, runs))(first)

    length = (lookup(events.segment, last) - lookup(events.segment, first) + 2).astype(jnp.float32)  # in 15 frames
    overlap = jnp.minimum(length[:, None], length) / jnp.maximum(length[:, None], length)  # the runs are nested
    hits = jnp.clip((overlap - 0.5) / config.margin + 0.1, 0, 1) * owned[:, None]  # [truth, interval, N]
    sums = jnp.cumsum(level)
    mean = (lookup(sums, last) - lookup(sums - level, first)) / (_STEPS * (last - first + 1).astype(jnp.float32)) * peak
    worth = owned * mean**config.certainty * (1 - jnp.exp(-length / config.length))

    def best(chances: Array) -> tuple[Array, Intervals]:
        scores = worth * chances.mean(0)
        row = first_true(scores == scores.max(0), 0)
        return row, Intervals(pick(first, row), pick(last, row), pick(scores, row))

    row, favourite = best(hits)
    _, alternative = best(hits * (pick(hits, row) == 0)[:, None])
    alternative = alternative._replace(score=alternative.score * config.alternatives)
    return jax.tree.map(lambda *both: jnp.stack(both), favourite, alternative)


def _is_summit(level: Array, runs: Array) -> Array:
    """Whether each event is the first highest of its run."""
    count = len(runs)
    index = jnp.arange(count, dtype=jnp.int32)
    highest = level == lookup(jax.ops.segment_max(level, runs, count), runs)
    return index == lookup(jax.ops.segment_min(jnp.where(highest, index, count), runs, count), runs)
