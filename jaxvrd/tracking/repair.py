"""Mends whole tracks that a tracker gave: it joins the fragments of one object, and steadies the boxes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from jaxvrd.core.geometry import interpolate, iou, smoothed
from jaxvrd.core.records import Track, label_key
from jaxvrd.core.settings import Settings, setting
from jaxvrd.tracking.chains import link_greedily

_SAME_OBJECT_IOU = 0.5  # the IoU at which two boxes of one frame show one object, as the benchmarks have it
_STEPS_PER_PIXEL = 8  # smoothed boxes are rounded to eighths, which are exact in float32 and short in JSON


@dataclass(frozen=True)
class TrackRepair(Settings):
    """How the tracks that you give are mended. One that scores 1, or has no score, is an annotator's and never changes.

    Example:
        >>> box = [0, 0, 49, 49]
        >>> parts = [Track(3, "dog", 0.9, range(0, 20), [box] * 20), Track(8, "dog", 0.7, range(30, 50), [box] * 20)]
        >>> [(track.id, track.begin, track.end) for track in TrackRepair()(parts, fps=30)]
        [(3, 0, 50)]
    """

    gap: float = setting(2.0, "The most seconds between a track's end and the start of one that continues it.", 0, 60)
    iou: float = setting(0.2, "The least IoU of the boxes on both sides of a gap.", 0.01, 1)
    smoothing: float = setting(0.05, "The deviation of the kernel that steadies the boxes, in seconds.", 0, 10)

    def __call__(self, tracks: Sequence[Track], fps: float) -> list[Track]:
        """The mended tracks, in their order. A joined one has the id of its first part."""
        fragments = sorted((track for track in tracks if track.score < 1), key=lambda track: track.begin)
        links = self._links(fragments, self.gap * fps) if self.gap else ()
        mended = {}
        for chain in link_greedily(len(fragments), links):
            joined = reduce(_joined, (fragments[index] for index in chain))
            mended[joined.id] = _steadied(joined, self.smoothing * fps)
        return [mended.get(track.id, track) for track in tracks if track.score >= 1 or track.id in mended]

    def _links(self, tracks: Sequence[Track], gap: float) -> Iterator[tuple[float, int, int]]:
        """The priority of each possible join, and its two tracks. Long tracks come first."""
        begins = np.array([track.begin for track in tracks])
        for index, earlier in enumerate(tracks):
            first = np.searchsorted(begins, max(earlier.end - gap, earlier.begin + 1))
            after = np.searchsorted(begins, earlier.end + gap, "right")
            for other in range(first, after):
                later = tracks[other]
                if later.end <= earlier.end or label_key(later.label) != label_key(earlier.label):
                    continue
                overlap = _meeting_iou(earlier, later)
                if overlap >= (self.iou if later.begin >= earlier.end else max(self.iou, _SAME_OBJECT_IOU)):
                    yield overlap * min(len(earlier.frames), len(later.frames)), index, other


NO_REPAIR = TrackRepair(gap=0, smoothing=0)


def _meeting_iou(earlier: Track, later: Track) -> float:
    """The mean IoU over the frames that both tracks have. If there are none, the IoU across the gap."""
    frames = np.arange(min(later.begin, earlier.end - 1), max(later.begin + 1, earlier.end))
    return float(iou(earlier.at(frames), later.at(frames)).mean())


def _joined(earlier: Track, later: Track) -> Track:
    """Joins two tracks. Where both have a box, the higher-scoring track wins. A gap between them is filled in."""
    earlier_wins = earlier.score >= later.score
    switch = earlier.end if earlier_wins else later.begin
    from_earlier, from_later = earlier.frames < switch, later.frames >= switch
    seen = np.concatenate([earlier.frames[from_earlier], later.frames[from_later]])
    boxes = np.concatenate([earlier.boxes[from_earlier], later.boxes[from_later]])
    frames = np.union1d(seen, np.arange(earlier.end, later.begin))
    features, feature_frames = _joined_features((earlier, later))
    score = max(earlier.score, later.score)
    return Track(earlier.id, earlier.label, score, frames, interpolate(frames, seen, boxes), features, feature_frames)


def _joined_features(tracks: Iterable[Track]) -> tuple[np.ndarray | None, np.ndarray | None]:
    described = [track for track in tracks if track.features is not None]
    if not described:
        return None, None
    features = np.concatenate([np.asarray(track.features) for track in described])
    return features, np.concatenate([np.asarray(track.feature_frames) for track in described])


def _steadied(track: Track, deviation: float) -> Track:
    """Smooths the boxes of each unbroken stretch of a track."""
    if not deviation:
        return track
    stretches = np.split(track.boxes, np.flatnonzero(np.diff(track.frames) > 1) + 1)
    boxes = np.concatenate([smoothed(stretch, deviation) for stretch in stretches])
    boxes = np.round(boxes * _STEPS_PER_PIXEL) / _STEPS_PER_PIXEL
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])  # rounding must not leave a thin box without area
    return replace(track, boxes=boxes)
