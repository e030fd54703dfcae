"""The interface of a tracker, and the tracks that its output stands for."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from jaxvrd.core.arrays import NONE, ranges
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import interpolate
from jaxvrd.core.records import FrameDetections, Track


class Tracker(Protocol):
    """Gives each object of a video an id. Any function of this form is one.

    A track takes its most frequent label, or its last if the tracker sets `VOTES_ON_LABELS`.
    """

    def __call__(self, frames: Iterable[FrameDetections], /) -> Iterator[FrameDetections]:
        """Yields the frames again, in order, with `ids` on their objects. It may move, add and drop boxes."""


@dataclass(slots=True)
class _History:
    """One object's sightings, packed so that hours of them fit."""

    features: deque[tuple[int, np.ndarray]]  # with their frames
    frames: array = field(default_factory=lambda: array("q"))
    boxes: array = field(default_factory=lambda: array("d"))
    continues: array = field(default_factory=lambda: array("b"))  # whether the frame looked at before had it too
    labels: Counter[str] = field(default_factory=Counter)
    count: int = 0  # of the tracker's sightings, without the carried ones
    score: float = 0.0  # their mean


class TrackLog:
    """Gathers a tracker's frames into tracks, each with its label and its mean score so far.

    Frames that were not looked at are filled in. One that was, and lacks the object, leaves a gap.
    """

    def __init__(self, features_kept: int | None = None, first_id: int = 0) -> None:
        self.next_id = first_id  # greater than every id so far
        self._begin = 0  # of the latest call of `between`
        self._histories: dict[int, _History] = {}
        self._active: dict[int, _History] = {}
        self._features_kept = features_kept  # for each object, the newest
        self._previous: int | None = None
        self.has_features = False  # whether any sighting so far had some
        self.takes_last_label = False  # true if the tracker has voted on the labels; else the most frequent wins

    def add(self, frame: FrameDetections, carried: Mapping[int, np.ndarray] | None = None) -> None:
        """Records a frame. `carried` has some objects' boxes [n, 4], by id, in the skipped frames just before it."""
        objects = frame.detections
        require(
            objects.ids is not None or not len(objects), f"frame {frame.index}: give ids in every frame, or in none."
        )
        ids = [] if objects.ids is None else objects.ids.tolist()
        sightings = zip(ids, objects.boxes.tolist(), objects.scores.tolist(), strict=True)
        for row, (identity, box, score) in enumerate(sightings):
            if identity == NONE:
                continue
            history = self._histories.get(identity) or _History(deque(maxlen=self._features_kept))
            self._histories[identity] = self._active[identity] = history
            self.next_id = max(self.next_id, identity + 1)
            history.continues.append(bool(history.frames) and history.frames[-1] == self._previous)
            if carried and identity in carried:
                history.continues.extend([True] * len(carried[identity]))
                history.frames.extend(range(frame.index - len(carried[identity]), frame.index))
                history.boxes.extend(carried[identity].ravel())
            history.frames.append(frame.index)
            history.boxes.extend(box)
            if self.takes_last_label:
                history.labels.clear()
            history.count += 1
            history.labels[objects.labels[row]] += 1
            history.score += (score - history.score) / history.count
            if objects.features is not None and objects.features[row].any():  # a box that was filled in has zeros
                history.features.append((frame.index, objects.features[row]))
                self.has_features = True
        self._previous = frame.index

    def cut(self) -> None:
        """Marks a cut, so that no track is filled in between the last frame and the next."""
        self._previous = None

    def forget_past(self) -> None:
        """Drops the sightings that lie before the latest call of `between`, so that a camera can run for weeks."""
        self._histories = dict(self._active)
        for history in self._histories.values():
            past = max(bisect_right(history.frames, self._begin) - 1, 0)
            del history.frames[:past], history.continues[:past], history.boxes[: 4 * past]

    def scores(self) -> dict[int, float]:
        return {identity: history.score for identity, history in self._histories.items()}

    def tracks(self) -> list[Track]:
        return [self.track(identity) for identity in sorted(self._histories)]

    def between(self, begin: int, end: int) -> list[Track]:
        """The tracks that may reach into these frames. `begin` must not fall from call to call."""
        self._begin = begin
        self._active = {key: history for key, history in self._active.items() if history.frames[-1] >= begin}
        return [self.track(key, begin, end) for key, history in self._active.items() if history.frames[0] < end]

    def track(self, identity: int, begin: int = 0, end: float = math.inf) -> Track:
        """An object's track, from its last sighting up to `begin` to its first from `end - 1` on."""
        history = self._histories[identity]
        first = max(bisect_right(history.frames, begin) - 1, 0)
        after = bisect_left(history.frames, end - 1) + 1
        seen = np.array(history.frames[first:after])
        lengths = np.where(history.continues[first + 1 : after], np.diff(seen), 1)
        frames = ranges(seen, np.append(lengths, 1).astype(int))
        boxes = interpolate(frames, seen, np.reshape(history.boxes[4 * first : 4 * after], (-1, 4)))
        label = history.labels.most_common(1)[0][0]
        if not history.features:
            return Track(identity, label, history.score, frames, boxes)
        feature_frames, features = map(np.array, zip(*history.features, strict=True))
        return Track(identity, label, history.score, frames, boxes, features, feature_frames)


def votes_on_labels(tracker: Tracker) -> bool:
    """Whether the tracker's labels are already votes. A plain function has no such attribute."""
    return getattr(tracker, "VOTES_ON_LABELS", False)


def collect_tracks(frames: Iterable[FrameDetections], takes_last_label: bool = False) -> list[Track]:
    """The tracks of a whole video."""
    log = TrackLog()
    log.takes_last_label = takes_last_label
    for frame in frames:
        log.add(frame)
    return log.tracks()
