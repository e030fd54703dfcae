"""Entity association, first part: a segment's duplicate tracklets become one object."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxvrd.association.entity.config import EntityConfig
from jaxvrd.association.links import first_true, fixed_point, lookup, overlaps
from jaxvrd.core.geometry import centre, size
from jaxvrd.core.records import FRAMES, Segment

END_FRAMES = 5  # boxes are averaged over this many frames where a tracklet's ends are compared


class Objects(NamedTuple):
    """A segment's objects. Each stands in the row of its leader, its most confident tracklet."""

    leader: Array  # [K], for each tracklet; K if no observation uses it
    weight: Array  # [K], each tracklet's confidence
    present: Array  # [K]
    boxes: Array  # [K, 30, 4]
    spans: Array  # [K, 2]
    votes: Array  # [K, C], the confidence in each class, summed over the duplicates


def fuse(segment: Segment, config: EntityConfig, classes: int) -> Objects:
    tracklets = len(segment.spans)
    index = jnp.arange(tracklets, dtype=jnp.int32)
    rows = jnp.where(segment.mask[:, None], segment.tracklets, tracklets)
    votes = jnp.zeros((tracklets, classes), jnp.float32)
    votes = votes.at[rows, segment.triplets[:, ::2]].max(segment.scores[:, ::2] + 1e-6, mode="drop")
    weight = votes.max(1)

    closeness = _closeness(segment.boxes, votes, config)
    stronger = (weight[:, None] > weight) | ((weight[:, None] == weight) & (index[:, None] < index))
    absorbs = (closeness >= config.fuse) & stronger
    present = fixed_point(lambda leads: (weight > 0) & ~(absorbs & leads[:, None]).any(0), weight > 0)
    pull = jnp.where(absorbs & present[:, None], closeness, -1)
    leader = jnp.where(present, index, jnp.where(weight > 0, first_true(pull == pull.max(0), 0), tracklets))

    frames = jnp.arange(FRAMES)
    covered = (segment.spans[:, :1] <= frames) & (frames < segment.spans[:, 1:])
    # Outside its span a tracklet only repeats a box, which counts where no duplicate has a real one.
    shares = jnp.where(present, 1, config.blend)[:, None] * weight[:, None] ** 2 * jnp.where(covered, 1, 1e-4)
    offsets = segment.boxes - lookup(segment.boxes, leader)  # so that a tracklet alone keeps its very boxes

    def summed(values: Array) -> Array:
        return jax.ops.segment_sum(values, leader, tracklets)

    boxes = segment.boxes + summed(shares[..., None] * offsets) / jnp.maximum(summed(shares), 1e-30)[..., None]
    seen = summed(covered.astype(jnp.int32)) > 0
    spans = jnp.stack([first_true(seen, 1), FRAMES - first_true(seen[:, ::-1], 1)], 1)
    return Objects(leader, weight, present, boxes, spans, summed(votes))


def agreement(a: Array, b: Array) -> Array:
    """[A, B]: how far two sets of class votes agree, from 0 to 1."""
    a, b = (votes / jnp.maximum(votes.sum(-1, keepdims=True), 1e-30) for votes in (a, b))
    return jnp.minimum(a.T[:, :, None], b.T[:, None]).sum(0)


def _closeness(boxes: Array, votes: Array, config: EntityConfig) -> Array:
    """vIoU, less for tracklets of different classes, and 0 for two that pass each other: duplicates move together."""
    moved = centre(boxes[:, -END_FRAMES:]).mean(1) - centre(boxes[:, :END_FRAMES]).mean(1)
    sides = size(boxes).mean(1)
    drift = (jnp.abs(moved[:, None] - moved) / ((sides[:, None] + sides) / 2)).max(-1)
    shared = agreement(votes, votes)
    kinship = jnp.where(
        shared > 0, 1 - config.class_penalty * (1 - shared), jnp.minimum(config.fuse / config.strangers, 1)
    )
    return jnp.where(drift <= config.drift, overlaps(boxes, boxes) * kinship, 0)
