"""The interface of a tracker, and the tracks that its output stands for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from jaxvrd.core.arrays import NONE, ranges
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import interpolate
from jaxvrd.core.records import Detections, FrameDetections, Track

_LONGEST_FILL = 2.0  # seconds, unless the frames are always further apart


class Tracker(Protocol):
    """Gives each object of a video an id. Any function of this form is one."""

    def __call__(self, frames: Iterable[FrameDetections], /) -> Iterator[FrameDetections]:
        """Yields the frames again, in order, with `ids` on their objects. It may move, add and drop boxes."""


class _Sighting(NamedTuple):
    position: int  # among the frames that were looked at
    frame: int
    second: float
    objects: Detections
    row: int


def collect_tracks(frames: Iterable[FrameDetections]) -> list[Track]:
    """One track for each id, with its most frequent label and its mean score.

    Frames that were not looked at are filled in. One that was, and lacks the object, leaves a gap.
    """
    sightings = defaultdict[int, list[_Sighting]](list)
    for position, (frame, second, objects) in enumerate(frames):
        require(objects.ids is not None or not len(objects), f"frame {frame}: a tracker must give its objects ids.")
        for row, identity in enumerate([] if objects.ids is None else objects.ids.tolist()):
            sightings[identity].append(_Sighting(position, frame, second, objects, row))
    return [_track(identity, own) for identity, own in sorted(sightings.items()) if identity != NONE]


def _track(identity: int, sightings: list[_Sighting]) -> Track:
    positions, seen, seconds = (np.array([sighting[field] for sighting in sightings]) for field in range(3))
    boxes = np.array([own.objects.boxes[own.row] for own in sightings])
    label = Counter(own.objects.labels[own.row] for own in sightings).most_common(1)[0][0]
    score = float(np.mean([own.objects.scores[own.row] for own in sightings]))
    pauses = np.diff(seconds)
    usual = np.median(pauses) if len(pauses) > 1 else 0
    filled = (np.diff(positions) == 1) & (pauses <= max(_LONGEST_FILL, 2 * usual))
    frames = ranges(seen, np.append(np.where(filled, np.diff(seen), 1), 1))
    track = Track(identity, label, score, frames, interpolate(frames, seen, boxes))
    # A box that a tracker filled in has a row of zeros.
    rows = {own.frame: own.objects.features[own.row] for own in sightings if own.objects.features is not None}
    rows = {frame: row for frame, row in rows.items() if row.any()}
    return replace(track, features=np.array([*rows.values()]), feature_frames=np.array([*rows])) if rows else track
