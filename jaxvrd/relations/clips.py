"""A video's tracks as the input of a model: tracklets, classes and appearance."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import centre, size
from jaxvrd.core.records import STRIDE, Track
from jaxvrd.relations.scene.inputs import Sight
from jaxvrd.tracking.tracklets import Tracklets, cut_tracks

SightOfTracks: TypeAlias = Callable[[np.ndarray], list[Sight]]  # from their ids, in the frames around a segment
LEAST_SUBJECT = 0.2  # the score under which a faint track can be a relation's object, but not its subject


class Clip(NamedTuple):
    """S segments of K tracklets each."""

    tracklets: Tracklets
    ids: np.ndarray  # [S, K]
    classes: np.ndarray  # [S, K]
    appearance: np.ndarray | None  # [S, K, D]
    neighbours: int = 0  # a tracklet is paired with this many of its nearest, or with all if 0
    sight: SightOfTracks | None = None  # of the segment that is predicted, if the video is at hand
    faint: bool = False  # whether the scores are the default detector's, with its faint tracks among them

    def pairs(self, segment: int) -> np.ndarray:
        """[n, 2]: the ordered pairs of a segment's tracklets that share a frame."""
        begins, ends = self.tracklets.spans[segment].T
        paired = np.minimum(ends[:, None], ends) > np.maximum(begins[:, None], begins)
        np.fill_diagonal(paired, False)
        if 0 < self.neighbours < len(ends) - 1:
            boxes = self.tracklets.boxes[segment].mean(1)
            distances = (np.abs(centre(boxes)[:, None] - centre(boxes)) / (size(boxes)[:, None] + size(boxes))).max(-1)
            distances = np.where(paired, distances, np.inf)
            near = distances <= np.partition(distances, self.neighbours - 1, 1)[:, self.neighbours - 1, None]
            paired &= near | near.T
        if self.faint:
            paired &= self.tracklets.scores[segment, :, None] >= LEAST_SUBJECT
        return np.argwhere(paired)


def make_clip(tracks: Sequence[Track], classes: np.ndarray, frames: int, most: int) -> Clip:
    """Cuts tracks, with their classes [T], into segments of at most `most`. They have features all or none."""
    tracklets = cut_tracks(tracks, frames, most)
    ids = np.array([*(track.id for track in tracks), NONE], np.int32)[tracklets.track]
    described = bool(tracks) and tracks[0].features is not None
    appearance = _pooled_features(tracks, tracklets) if described else None
    return Clip(tracklets, ids, np.append(classes, np.int32(0))[tracklets.track], appearance)


def _pooled_features(tracks: Sequence[Track], tracklets: Tracklets) -> np.ndarray:
    """The mean of a track's features within each tracklet, or else the nearest in time."""
    pooled = np.zeros((*tracklets.track.shape, np.asarray(tracks[0].features).shape[1]), np.float32)
    for segment, slot in np.argwhere(tracklets.track != NONE):
        track = tracks[tracklets.track[segment, slot]]
        assert track.features is not None and track.feature_frames is not None
        span = STRIDE * segment + tracklets.spans[segment, slot]
        first, after = np.searchsorted(track.feature_frames, span)
        if first == after:
            first = np.abs(track.feature_frames - span.mean()).argmin()
            after = first + 1
        pooled[segment, slot] = track.features[first:after].mean(0)
    return pooled
