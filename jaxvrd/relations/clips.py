"""A video's tracks as the input of a model: tracklets, classes and appearance."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import centre, size
from jaxvrd.core.records import STRIDE, Track
from jaxvrd.relations.scene.inputs import Sight
from jaxvrd.tracking.tracklets import Tracklets, cut_tracks

SightOfTracks: TypeAlias = Callable[[np.ndarray], list[Sight]]  # maps track ids to a `Sight` for each nearby frame
MIN_SUBJECT = 0.2  # the score under which a faint track can be a relation's object, but not its subject


class Clip(NamedTuple):
    """S segments of K tracklets each."""

    tracklets: Tracklets
    ids: np.ndarray  # [S, K]
    classes: np.ndarray  # [S, K]
    appearance: np.ndarray | None  # [S, K, D]
    neighbours: int = 0  # a tracklet is paired with this many of its nearest, or with all if 0
    sight: SightOfTracks | None = None  # of the segment that is predicted, if the video is at hand
    faint: bool = False  # whether the scores are the default detector's, with its faint tracks among them
    is_excerpt: bool = False  # whether it holds only the surroundings of one segment of a video that is being read

    def pairs(self, segment: int) -> np.ndarray:
        """[n, 2]: the ordered pairs of a segment's tracklets that share a frame."""
        begins, ends = self.tracklets.spans[segment].T
        paired = np.minimum(ends[:, None], ends) > np.maximum(begins[:, None], begins)
        np.fill_diagonal(paired, False)
        if 0 < self.neighbours < len(ends) - 1:
            distances = np.where(paired, _distances(self.tracklets.boxes[segment].mean(1)), np.inf)
            last = self.neighbours - 1
            near = distances <= np.partition(distances, last, 1)[:, last, None]
            paired &= near | near.T
        if self.faint:
            paired &= self.tracklets.scores[segment, :, None] >= MIN_SUBJECT
        return np.argwhere(paired)


def _distances(boxes: np.ndarray) -> np.ndarray:
    """[K, K]: the larger of the horizontal and vertical distances between boxes' centres, relative to their sizes."""
    across, down = (
        np.abs(centres[:, None] - centres) / (sizes[:, None] + sizes)
        for centres, sizes in zip(centre(boxes).T, size(boxes).T, strict=True)
    )
    return np.maximum(across, down)


def make_clip(tracks: Sequence[Track], classes: np.ndarray, frames: int, most: int) -> Clip:
    """Cuts tracks, with their classes [T], into segments of at most `most` tracklets. All or none have features."""
    tracklets = cut_tracks(tracks, frames, most)
    # A padding slot has the track NONE, which is -1, so it takes the value that is appended here.
    ids = np.array([*(track.id for track in tracks), NONE], np.int32)[tracklets.track]
    tracklet_classes = np.append(classes, np.int32(0))[tracklets.track]
    has_features = bool(tracks) and tracks[0].features is not None
    appearance = _pooled_features(tracks, tracklets) if has_features else None
    return Clip(tracklets, ids, tracklet_classes, appearance)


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
