"""Association by hysteresis, which decides at once, and so suits live and long videos."""

from dataclasses import dataclass, replace

import jax.numpy as jnp

from jaxvrd.association.greedy import GreedyBase, GreedyState, Relations, extend
from jaxvrd.association.indexing import single_precision
from jaxvrd.association.links import MIN_LINK, TrackletSet, confidence, viou_link
from jaxvrd.association.paths import StepRecord
from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.records import Segment
from jaxvrd.core.settings import setting


@dataclass(frozen=True)
class HysteresisConfig(GreedyBase):
    """A relation begins once its confidence c_s * c_p * c_o passes a threshold, and lasts until it falls well below.

    It scores its best segment's confidence. Where the confidence jumps or collapses, one relation ends and another
    begins, so that a high score is not given to a long stretch of low ones. It follows known ids, and links other
    tracklets by their overlap.

    Example:
        >>> [relation.predicate for relation in associate({"park": observations}, HysteresisConfig(share=0.5))["park"]]
        ['chase']
    """

    threshold: float = setting(0.05, "The confidence at which a relation begins.", 0, 1)
    share: float = setting(0.2, "The share of the pair's best predicate that it must reach too.", 0, 1)
    release: float = setting(0.5, "The share of those two bounds below which it ends.", 0, 1)
    contrast: float = setting(3.0, "It also ends at a confidence this many times under its best, or over its mean.", 1)

    def step(self, state: GreedyState, segment: Segment) -> tuple[GreedyState, StepRecord]:
        segment, config = single_precision((segment, self))
        confidences = jnp.where(segment.mask, confidence(segment.scores), 0)
        subjects, objects = segment.tracklets.T
        count = len(segment.ids)
        best_of_pair = jnp.zeros((count, count), jnp.float32).at[subjects, objects].max(confidences)
        bounds = jnp.maximum(config.threshold, config.share * best_of_pair[subjects, objects])

        earlier = state.tracklets
        have_ids = (earlier.ids != NONE)[:, None] & (segment.ids != NONE)
        overlapping = viou_link(earlier, TrackletSet.of(segment)) >= MIN_LINK
        linked = jnp.where(have_ids, earlier.ids[:, None] == segment.ids, overlapping)
        # Ignore the class of an object that has an id, because the vote on its class may change.
        classes = jnp.where(segment.ids[segment.tracklets] != NONE, 0, segment.triplets[:, ::2])
        triplets = jnp.asarray(segment.triplets).at[:, ::2].set(classes)
        lasting = replace(segment, triplets=triplets, mask=segment.mask & (confidences >= config.release * bounds))

        def within_contrast(relations: Relations, later: Array) -> Array:
            means = relations.total / jnp.maximum(relations.length, 1)
            return (config.contrast * later >= relations.peak[:, None]) & (later <= config.contrast * means[:, None])

        may_start = confidences >= bounds
        return extend(state, lasting, linked, may_start, lambda relations: relations.peak, within_contrast)
