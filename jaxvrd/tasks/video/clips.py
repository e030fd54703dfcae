"""A video's tracks as a model's input: tracklets, classes and appearance."""

from collections.abc import Callable, Sequence

import numpy as np

from jaxvrd.datasets.windows import Clip
from jaxvrd.formats.videos import VideoSource
from jaxvrd.records import STRIDE, Track
from jaxvrd.tasks.appearance import Appearance, batches
from jaxvrd.tracking.tracklets import Tracklets, cut_tracks

TrackletFeatures = Callable[[Sequence[Track], Tracklets], np.ndarray]  # -> [S, K, D]
_SAMPLED_FRAMES = (7, 22)  # of each segment; the second is the next segment's first, so each is read once


def make_clip(
    tracks: Sequence[Track], classes: np.ndarray, frames: int, most: int, features: TrackletFeatures | None
) -> Clip:
    tracklets = cut_tracks(tracks, frames, most)
    return Clip(
        tracklets, np.append(classes, np.int32(0))[tracklets.track], features(tracks, tracklets) if features else None
    )


def tracklet_features(appearance: Appearance, name: str, source: VideoSource | None) -> TrackletFeatures:
    """Pooled regions averaged over each tracklet: from the user's file, or from the frames by way of the cache."""
    if appearance.file:
        return lambda tracks, tracklets: _from_file(appearance, name, tracks, tracklets)
    assert source is not None
    return lambda _, tracklets: appearance.cached(
        lambda: _from_frames(appearance, source, tracklets), source.fingerprint(), tracklets.boxes
    )


def _from_file(appearance: Appearance, name: str, tracks: Sequence[Track], tracklets: Tracklets) -> np.ndarray:
    assert appearance.file
    rows = [appearance.file.of_track(name, track) for track in tracks]
    features = np.zeros((*tracklets.track.shape, rows[0].shape[1] if rows else 1), np.float32)
    for segment, slot in np.argwhere(tracklets.track >= 0):
        index = tracklets.track[segment, slot]
        first, after = np.searchsorted(tracks[index].frames, STRIDE * segment + tracklets.spans[segment, slot])
        features[segment, slot] = rows[index][0] if len(rows[index]) == 1 else rows[index][first:after].mean(0)
    return features


def _from_frames(appearance: Appearance, source: VideoSource, tracklets: Tracklets) -> np.ndarray:
    """Each segment is seen in two frames, or in its last one if the video ends before them."""
    wanted: dict[int, list[tuple[int, int]]] = {}
    for segment, end in enumerate(tracklets.spans[..., 1].max(1).tolist()):
        for offset in sorted({min(offset, end - 1) for offset in _SAMPLED_FRAMES}) if end else ():
            wanted.setdefault(STRIDE * segment + offset, []).append((segment, offset))
    sums: dict[int, list[np.ndarray]] = {}
    for batch in batches(source.pictures_at(sorted(wanted)), 4 * appearance.model.batch_size):
        boxes = [
            np.concatenate([tracklets.boxes[segment, :, offset] for segment, offset in wanted[frame]])
            for frame, _ in batch
        ]
        for (frame, _), found in zip(
            batch, appearance.model.regions([picture for _, picture in batch], boxes), strict=True
        ):
            for (segment, _), own in zip(wanted[frame], np.split(found, len(wanted[frame])), strict=True):
                sums.setdefault(segment, []).append(own)
    features = np.zeros((*tracklets.track.shape, next((own[0].shape[1] for own in sums.values()), 1)), np.float32)
    for segment, views in sums.items():
        features[segment] = np.mean(views, 0)
    return features
