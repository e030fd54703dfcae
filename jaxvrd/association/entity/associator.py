"""Entity association: work out the objects first, then when each predicate holds between them.

MHA follows every triplet alone, so the twenty relations of one pair each solve the same tracking problem
from a twentieth of the evidence. Here all of them share one solution. There is nothing to train.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxvrd.association.entity.config import EntityConfig
from jaxvrd.association.entity.fusion import fuse
from jaxvrd.association.entity.intervals import decode
from jaxvrd.association.entity.linking import link_entities
from jaxvrd.association.entity.series import gather_events
from jaxvrd.association.links import lookup, single_precision
from jaxvrd.association.trajectories import best_rows, covered_frames, join_tracklets
from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import Observations, Segment, VideoRelations


class Entities(NamedTuple):
    """Every field has a leading time axis, and no number in it depends on where the video lies in a batch."""

    entity: Array  # [S, K], NONE for no object; only equality means anything
    label: Array  # [S, K], the entity's class
    boxes: Array  # [S, K, 30, 4]
    spans: Array  # [S, K, 2]
    score: Array  # [S, O, 2], of two intervals around each event; 0 for none
    predicate: Array  # [S, O]
    ends: (
        Array  # [S, O, 2, 2, 3]: for each interval's first and last event, segments from here, subject row, object row
    )

    def select(self, segments: slice) -> "Entities":
        return jax.tree.map(lambda field: field[segments], self)

    def relations(self, video: Observations, top: int) -> VideoRelations:
        return entity_relations(video, self, top)


@partial(jax.jit, static_argnames="classes")
def find_entities(segments: Segment, video: Array, config: EntityConfig, classes: int) -> Entities:
    """Associates segments stacked over time. `video` [S] tells apart videos that lie end to end."""
    segments, config = single_precision((segments, config))
    objects = jax.vmap(lambda segment: fuse(segment, config, classes))(segments)
    entities = link_entities(objects, video, config)
    label, quality = _vote(objects.votes, objects.weight, entities, config)
    events = gather_events(segments, objects, entities, config)
    intervals = decode(events, config)
    score = intervals.score * quality[events.segment[:, None], events.pair].prod(1) ** config.quality

    places = jnp.column_stack([events.segment, events.pair])
    ends = jnp.stack([lookup(places, intervals.first.T), lookup(places, intervals.last.T)], 2)
    ends = ends.at[..., 0].add(-events.segment[:, None, None])

    def unsorted(field: Array) -> Array:
        return jnp.zeros_like(field).at[events.source].set(field).reshape(*segments.mask.shape, *field.shape[1:])

    return Entities(
        entities,
        label,
        objects.boxes,
        objects.spans,
        unsorted(score.T),
        segments.triplets[..., 1],
        unsorted(ends),
    )


def _vote(votes: Array, weight: Array, entities: Array, config: EntityConfig) -> tuple[Array, Array]:
    """Each object's class and quality, both from its whole entity."""
    ids = jnp.where(entities != NONE, entities, entities.size)

    def pooled(values: Array) -> Array:
        return jax.ops.segment_sum(values.reshape(ids.size, *values.shape[2:]), ids.ravel(), ids.size)

    totals = pooled(votes)
    share = totals.max(1) / jnp.maximum(totals.sum(1), 1e-30)
    backed = weight * (votes.sum(-1) / jnp.maximum(weight, 1e-9)) ** config.support
    quality = share * pooled(backed) / (pooled(jnp.ones_like(weight)) + config.doubt)
    return lookup(totals.argmax(1).astype(jnp.int32), ids), lookup(quality, ids)


def entity_relations(video: Observations, found: Entities, top: int) -> VideoRelations:
    """On the host: one video's best intervals as relations."""
    cells = np.flatnonzero(found.score > 0)
    segment, observation, which = np.unravel_index(cells, found.score.shape)
    ends = found.ends[segment, observation, which]
    scores = found.score.ravel()[cells]
    first, last = ((segment + ends[:, end, 0], ends[:, end, 1:]) for end in (0, 1))
    durations = covered_frames(found.spans, first, last)
    rows = best_rows(scores, durations, top)
    if not len(rows):
        return VideoRelations.empty(video.vocabulary)

    objects = np.flatnonzero(found.entity != NONE)
    objects = objects[np.argsort(found.entity.ravel()[objects], kind="stable")]
    names, lengths = np.unique(found.entity.ravel()[objects], return_counts=True)
    boxes, origins = join_tracklets(found.boxes, *np.divmod(objects, found.entity.shape[1]), lengths)
    pairs = first[0][rows, None], first[1][rows]
    entities = np.searchsorted(names, found.entity[pairs])
    starts = origins[entities] + durations[rows, :1]
    subjects, targets = found.label[pairs].T
    triplets = np.column_stack([subjects, found.predicate[segment[rows], observation[rows]], targets])
    scores = np.sqrt(scores[rows], dtype=np.float64)  # back on the scale of the confidences, which entered squared
    return VideoRelations(video.vocabulary, triplets, scores, durations[rows], starts, boxes, video.segments.ids[pairs])
