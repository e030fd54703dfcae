"""Gives every tracklet its entity, one segment at a time.

Axes: K tracklets in a segment, and E = (misses + 1) * K recent tracklets, newest segment first.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxvrd.association.indexing import first_true, fixed_point, lookup
from jaxvrd.association.links import heads, pairwise_viou, tails
from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.records import STRIDE, Segment

_SAME_ID_LINK = 2.0  # more than any link, so that known ids are matched first


class LinkState(NamedTuple):
    """The latest tracklet of each entity that can still be continued.

    An entity is named by its track id if it has one. The others count down from -2, in order of first sight.
    """

    entities: Array  # [E], NONE in padding and where a later tracklet has taken over
    tails: Array  # [E, 15, 4]
    without_id: Array  # [], how many entities without an id the video has had
    video: Array  # the number of the last segment's video


def empty_state(tracklets: int, misses: int) -> LinkState:
    """The state before a video's first segment."""
    slots = (misses + 1) * tracklets
    return LinkState(
        entities=jnp.full(slots, NONE, jnp.int32),
        tails=jnp.zeros((slots, STRIDE, 4), jnp.float32),
        without_id=jnp.int32(0),
        video=jnp.int32(0),
    )


def link(state: LinkState, segment: Segment, gate: float) -> tuple[LinkState, Array]:
    """Names the entities of one segment's tracklets.

    A tracklet with an id is that entity. One without continues the recent tracklet that it links to best, if the
    link is at least `gate` and that entity has no other tracklet in this segment. Otherwise it starts an entity.

    Returns:
        The next state, and the entities [K], NONE in padding.
    """
    if segment.video is not None:
        state = _enter_video(state, segment.video)
    present = segment.spans[:, 0] < segment.spans[:, 1]
    known = segment.ids >= 0

    links = _links(state.tails, segment.boxes)
    links = jnp.where(links >= gate, links, 0)
    links = jnp.where(known, _SAME_ID_LINK * (state.entities[:, None] == segment.ids), links)
    links = jnp.where((state.entities != NONE)[:, None] & present, links, 0)
    source = _match(links)

    continues = source < len(state.entities)
    starts = present & ~known & ~continues
    entities = jnp.where(continues, lookup(state.entities, source), NONE)
    entities = jnp.where(starts, NONE - state.without_id - jnp.cumsum(starts, dtype=jnp.int32), entities)
    entities = jnp.where(present & known, segment.ids, entities)

    waiting = jnp.asarray(state.entities).at[source].set(NONE, mode="drop")
    slots = len(waiting)
    state = state._replace(
        entities=jnp.concatenate([entities, waiting])[:slots],
        tails=jnp.concatenate([tails(segment.boxes), state.tails])[:slots],
        without_id=state.without_id + starts.sum(dtype=jnp.int32),
    )
    return state, entities


def _links(recent: Array, boxes: Array) -> Array:
    """Returns the links [E, K]: the vIoU with the previous segment, or across a gap the IoU of the nearest boxes."""
    previous, earlier = recent[: len(boxes)], recent[len(boxes) :]
    return jnp.concatenate([pairwise_viou(previous, heads(boxes)), pairwise_viou(earlier[:, -1:], boxes[:, :1])])


def _enter_video(state: LinkState, video: Array) -> LinkState:
    """Forgets every entity where a new video begins."""
    same = video == state.video
    return state._replace(
        entities=jnp.where(same, state.entities, NONE), without_id=jnp.where(same, state.without_id, 0), video=video
    )


def _match(links: Array) -> Array:
    """Matches each column with a row. A column without a match gets the number of rows.

    Each round accepts the positive links that are the best of both their row and their column. This equals taking
    the best remaining link one at a time.
    """
    rows, columns = links.shape
    row = jnp.arange(rows, dtype=jnp.int32)[:, None]
    column = jnp.arange(columns, dtype=jnp.int32)

    def accept(source: jax.Array) -> jax.Array:
        taken = (source == row).any(1, keepdims=True) | (source < rows)
        free = jnp.where(taken, 0, links)
        best_row = first_true((free == free.max(0)) & (free > 0), 0)
        best_column = first_true(free == free.max(1, keepdims=True), 1)
        mutual = (best_row < rows) & (lookup(best_column, best_row) == column)
        return jnp.where(mutual, best_row, source)

    return fixed_point(accept, jnp.full(columns, rows, jnp.int32))
