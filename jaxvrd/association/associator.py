"""The interface of an association method."""

from typing import Any, Protocol, Self

import jax

from jaxvrd.core.records import Observations, Segment, VideoRelations


class Association(Protocol):
    """What an associator makes of a video: a pytree whose arrays have a leading time axis. `Paths` is one."""

    def select(self, segments: slice) -> Self:
        """On the host: the part that is about these segments."""

    def relations(self, video: Observations, top: int) -> VideoRelations:
        """On the host: the best `top` relations, best first; all of them with 0."""


class Associator(Protocol):
    """Joins the observations of a video's segments over time. Its three methods are pure JAX.

    Videos are padded at their end with empty segments. An associator that is a pytree has its numbers traced;
    any other must be hashable, and each one compiles. One that sets `SEPARATES_VIDEOS` is given several videos end
    to end, which is quicker, and must start afresh wherever `segment.video` changes.
    """

    def init(self, segments: Segment) -> Any:
        """The state before the first segment. Only the segments' capacities matter."""

    def step(self, state: Any, segment: Segment) -> tuple[Any, Any]:
        """The next state, and a record of this step."""

    def finalize(self, state: Any, records: Any) -> Association:
        """The result, from the last state and all records stacked over time."""


def scan_video(associator: Associator, segments: Segment) -> Association:
    """Runs an associator over segments stacked in time."""
    return associator.finalize(*jax.lax.scan(associator.step, associator.init(segments), segments))
