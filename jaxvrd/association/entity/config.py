"""The settings of entity association, which are also its associator."""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp

from jaxvrd.association.entity.linking import LinkState, empty_state, link
from jaxvrd.association.entity.result import Entities
from jaxvrd.association.indexing import single_precision
from jaxvrd.core.arrays import Array
from jaxvrd.core.records import Segment
from jaxvrd.core.settings import TracedSettings, setting


@dataclass(frozen=True)
class EntityConfig(TracedSettings):
    """Entity association: finds the objects first, then the intervals in which each predicate holds.

    Example:
        >>> best = associate({"park": observations}, EntityConfig(smoothing=0.5))["park"][0]
        >>> best.predicate, best.begin, best.end, best.subject_id
        ('chase', 0, 105, 4)
    """

    smoothing: float = setting(0.3, "The weight of the next segment when confidences are averaged over time.", 0, 1)
    threshold_power: float = setting(1.0, "Below 1, thresholds crowd towards 0 and intervals grow longer.", 0.1, 2)
    same_span: float = setting(0.7, "The IoU in time at which two intervals count as one relation.", 0.05, 1)
    length_penalty: float = setting(30.0, "The length in frames at which a relation keeps half its score.", 0, 3000)
    track_weight: float = setting(3.0, "The power of the subject's and the object's confidence in a score.", 0, 10)
    gate: float = setting(0.5, "The least overlap that links a tracklet without an id to an earlier one.", 0, 1)
    misses: int = setting(3, "The segments in a row that an object without an id may miss.", 0, 15)

    SEPARATES_VIDEOS: ClassVar[bool] = True

    def init(self, segments: Segment) -> LinkState:
        """The state before the first segment. It takes only the capacities of `segments`, one or stacked."""
        tracklets, _ = segments.capacities
        return empty_state(tracklets, self.misses)

    def step(self, state: LinkState, segment: Segment) -> tuple[LinkState, Array]:
        """Links one segment's tracklets to the entities seen so far.

        Args:
            state: from `init` or the previous step.
            segment: `K` tracklets, padded to the state's capacity.

        Returns:
            The next state, and each tracklet's entity [K].
        """
        return link(state, single_precision(segment), self.gate)

    def finalize(self, state: LinkState, records: Array) -> Entities:
        """Joins the steps' records [S, K] with the settings that decoding needs. The state holds nothing undecided."""
        segments = len(records)
        return Entities(
            entities=records,
            smoothing=jnp.full(segments, self.smoothing, jnp.float32),
            threshold_power=jnp.full(segments, self.threshold_power, jnp.float32),
            same_span=jnp.full(segments, self.same_span, jnp.float32),
            length_penalty=jnp.full(segments, self.length_penalty, jnp.float32),
            track_weight=jnp.full(segments, self.track_weight, jnp.float32),
        )
