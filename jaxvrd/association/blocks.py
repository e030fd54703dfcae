"""A stream for methods that need a whole video."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.association.associator import Associator
from jaxvrd.association.links import MIN_LINK
from jaxvrd.association.methods import associate
from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import viou
from jaxvrd.core.records import STRIDE, Observations, Segment, VideoRelation

BLOCK = 1200  # segments, which are ten minutes


class Update(NamedTuple):
    begun: list[VideoRelation]
    finished: list[VideoRelation]


class BlockStream:
    """Associates a block of segments at a time, and joins the relations that continue from one block to the next."""

    def __init__(
        self, associator: Associator, objects: Sequence[str], predicates: Sequence[str], min_score: float
    ) -> None:
        self._associator = associator
        self._objects, self._predicates = objects, predicates
        self._min_score = min_score
        self._segments: list[Segment] = []
        self._origin = 0  # the block's first frame
        self._open: list[VideoRelation] = []  # earlier blocks' relations that reach into it, best first

    def push(self, segment: Segment) -> Update:
        self._segments.append(segment)
        if len(self._segments) < BLOCK:
            return Update([], [])
        begun, relations = self.close()
        self._open = [relation for relation in relations if relation.end > self._origin]
        self._open.sort(key=lambda relation: -relation.score)
        return Update(begun, [relation for relation in relations if relation.end <= self._origin])

    def close(self) -> Update:
        """Associates the current block, and finishes all relations, including those of earlier blocks."""
        block = Observations(self._segments, self._objects, self._predicates)
        track_ids = set(block.table.ids.tolist()) - {NONE}
        begun, continued = [], []
        for relation in associate({"": block}, self._associator, top=0)[""]:
            later = relation._replace(begin=relation.begin + self._origin, end=relation.end + self._origin)
            row = next((row for row, earlier in enumerate(self._open) if _continues(earlier, later, track_ids)), None)
            if row is not None:
                continued.append(_join(self._open.pop(row), later))
            elif later.score >= self._min_score:
                begun.append(later)
        finished = [*self._open, *continued, *begun]
        self._origin += STRIDE * len(block)
        self._segments, self._open = [], []
        return Update(begun, finished)


def _continues(earlier: VideoRelation, later: VideoRelation, track_ids: set[int]) -> bool:
    """Whether a relation of one block continues a relation of the previous block. The blocks share half a segment."""
    shared = earlier.end - later.begin
    shortest = min(earlier.end - earlier.begin, later.end - later.begin)
    if earlier.triplet != later.triplet or not 0 < shared <= shortest:
        return False
    # The ids that a method makes up differ between blocks, so for those objects the boxes decide.
    roles = zip(earlier.trajectories, later.trajectories, earlier.ids, later.ids, strict=True)
    return all(
        first_id == second_id if second_id in track_ids else viou(first[-shared:], second[:shared]) >= MIN_LINK
        for first, second, first_id, second_id in roles
    )


def _join(earlier: VideoRelation, later: VideoRelation) -> VideoRelation:
    kept = later.begin - earlier.begin
    subject = np.concatenate([earlier.subject_boxes[:kept], later.subject_boxes])
    object_ = np.concatenate([earlier.object_boxes[:kept], later.object_boxes])
    return earlier._replace(
        score=max(earlier.score, later.score), end=later.end, subject_boxes=subject, object_boxes=object_
    )
