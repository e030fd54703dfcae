"""Association of a video whose segments arrive one at a time."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxvrd.association.associator import Associator, ResizableAssociator, StreamingAssociator
from jaxvrd.association.blocks import BlockStream, Update
from jaxvrd.association.compiled import step_once
from jaxvrd.association.config import METHODS
from jaxvrd.association.paths import StepRecord
from jaxvrd.association.trajectories import join_tracklets, path_durations
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import Segment, VideoRelation


class AssociationStream:
    """Joins segments as they arrive, and keeps only what unfinished relations need.

    `HysteresisConfig`, `GreedyConfig` and `MHAConfig` give the relations of `associate(top=0)`, each as soon as it
    can no longer grow. Any other method gives them after every 1,200 segments, and joins those that go on.

    Args:
        config: an `Associator`.
        objects: the class names. The list may grow while the stream runs.
        predicates: the predicates' names.
        min_score: a relation counts as begun once its score reaches this. One that never does is left out.

    Example:
        >>> stream = AssociationStream(GreedyConfig(), ("dog", "ball"), ("chase", "watch"))
        >>> stream.push(segment), [relation.predicate for relation in stream.begun]
        ([], ['chase', 'watch'])
        >>> [(relation.predicate, relation.begin, relation.end) for relation in stream.close()]
        [('chase', 0, 30), ('watch', 0, 30)]
    """

    def __init__(
        self, config: Associator, objects: Sequence[str], predicates: Sequence[str], min_score: float = -math.inf
    ) -> None:
        self.begun: list[VideoRelation] = []  # the relations that began in the last call, as far as they are known
        associator = METHODS.build(config)
        self._stream: _PathStream | BlockStream
        if isinstance(associator, StreamingAssociator):
            self._stream = _PathStream(associator, objects, predicates, min_score)
        else:
            self._stream = BlockStream(associator, objects, predicates, min_score)

    def push(self, segment: Segment) -> list[VideoRelation]:
        """Takes the next segment, which starts 15 frames after the last, and returns the finished relations."""
        require(segment.mask.ndim == 1, "A stream takes one segment at a time.")
        self.begun, finished = self._stream.push(jax.device_get(segment))
        return finished

    def close(self) -> list[VideoRelation]:
        """Ends the video, and returns the remaining relations."""
        self.begun, finished = self._stream.close()
        return finished


def needs_one_size(associator: Associator) -> bool:
    """Whether a stream's later segments may not be larger than its first, as for MHA, whose state cannot grow."""
    return isinstance(associator, StreamingAssociator) and not isinstance(associator, ResizableAssociator)


class _Tracklet(NamedTuple):
    segment: int
    boxes: np.ndarray  # [30, 4]
    span: list[int]
    id: int


@dataclass(slots=True)
class _Path:
    triplet: list[int] = field(default_factory=list)  # the latest, since the vote on a class may change
    score: float = 0.0
    has_begun: bool = False
    subjects: list[_Tracklet] = field(default_factory=list)
    objects: list[_Tracklet] = field(default_factory=list)

    @property
    def chains(self) -> tuple[list[_Tracklet], list[_Tracklet]]:
        return self.subjects, self.objects


