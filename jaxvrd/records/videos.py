"""Tracks and relations in one video. Frame ranges are [begin, end)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxvrd import limits
from jaxvrd.errors import require
from jaxvrd.geometry import interpolate
from jaxvrd.records.checks import as_boxes, finite, whole
from jaxvrd.records.vocabulary import Labeller, Vocabulary


@dataclass(frozen=True, eq=False)
class Track:
    id: int
    label: str
    score: float
    frames: np.ndarray  # [F], rising; there may be gaps
    boxes: np.ndarray  # [F, 4]

    @classmethod
    def from_arrays(cls, id: int, label: str, score: float, frames: Any, boxes: Any) -> "Track":
        frames, boxes = whole(frames, "frame numbers"), as_boxes(boxes)
        require(isinstance(label, str) and label.strip(), f"the category {label!r} must be a name, in quotes.")
        require(finite(score, "the score") >= 0, "the score must not be negative.")
        require(len(frames) == len(boxes) > 0, "a track needs one box for each of its frames, and at least one.")
        require(len(np.unique(frames)) == len(frames), "a track has two boxes in one frame. Give each its own tid.")
        limits.FRAMES.check(int(frames.max()))
        order = np.argsort(frames)
        return cls(int(id), label.strip(), float(score), frames[order], boxes[order])

    @property
    def begin(self) -> int:
        return int(self.frames[0])

    @property
    def end(self) -> int:
        return int(self.frames[-1]) + 1

    def at(self, frames: np.ndarray) -> np.ndarray:
        return interpolate(frames, self.frames, self.boxes)


class VideoRelation(NamedTuple):
    subject: str
    predicate: str
    object: str
    score: float
    begin: int
    end: int
    subject_boxes: np.ndarray  # [end - begin, 4]
    object_boxes: np.ndarray  # [end - begin, 4]
    seconds: tuple[float, float] | None  # begin and end, where the video's clock is known


@dataclass(frozen=True, eq=False)
class VideoRelations:
    """A video's relations as arrays. Indexing or iterating gives `VideoRelation`s.

    Many relations follow the same objects, so they point into one table of boxes.
    """

    vocabulary: Vocabulary
    triplets: np.ndarray  # [R, 3]
    scores: np.ndarray  # [R]
    durations: np.ndarray  # [R, 2]
    starts: np.ndarray  # [R, 2], the rows of `boxes` where the subject's and the object's trajectories start
    boxes: np.ndarray  # [F, 4], float64
    entities: np.ndarray | None = None  # [R, 2], alike for one object, where association knows that
    clock: np.ndarray | None = None  # [frames + 1], the second at which each frame starts

    @classmethod
    def empty(cls, vocabulary: Vocabulary) -> "VideoRelations":
        pairs = np.zeros((0, 2), int)
        return cls(vocabulary, np.zeros((0, 3), int), np.zeros(0), pairs, pairs, np.zeros((0, 4)))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, row: Any) -> Any:
        if not isinstance(row, int | np.integer):
            return replace(
                self,
                triplets=self.triplets[row],
                scores=self.scores[row],
                durations=self.durations[row],
                starts=self.starts[row],
                entities=None if self.entities is None else self.entities[row],
            )
        begin, end = self.durations[row].tolist()
        subject, object_ = (self.boxes[start : start + end - begin] for start in self.starts[row])
        seconds = None if self.clock is None else (float(self.clock[begin]), float(self.clock[end]))
        names = self.vocabulary.names(self.triplets[row])
        return VideoRelation(*names, float(self.scores[row]), begin, end, subject, object_, seconds)

    def __iter__(self) -> Iterator[VideoRelation]:
        return (self[row] for row in range(len(self)))


@dataclass(frozen=True, eq=False)
class VideoAnnotation:
    name: str
    frames: int
    tracks: tuple[Track, ...]
    predicates: tuple[str, ...]  # [R]
    pairs: np.ndarray  # [R, 2], indices of tracks
    durations: np.ndarray  # [R, 2]

    def triplets(self, vocabulary: Vocabulary) -> np.ndarray:
        classes = Labeller(vocabulary.objects).number(track.label for track in self.tracks)[self.pairs]
        return np.stack([classes[:, 0], Labeller(vocabulary.predicates).number(self.predicates), classes[:, 1]], 1)

    def relations(self, vocabulary: Vocabulary) -> VideoRelations:
        if not self.predicates:
            return VideoRelations.empty(vocabulary)
        every_frame = np.arange(self.durations.max())
        boxes = np.concatenate([track.at(every_frame) for track in self.tracks])
        starts = self.pairs * len(every_frame) + self.durations[:, :1]
        return VideoRelations(
            vocabulary, self.triplets(vocabulary), np.ones(len(starts)), self.durations, starts, boxes
        )
