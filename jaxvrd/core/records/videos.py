"""Tracks and relations in one video. Frame ranges are [begin, end)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, overload

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import NONE, ranges
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import interpolate
from jaxvrd.core.records.checks import as_boxes, as_float32, finite, known_ids, whole
from jaxvrd.core.records.detections import Detections
from jaxvrd.core.records.images import id_fields, plain
from jaxvrd.core.records.vocabulary import Labeller, Vocabulary

TRACK_KEYS = ("id", "label", "score", "frames", "boxes")  # the fields of a track that JSON holds
_MAX_FILLED_GAP = 60  # frames; boxes further apart are separate sightings
_NO_BOXES = np.zeros((0, 4))


class FrameDetections(NamedTuple):
    """The objects of one frame that was looked at."""

    index: int  # type: ignore[assignment]  # the frame's number, from 0
    second: float
    detections: Detections


@dataclass(frozen=True, eq=False)
class Track:
    """One object through a video.

    Args:
        id: a whole number from 0, which no other track of the video has.
        label: its class.
        score: the confidence in it.
        frames: [F] frame numbers. There may be gaps.
        boxes: [F, 4], one for each of those frames.
        features: [n, D] appearance, for a model that needs it.
        feature_frames: [n], the frames that the features describe. Without it, there is one row or F.

    Example:
        >>> dog = Track(7, "dog", 0.9, frames=[0, 10], boxes=[[0, 0, 49, 49], [20, 0, 69, 49]])
        >>> dog.begin, dog.end, dog.at(np.array([5])).tolist()
        (0, 11, [[10.0, 0.0, 59.0, 49.0]])
    """

    id: int
    label: str
    score: float
    frames: np.ndarray
    boxes: np.ndarray
    features: np.ndarray | None = None
    feature_frames: np.ndarray | None = None

    def __post_init__(self) -> None:
        frames, boxes = whole(self.frames, "frame numbers"), as_boxes(self.boxes)
        named = isinstance(self.label, str) and self.label.strip()
        require(named, f"the category {self.label!r} must be a name, in quotes.")
        require(finite(self.score, "the score") >= 0, "the score must not be negative.")
        require(len(frames) == len(boxes) > 0, "a track needs one box for each of its frames, and at least one.")
        limits.FRAMES.check(int(frames.max()))
        order = np.argsort(frames, kind="stable")
        require(np.diff(frames[order]).all(), "a track has two boxes in one frame. Give each its own tid.")
        fields = vars(self)
        fields.update(id=int(whole(self.id, "a track's id")), label=self.label.strip(), score=float(self.score))
        fields.update(frames=frames[order], boxes=boxes[order])
        if self.features is not None:
            features = np.atleast_2d(as_float32(self.features, "the features"))
            if self.feature_frames is None:
                feature_frames = frames[:1] if len(features) == 1 else frames
            else:
                feature_frames = whole(self.feature_frames, "feature_frames")
            count = len(feature_frames)
            require(len(features) == count, f"features need one row, or one for each of {count} frames.")
            fields.update(features=features[np.argsort(feature_frames)], feature_frames=np.sort(feature_frames))

    @property
    def begin(self) -> int:
        return int(self.frames[0])

    @property
    def end(self) -> int:
        return int(self.frames[-1]) + 1

    def at(self, frames: np.ndarray) -> np.ndarray:
        """Its boxes [..., 4] at any frames: linear across gaps, and the nearest beyond its ends."""
        return interpolate(frames, self.frames, self.boxes)

    def filled(self) -> "Track":
        """Interpolates the frames that are regularly skipped, as by a tracker that looks at every fifth frame."""
        gaps = np.diff(self.frames)
        usual_gap = np.median(gaps) if len(gaps) else 1
        if usual_gap == 1:
            return self
        is_regular = gaps <= min(2 * usual_gap, _MAX_FILLED_GAP)
        frames = ranges(self.frames, np.append(np.where(is_regular, gaps, 1), 1))
        return replace(self, frames=frames, boxes=self.at(frames))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return plain({key: getattr(self, key) for key in TRACK_KEYS})


class VideoRelation(NamedTuple):
    """One row of `VideoRelations`. The ids are those of the tracks, where they are known."""

    subject: str
    predicate: str
    object: str
    score: float
    begin: int  # its first frame
    end: int  # the frame after its last
    subject_boxes: np.ndarray  # [end - begin, 4]
    object_boxes: np.ndarray  # [end - begin, 4]
    seconds: tuple[float, float] | None  # begin and end, where the video's clock is known
    subject_id: int | None
    object_id: int | None

    @property
    def triplet(self) -> tuple[str, str, str]:
        """Subject, predicate and object."""
        return self.subject, self.predicate, self.object

    @property
    def trajectories(self) -> tuple[np.ndarray, np.ndarray]:
        """The subject's and the object's boxes."""
        return self.subject_boxes, self.object_boxes

    @property
    def ids(self) -> tuple[int | None, int | None]:
        """The subject's and the object's id."""
        return self.subject_id, self.object_id

    def exchanged(self) -> Self:
        """Swaps the subject and the object, as a passive predicate needs."""
        return self._replace(
            subject=self.object,
            object=self.subject,
            subject_boxes=self.object_boxes,
            object_boxes=self.subject_boxes,
            subject_id=self.object_id,
            object_id=self.subject_id,
        )

    def without_known_boxes(self) -> "VideoRelation":
        """Drops the boxes of an object whose id is known. `VideoRelations.from_rows` takes them from its track."""
        return self._replace(
            subject_boxes=self.subject_boxes if self.subject_id is None else _NO_BOXES,
            object_boxes=self.object_boxes if self.object_id is None else _NO_BOXES,
        )

    def record(self) -> dict[str, Any]:
        """Its entry in a predictions file, with the boxes still arrays."""
        record: dict[str, Any] = {"triplet": list(self.triplet), "score": self.score}
        record |= id_fields(self.subject_id, self.object_id)
        record["duration"] = [self.begin, self.end]
        if self.seconds:
            record["seconds"] = list(self.seconds)
        trajectories = {"sub_traj": self.subject_boxes, "obj_traj": self.object_boxes}
        return record | {key: boxes for key, boxes in trajectories.items() if len(boxes)}


@dataclass(frozen=True, eq=False)
class VideoRelations:
    """A video's relations as arrays. An index or a loop gives `VideoRelation`s, and a slice gives fewer relations.

    Many relations follow the same objects, so they point into one table of boxes.

    Example:
        >>> best = associate({"park": observations})["park"][0]
        >>> best.subject, best.predicate, best.begin, best.end, best.subject_id
        ('dog', 'chase', 0, 105, 4)
    """

    vocabulary: Vocabulary
    triplets: np.ndarray  # [R, 3]
    scores: np.ndarray  # [R]
    durations: np.ndarray  # [R, 2]
    starts: np.ndarray  # [R, 2], the rows of `boxes` where the subject's and the object's trajectories start
    boxes: np.ndarray  # [F, 4], float64
    ids: np.ndarray | None = None  # [R, 2], the subject's and the object's; NONE where unknown
    clock: np.ndarray | None = None  # [frames + 1], the second at which each frame starts
    objects: Mapping[int, Track] = field(default_factory=dict)  # by id

    @classmethod
    def empty(cls, vocabulary: Vocabulary) -> Self:
        pairs = np.zeros((0, 2), int)
        return cls(vocabulary, np.zeros((0, 3), int), np.zeros(0), pairs, pairs, np.zeros((0, 4)), pairs)

    @classmethod
    def from_rows(cls, rows: Sequence[VideoRelation], objects: Mapping[int, Track]) -> Self:
        """Gathers relations. A subject or object without boxes gets them from its track in `objects`."""
        ids = np.array([[NONE if id_ is None else id_ for id_ in row.ids] for row in rows], int).reshape(-1, 2)
        durations = np.array([(row.begin, row.end) for row in rows], int).reshape(-1, 2)
        trajectories = [boxes for row in rows for boxes in row.trajectories]
        lengths = np.array([len(boxes) for boxes in trajectories], int)
        starts = (np.cumsum(lengths) - lengths).reshape(-1, 2)
        from_track = lengths.reshape(-1, 2) == 0
        track_boxes, track_starts = _track_boxes(objects, np.where(from_track, ids, NONE), durations)
        starts = np.where(from_track, lengths.sum() + track_starts, starts)
        boxes = np.concatenate([*trajectories, track_boxes])
        classes, predicates = Labeller(), Labeller()
        numbered = [(classes(row.subject), predicates(row.predicate), classes(row.object)) for row in rows]
        triplets = np.array(numbered, int).reshape(-1, 3)
        vocabulary = Vocabulary(tuple(classes.names), tuple(predicates.names))
        scores = np.array([row.score for row in rows])
        return cls(vocabulary, triplets, scores, durations, starts, boxes, ids, objects=objects)

    def __len__(self) -> int:
        return len(self.scores)

    @overload
    def __getitem__(self, row: int) -> VideoRelation: ...

    @overload
    def __getitem__(self, row: slice | np.ndarray) -> Self: ...

    def __getitem__(self, row: int | slice | np.ndarray) -> VideoRelation | Self:
        ids = None if self.ids is None else self.ids[row]
        if not isinstance(row, int | np.integer):
            rows = {name: getattr(self, name)[row] for name in ("triplets", "scores", "durations", "starts")}
            return replace(self, **rows, ids=ids)
        begin, end = self.durations[row].tolist()
        subject, object_ = (self.boxes[start : start + end - begin] for start in self.starts[row])
        seconds = None if self.clock is None else (float(self.clock[begin]), float(self.clock[end]))
        names = self.vocabulary.names(self.triplets[row])
        return VideoRelation(*names, float(self.scores[row]), begin, end, subject, object_, seconds, *known_ids(ids, 2))

    def __iter__(self) -> Iterator[VideoRelation]:
        return (self[row] for row in range(len(self)))

    def to_dict(self) -> dict[str, list[dict[str, Any]]]:
        """The `objects` (tracks) and the `relations` as plain values, ready for JSON.

        Example:
            >>> record = associate({"park": observations})["park"].to_dict()["relations"][0]
            >>> record["triplet"], record["duration"], record["object_id"]
            (['dog', 'chase', 'ball'], [0, 105], 9)
        """
        objects = [track.to_dict() for track in self.objects.values()]
        return {"objects": objects, "relations": [plain(relation.record()) for relation in self]}


def _track_boxes(tracks: Mapping[int, Track], ids: np.ndarray, durations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the boxes [F, 4] of the tracks `ids` [R, 2], and the row [R, 2] where each trajectory starts in them."""
    tables = [_NO_BOXES]
    starts = np.zeros(ids.shape, int)
    size = 0
    for identity in np.unique(ids[ids != NONE]).tolist():
        row, role = np.nonzero(ids == identity)
        frames = np.arange(durations[row, 0].min(), durations[row, 1].max())
        starts[row, role] = size + durations[row, 0] - frames[0]
        tables.append(tracks[identity].at(frames))
        size += len(frames)
    return np.concatenate(tables), starts


@dataclass(frozen=True, eq=False)
class VideoAnnotation:
    """One video's ground truth."""

    name: str
    frames: int
    tracks: tuple[Track, ...]
    predicates: tuple[str, ...]  # [R]
    pairs: np.ndarray  # [R, 2], indices of tracks
    durations: np.ndarray  # [R, 2]
    size: tuple[int, int] = (0, 0)  # the width and height that the boxes are for; 0 if the file does not say
    left_out: int = 0  # the file's relations whose subject or object has no box

    def triplets(self, vocabulary: Vocabulary) -> np.ndarray:
        classes = Labeller(vocabulary.objects).number(track.label for track in self.tracks)[self.pairs]
        return np.stack([classes[:, 0], Labeller(vocabulary.predicates).number(self.predicates), classes[:, 1]], 1)

    def relations(self, vocabulary: Vocabulary) -> VideoRelations:
        if not self.predicates:
            return VideoRelations.empty(vocabulary)
        boxes, starts = _track_boxes(dict(enumerate(self.tracks)), self.pairs, self.durations)
        return VideoRelations(
            vocabulary, self.triplets(vocabulary), np.ones(len(starts)), self.durations, starts, boxes
        )