class _PathStream:
    """Builds paths from the record of each step, and finishes a path once it has missed too many segments."""

    def __init__(
        self, associator: StreamingAssociator, objects: Sequence[str], predicates: Sequence[str], min_score: float
    ) -> None:
        self._associator = associator
        self._objects, self._predicates = objects, predicates
        self._min_score = min_score
        self._state: Any = None
        self._recent: deque[tuple[Segment, dict[int, _Tracklet]]] = deque(maxlen=associator.lag + 1)
        self._paths: dict[int, _Path] = {}  # by root
        self._count = 0  # of the segments seen

    def push(self, segment: Segment) -> Update:
        if self._recent:
            segment = self._match_sizes(segment)
        self._state, record = step_once(self._associator, self._state, segment)
        rows = np.flatnonzero(segment.spans[:, 1]).tolist()
        spans, ids = segment.spans.tolist(), segment.ids.tolist()
        tracklets = {row: _Tracklet(self._count, np.array(segment.boxes[row]), spans[row], ids[row]) for row in rows}
        self._recent.append((segment, tracklets))
        self._count += 1

        begun = self._extend_paths(jax.device_get(record))
        oldest = self._count - 1 - self._associator.lag - self._associator.misses
        ended_roots = [root for root, path in self._paths.items() if path.subjects[-1].segment < oldest]
        ended = [self._paths.pop(root) for root in ended_roots]
        return Update(begun, self._relations([path for path in ended if path.has_begun]))

    def close(self) -> Update:
        """Pushes empty segments until every path has ended."""
        begun, finished = [], []
        if self._recent:
            for _ in range(self._associator.lag + self._associator.misses + 1):
                update = self.push(Segment.empty())
                begun += update.begun
                finished += update.finished
        return Update(begun, finished)

    def _match_sizes(self, segment: Segment) -> Segment:
        """Pads the segment to the size of the previous one. If it is larger, the state grows."""
        previous, _ = self._recent[-1]
        tracklets, observations = map(max, previous.capacities, segment.capacities)
        segment = segment.with_features(previous.feature_width).padded(tracklets, observations)
        if segment.capacities != previous.capacities:
            if not isinstance(self._associator, ResizableAssociator):
                raise InputError(
                    f"This segment needs room for {segment.capacities} tracklets and observations, but the first one "
                    f"had {previous.capacities}. Enlarge the first one with Segment.padded."
                )
            self._state = self._associator.resized(self._state, segment)
        return segment

    def _extend_paths(self, record: StepRecord) -> list[VideoRelation]:
        """Adds the record's observations to their paths, and returns the relations that have now begun."""
        begun = []
        for row, (roots, scores) in enumerate(zip(record.root, record.score, strict=True)):
            new = []
            for index in np.flatnonzero(roots != NONE).tolist():
                segment, tracklets = self._recent[row - 1 - self._associator.lag]
                path = self._paths.setdefault(int(roots[index]), _Path())
                path.triplet = segment.triplets[index].tolist()
                path.score = float(scores[index])
                subject, object_ = segment.tracklets[index].tolist()
                path.subjects.append(tracklets[subject])
                path.objects.append(tracklets[object_])
                if not path.has_begun and path.score >= self._min_score:
                    path.has_begun = True
                    new.append(path)
            begun += self._relations(new)
        return begun

    def _relations(self, paths: list[_Path]) -> list[VideoRelation]:
        """Turns paths into relations. A path whose subject and object share no frame is left out."""
        if not paths:
            return []
        chains = [chain for path in paths for chain in path.chains]
        lengths = np.array([len(chain) for chain in chains])
        tracklets = [tracklet for chain in chains for tracklet in chain]
        segments, boxes, spans, _ = map(np.array, zip(*tracklets, strict=True))
        firsts = (np.cumsum(lengths) - lengths).reshape(-1, 2)  # [paths, 2], for subject and object
        lasts = (np.cumsum(lengths) - 1).reshape(-1, 2)
        durations = path_durations(spans, (segments[firsts[:, 0]], firsts), (segments[lasts[:, 0]], lasts))
        table, origins = join_tracklets(boxes, segments, np.arange(len(boxes)), lengths)
        rows = zip(paths, durations.tolist(), origins.reshape(-1, 2), strict=True)
        return [self._relation(path, begin, end, table, origin) for path, (begin, end), origin in rows if begin < end]

    def _relation(self, path: _Path, begin: int, end: int, table: np.ndarray, origins: np.ndarray) -> VideoRelation:
        boxes = [table[origin + begin : origin + end].copy() for origin in origins]  # copies let the table be freed
        subject_id, object_id = _common_id(path.subjects), _common_id(path.objects)
        subject, predicate, object_ = path.triplet
        names = self._objects[subject], self._predicates[predicate], self._objects[object_]
        return VideoRelation(*names, path.score, begin, end, boxes[0], boxes[1], None, subject_id, object_id)


def _common_id(chain: list[_Tracklet]) -> int | None:
    """Returns the id that all the tracklets have, or None."""
    ids = {tracklet.id for tracklet in chain}
    return ids.pop() if len(ids) == 1 and NONE not in ids else None
