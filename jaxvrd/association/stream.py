"""Association of a video whose segments arrive one at a time."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxvrd.association.associator import Associator
from jaxvrd.association.blocks import BlockStream, Update
from jaxvrd.association.compiled import step_once
from jaxvrd.association.config import METHODS
from jaxvrd.association.trajectories import covered_frames, join_tracklets
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import require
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
        self.begun: list[VideoRelation] = []  # those that the last call saw begin, as far as they are known
        associator = METHODS.build(config)
        kind = _PathStream if hasattr(associator, "lag") else BlockStream
        self._stream = kind(associator, objects, predicates, min_score)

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
    return hasattr(associator, "lag") and not hasattr(associator, "resized")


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
    """For an associator whose records are `StepRecord`s that trail by `lag`, and whose paths skip at most `misses`."""

    def __init__(self, associator: Any, objects: Sequence[str], predicates: Sequence[str], min_score: float) -> None:
        self._associator, self._objects, self._predicates = associator, objects, predicates
        self._min_score = min_score
        self._state: Any = None
        self._recent: deque[tuple[Segment, dict[int, _Tracklet]]] = deque(maxlen=associator.lag + 1)
        self._paths: dict[int, _Path] = {}  # by root
        self._count = 0

    def push(self, segment: Segment) -> Update:
        if self._recent:
            capacities = self._recent[-1][0].capacities
            segment = segment.with_features(self._recent[-1][0].feature_width).padded(
                max(capacities[0], segment.capacities[0]), max(capacities[1], segment.capacities[1])
            )
            if segment.capacities != capacities:
                require(
                    not needs_one_size(self._associator),
                    f"This segment is larger than the first's {capacities}. Pad that with Segment.padded.",
                )
                self._state = self._associator.resized(self._state, segment)
        self._state, record = step_once(self._associator, self._state, segment)
        rows = np.flatnonzero(segment.spans[:, 1])
        spans, ids = segment.spans.tolist(), segment.ids.tolist()
        tracklets = {
            row: _Tracklet(self._count, np.array(segment.boxes[row]), spans[row], ids[row]) for row in rows.tolist()
        }
        self._recent.append((segment, tracklets))
        self._count += 1

        begun = []
        for row, (roots, scores) in enumerate(zip(*jax.device_get((record.root, record.score)), strict=True)):
            new = []
            for index in np.flatnonzero(roots != NONE).tolist():
                observed, tracklets = self._recent[row - 1 - self._associator.lag]
                path = self._paths.setdefault(int(roots[index]), _Path())
                path.triplet, path.score = observed.triplets[index].tolist(), float(scores[index])
                subject, object_ = observed.tracklets[index].tolist()
                path.subjects.append(tracklets[subject])
                path.objects.append(tracklets[object_])
                if not path.has_begun and path.score >= self._min_score:
                    path.has_begun = True
                    new.append(path)
            begun += self._relations(new)
        oldest = self._count - 1 - self._associator.lag - self._associator.misses
        ended = [root for root, path in self._paths.items() if path.subjects[-1].segment < oldest]
        return begun, self._relations([path for path in map(self._paths.pop, ended) if path.has_begun])

    def close(self) -> Update:
        """Empty segments settle and end every path."""
        empty = Segment.empty()
        steps = self._associator.lag + self._associator.misses + 1 if self._recent else 0
        updates = [self.push(empty) for _ in range(steps)]
        return [own for update in updates for own in update[0]], [own for update in updates for own in update[1]]

    def _relations(self, paths: list[_Path]) -> list[VideoRelation]:
        """All are joined at once. A path whose tracklets share no frame makes none."""
        if not paths:
            return []
        chains = [chain for path in paths for chain in path.chains]
        tracklets, lengths = [tracklet for chain in chains for tracklet in chain], np.array(list(map(len, chains)))
        segments, boxes, spans, _ = map(np.array, zip(*tracklets, strict=True))
        firsts, lasts = (rows.reshape(-1, 2) for rows in (np.cumsum(lengths) - lengths, np.cumsum(lengths) - 1))
        durations = covered_frames(spans, (segments[firsts[:, 0]], firsts), (segments[lasts[:, 0]], lasts))
        table, origins = join_tracklets(boxes, segments, np.arange(len(boxes)), lengths)
        rows = zip(paths, durations.tolist(), origins.reshape(-1, 2), strict=True)
        return [self._relation(path, begin, end, table, own) for path, (begin, end), own in rows if begin < end]

    def _relation(self, path: _Path, begin: int, end: int, table: np.ndarray, origins: np.ndarray) -> VideoRelation:
        subject, object_ = (table[origin + begin : origin + end].copy() for origin in origins)  # so the table is freed
        ids = [{tracklet.id for tracklet in chain} for chain in path.chains]
        subject_id, object_id = (min(own) if len(own) == 1 and NONE not in own else None for own in ids)
        names = self._objects[path.triplet[0]], self._predicates[path.triplet[1]], self._objects[path.triplet[2]]
        return VideoRelation(*names, path.score, begin, end, subject, object_, None, subject_id, object_id)
