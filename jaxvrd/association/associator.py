"""The interface of an association method."""

from typing import Any, Protocol, Self, runtime_checkable

import jax

from jaxvrd.core.records import Observations, Segment, VideoRelations


class Association(Protocol):
    """An associator's result for a video, such as `Paths`. It is a pytree whose arrays have a leading time axis."""

    def select(self, segments: slice) -> Self:
        """Returns the part of the result that belongs to these segments. It runs on the host."""

    def relations(self, video: Observations, top: int) -> VideoRelations:
        """Returns the best `top` relations, best first, or all if `top` is 0. It runs on the host."""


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


@runtime_checkable
class StreamingAssociator(Associator, Protocol):
    """An associator whose records are `StepRecord`s, so that a stream can report each relation as soon as it ends."""

    @property
    def lag(self) -> int:
        """The record of step k is about segment k - lag."""

    @property
    def misses(self) -> int:
        """The segments in a row that a path may miss."""


@runtime_checkable
class ResizableAssociator(StreamingAssociator, Protocol):
    """A streaming associator that accepts segments which are larger than the first one."""

    def resized(self, state: Any, segments: Segment) -> Any:
        """Returns the state, padded to the capacities of these segments."""


def scan_video(associator: Associator, segments: Segment) -> Association:
    """Runs an associator over segments stacked in time."""
    return associator.finalize(*jax.lax.scan(associator.step, associator.init(segments), segments))
