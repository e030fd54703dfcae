"""Entity association, third part: one time series for each pair of entities and each predicate.

All series lie end to end in arrays of length N = S * O, with one *event* for each segment in which
the predicate was observed. The rest is padding.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxvrd.association.entity.config import EntityConfig
from jaxvrd.association.entity.fusion import Objects
from jaxvrd.association.links import confidence, first_true, lookup
from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import Segment

LONGEST_PAUSE = 2  # segments; a relation that pauses for longer is two
_BELOW_CUT = 0.4  # an omitted confidence is taken to be this share of the most that it can be
_LAST = jnp.iinfo(jnp.int32).max


class Events(NamedTuple):
    real: Array  # [N]
    source: Array  # [N], the observation that stands for it: segment * O + index
    segment: Array  # [N]
    pair: Array  # [N, 2], the subject's and the object's row in that segment
    opens: Array  # [N], whether it is the first of its series
    value: Array  # [N], the predicate's confidence, smoothed over time
    bridge: Array  # [N], the level at which it joins the event before it; 0 if never


class Evidence(NamedTuple):
    """A weighted mean of confidences, kept as its two sums so that evidence can be added."""

    total: Array
    weight: Array

    @property
    def mean(self) -> Array:
        return self.total / jnp.maximum(self.weight, 1e-30)


def gather_events(segments: Segment, objects: Objects, entities: Array, config: EntityConfig) -> Events:
    count, width = segments.mask.shape
    pairs, real, heard, silence = jax.vmap(partial(_pair_evidence, config=config))(segments, objects)
    segment, pairs, real = jnp.arange(count, dtype=jnp.int32).repeat(width), pairs.reshape(-1, 2), real.ravel()
    ends = jnp.where(real[:, None], entities[segment[:, None], pairs], _LAST)
    keys = [ends[:, 0], ends[:, 1], segments.triplets[..., 1].ravel()]
    *keys, order = jax.lax.sort((*keys, jnp.arange(len(real), dtype=jnp.int32)), num_keys=3)
    real, segment, pairs, heard = (
        real[order],
        segment[order],
        pairs[order],
        jax.tree.map(lambda sums: sums.ravel()[order], heard),
    )
    opens = ~(jnp.stack([key == jnp.roll(key, 1) for key in keys]).all(0) & real).at[0].set(False)
    series = jnp.cumsum(opens)

    def nearby(offset: int) -> Evidence:
        """The evidence about each event's predicate `offset` segments later: another event, or silence, or nothing."""
        moved = jnp.roll(entities, -offset, 0)
        rows = first_true((entities[:, :, None] == moved[:, None]) & (moved != NONE)[:, None], 2)[
            segment[:, None], pairs
        ]
        cells = segment + offset, rows[:, 0], rows[:, 1]
        found = jax.tree.map(
            lambda sums: sums.at[cells].get(mode="fill", fill_value=0, wrap_negative_indices=False), silence
        )
        for step in range(1, offset + 1) if offset > 0 else range(offset, 0):
            there = (jnp.roll(series, -step) == series) & (jnp.roll(segment, -step) == segment + offset)
            found = Evidence(
                *(jnp.where(there, jnp.roll(own, -step), other) for own, other in zip(heard, found, strict=True))
            )
        return found

    around = {0: heard} | {offset: nearby(offset) for offset in (-2, -1, 1, 2)}
    value = _mix(*((evidence, config.smoothing ** abs(offset)) for offset, evidence in around.items()))
    pause = jnp.where(opens, LONGEST_PAUSE + 1, segment - jnp.roll(segment, 1) - 1)
    bridge = jnp.minimum(value, jnp.roll(value, 1))
    sides = Evidence(*(sums + jnp.roll(sums, 1) for sums in heard))
    for gap in range(1, LONGEST_PAUSE + 1):
        between = _mix((around[-gap], 1), (sides, config.smoothing / pause.clip(1)))
        bridge = jnp.where(pause >= gap, jnp.minimum(bridge, between), bridge)
    # Smoothing must not carry a relation over a long pause in which the predicate is listed, but only faintly.
    faint = config.lowest * lookup(jax.ops.segment_max(heard.mean, series, len(series) + 1), series)
    real &= jnp.stack([around[offset].mean > faint for offset in (-1, 0, 1)]).any(0)
    joined = real & jnp.roll(real, 1) & (pause <= LONGEST_PAUSE)
    return Events(real, order, segment, pairs, opens, jnp.where(real, value, 0), jnp.where(joined, bridge, 0))


def _mix(*parts: tuple[Evidence, Array]) -> Array:
    """A mean over segments. Duplicates err alike, so their evidence counts for less than its sum."""
    weights = [share * jnp.sqrt(evidence.weight) for evidence, share in parts]
    return Evidence(sum(weight * part[0].mean for weight, part in zip(weights, parts, strict=True)), sum(weights)).mean


def _pair_evidence(segment: Segment, objects: Objects, config: EntityConfig) -> tuple[Array, Array, Evidence, Evidence]:
    """Pools each predicate over all duplicate pairs of two objects.

    Returns, for each observation, its objects [O, 2], whether it is the one to stand for them, and the pooled
    evidence. Also the evidence [K, K] about a predicate that all duplicate pairs omit.
    """
    tracklets, index = len(objects.leader), jnp.arange(len(segment.mask), dtype=jnp.int32)
    (subjects, targets), predicates = segment.tracklets.T, segment.triplets[:, 1]
    pairs = jnp.minimum(objects.leader[segment.tracklets], tracklets - 1)
    valid = segment.mask & (pairs[:, 0] != pairs[:, 1])

    # A predictor lists its best observations, so what a pair omits lies below the segment's cut. For a confident
    # pair that is low, and counts against the predicate. For a doubtful pair it says little.
    trust = objects.weight[:, None] * objects.weight
    ceiling = jnp.where(segment.mask, confidence(segment.scores), jnp.inf).min() / jnp.maximum(trust, 1e-30)
    room = jnp.clip(1 - ceiling / jnp.maximum(jnp.where(segment.mask, segment.scores[:, 1], 0).max(), 1e-30), 0, 1)
    quiet = trust * config.silence * room**2
    quiet = Evidence(jnp.where(quiet > 0, quiet * ceiling * _BELOW_CUT, 0), quiet)
    silence = jax.tree.map(
        lambda sums: jnp.zeros_like(sums).at[objects.leader[:, None], objects.leader].add(sums, mode="drop"), quiet
    )

    def first_alike(ends: Array) -> Array:
        key = jnp.where(valid, (predicates * tracklets + ends[:, 0]) * tracklets + ends[:, 1], NONE)
        return first_true(key[:, None] == key, 0)

    own, fused = first_alike(segment.tracklets), first_alike(pairs)  # an observation repeats for each likely class
    listed = trust[subjects, targets]
    listed = Evidence(listed * jnp.zeros_like(listed).at[own].max(segment.scores[:, 1]), listed)

    def pooled(listed: Array, quiet: Array, silence: Array) -> Array:
        change = jnp.where(own == index, listed - quiet[subjects, targets], 0)
        return jnp.maximum(silence[pairs[:, 0], pairs[:, 1]] + jnp.zeros_like(change).at[fused].add(change), 0)

    return pairs, valid & (fused == index), jax.tree.map(pooled, listed, quiet, silence), silence
