"""Greedy association (Shang et al., ACM MM 2017)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, cast

import jax
import jax.numpy as jnp

from jaxvrd.association.associator import scan_video
from jaxvrd.association.indexing import first_true, fixed_point, lookup, single_precision
from jaxvrd.association.links import TrackletSet, confidence, same_triplet, viou_link
from jaxvrd.association.paths import Paths, StepRecord
from jaxvrd.core.arrays import NONE, Array, take
from jaxvrd.core.records import Segment
from jaxvrd.core.settings import TracedSettings, setting


class Relations(NamedTuple):
    """The relations that reached the previous segment, best first."""

    root: Array  # [O], NONE in padding
    total: Array  # [O], the sum of their observations' confidences
    length: Array  # [O]
    peak: Array  # [O]
    triplets: Array  # [O, 3]
    tracklets: Array  # [O, 2]


class GreedyState(NamedTuple):
    step: Array  # [], the number of segments seen
    video: Array  # [], the number of the last segment's video, if several are packed together
    tracklets: TrackletSet  # the previous segment's
    relations: Relations


@dataclass(frozen=True)
class GreedyBase(TracedSettings):
    """The base of the methods that extend only the previous segment's relations, and never revise a decision."""

    SEPARATES_VIDEOS: ClassVar[bool] = True
    lag: ClassVar[int] = 0
    misses: ClassVar[int] = 0

    def init(self, segments: Segment) -> GreedyState:
        tracklets, width = segments.capacities
        sums = jnp.zeros(width, jnp.float32)
        none = jnp.full((width, 3), NONE, jnp.int32)
        relations = Relations(none[:, 0], sums, sums, sums, none, none[:, :2])
        return GreedyState(jnp.int32(0), jnp.int32(0), TrackletSet.blank(tracklets, segments.feature_width), relations)

    def resized(self, state: GreedyState, segments: Segment) -> GreedyState:
        """Returns the state, padded to the capacities of these segments."""

        def copy_into(larger: jax.Array, old: Array) -> jax.Array:
            return larger.at[tuple(slice(size) for size in old.shape)].set(old)

        return jax.tree.map(copy_into, self.init(segments), state)

    def finalize(self, state: GreedyState, records: StepRecord) -> Paths:
        return Paths.from_steps(records.root, records.score)


@dataclass(frozen=True)
class GreedyConfig(GreedyBase):
    """Greedy association.

    In order of confidence, each observation extends the best relation that reached the previous segment, has its
    triplet, links to it and is not yet extended. Otherwise it starts one.

    Example:
        >>> associate({"park": observations}, GreedyConfig(pool="sum"))["park"][0].end
        105
    """

    gate: float = setting(0.5, "The least link, for subject and object.", 0, 1)
    pool: str = setting("mean", "How a relation's score comes from its observations'.", choices=("mean", "max", "sum"))

    def step(self, state: GreedyState, segment: Segment) -> tuple[GreedyState, StepRecord]:
        segment, config = single_precision((segment, self))

        def pooled(relations: Relations) -> Array:
            scores = {"mean": relations.total / relations.length, "max": relations.peak, "sum": relations.total}
            return scores[self.pool]

        linked = config.link(state.tracklets, TrackletSet.of(segment)) >= config.gate
        return extend(state, segment, linked, segment.mask, pooled)

    def link(self, earlier: TrackletSet, later: TrackletSet) -> Array:
        """Scores [K, K] how well each earlier tracklet leads into each later one. A subclass may override it."""
        return viou_link(earlier, later)


def extend(
    state: GreedyState,
    segment: Segment,
    linked: Array,
    may_start: Array,
    score: Callable[[Relations], Array],
    may_extend: Callable[[Relations, Array], Array] | None = None,
) -> tuple[GreedyState, StepRecord]:
    """Extends the previous segment's relations by this segment's observations, in order of confidence.

    Args:
        state: after the previous segment.
        segment: the next one.
        linked: [K, K], whether each previous tracklet leads into each of these.
        may_start: [O], whether an observation can start a relation.
        score: gives the relations' scores [O].
        may_extend: from the relations and the observations' confidences [O], tells [O, O] which may be joined.
    """
    live = state.relations
    width = len(segment.mask)
    video = state.video if segment.video is None else segment.video
    scores, order = jax.lax.top_k(jnp.where(segment.mask, confidence(segment.scores), -jnp.inf), width)
    triplets, pairs, real = (lookup(field, order) for field in (segment.triplets, segment.tracklets, segment.mask))
    fits = same_triplet(live.triplets, triplets) & (live.root != NONE)[:, None] & real & (video == state.video)
    if may_extend:
        fits &= may_extend(live, scores)

    def role_is_linked(tracklets: tuple[Array, Array]) -> Array:
        earlier, later = tracklets
        return lookup(lookup(linked.T, later).T, earlier)

    # In a Python loop over subject and object, XLA would compute a link again for each pair of observations.
    fits &= jax.lax.map(role_is_linked, (live.tracklets.T, pairs.T)).all(0)
    taken = _match_in_order(fits)

    def inherited(field: Array, otherwise: Array | int) -> Array:
        return jnp.where(taken < width, lookup(field, taken), otherwise)

    def in_segment_order(field: Array) -> Array:
        return jnp.empty_like(field).at[order].set(field)[None]

    new_root = jnp.where(real & lookup(may_start, order), state.step * width + order, NONE)
    root = inherited(live.root, new_root)
    total = inherited(live.total, 0) + scores
    length = inherited(live.length, 0) + 1
    peak = jnp.maximum(inherited(live.peak, 0), scores)
    extended = Relations(root, total, length, peak, triplets, pairs)
    _, ranked = jax.lax.top_k(total / length, width)
    record = StepRecord(in_segment_order(root), in_segment_order(score(extended)))
    return GreedyState(state.step + 1, video, TrackletSet.of(segment).aged(), take(extended, ranked)), record


@jax.jit
def greedy_paths(segments: Segment, config: GreedyConfig) -> Paths:
    """Finds the paths of one video by greedy association. It can be jitted and mapped.

    Args:
        segments: stacked over time.
        config: its `gate` may be traced.

    Example:
        >>> len(greedy_paths(observations.segments, GreedyConfig()).tolist())
        2
    """
    return cast(Paths, scan_video(config, segments))


def _match_in_order(fits: Array) -> Array:
    """Gives each column in turn the first free row that fits, or the number of rows if there is none.

    All columns choose at once among the rows that no earlier column holds, until nothing changes.
    """
    rows, columns = fits.shape
    column = jnp.arange(columns, dtype=jnp.int32)

    def choose(taken: Array) -> Array:
        holder = jnp.full(rows, columns, jnp.int32).at[taken].min(column, mode="drop")
        return first_true(fits & (holder[:, None] >= column), 0)

    return fixed_point(choose, first_true(fits, 0))
