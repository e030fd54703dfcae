"""A stream for methods that need a whole video. They get ten minutes at a time, and what goes on is joined."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.association.associator import Associator
from jaxvrd.association.links import LEAST_LINK
from jaxvrd.association.methods import associate
from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import viou
from jaxvrd.core.records import STRIDE, Observations, Segment, VideoRelation

Update = tuple[list[VideoRelation], list[VideoRelation]]  # those that began, and those that are finished
BLOCK = 1200  # segments


class BlockStream:
    def __init__(
        self, associator: Associator, objects: Sequence[str], predicates: Sequence[str], min_score: float
    ) -> None:
        self._min_score = min_score
        self._associator, self._objects, self._predicates = associator, objects, predicates
        self._segments: list[Segment] = []
        self._origin = 0  # the block's first frame
        self._open: list[VideoRelation] = []  # earlier blocks' relations that reach into it, best first

    def push(self, segment: Segment) -> Update:
        self._segments.append(segment)
        if len(self._segments) < BLOCK:
            return [], []
        begun, relations = self._associate()
        self._open = sorted((own for own in relations if own.end > self._origin), key=lambda own: -own.score)
        return begun, [own for own in relations if own.end <= self._origin]

    def close(self) -> Update:
        return self._associate()

    def _associate(self) -> Update:
        """The block's new relations; and all of its relations, with the open ones before them."""
        block = Observations(self._segments, self._objects, self._predicates)
        known = set(block.table.ids.tolist()) - {NONE}
        begun, continued = [], []
        for own in associate({"": block}, self._associator, top=0)[""]:
            later = own._replace(begin=own.begin + self._origin, end=own.end + self._origin)
            row = next((row for row, earlier in enumerate(self._open) if _continues(earlier, later, known)), None)
            if row is not None:
                continued.append(_joined(self._open.pop(row), later))
            elif later.score >= self._min_score:
                begun.append(later)
        relations = [*self._open, *continued, *begun]
        self._origin += STRIDE * len(block)
        self._segments, self._open = [], []
        return begun, relations


def _continues(earlier: VideoRelation, later: VideoRelation, known: set[int]) -> bool:
    """Blocks share half a segment. Ids that the method made up are not alike in two blocks, so there boxes decide."""
    shared = earlier.end - later.begin
    if earlier.triplet != later.triplet or not 0 < shared <= min(own.end - own.begin for own in (earlier, later)):
        return False
    ends = zip(earlier.trajectories, later.trajectories, earlier.ids, later.ids, strict=True)
    return all(
        first_id == second_id if second_id in known else viou(first[-shared:], second[:shared]) >= LEAST_LINK
        for first, second, first_id, second_id in ends
    )


def _joined(earlier: VideoRelation, later: VideoRelation) -> VideoRelation:
    kept = later.begin - earlier.begin
    subject, object_ = (
        np.concatenate([first[:kept], second])
        for first, second in zip(earlier.trajectories, later.trajectories, strict=True)
    )
    return earlier._replace(
        score=max(earlier.score, later.score), end=later.end, subject_boxes=subject, object_boxes=object_
    )
