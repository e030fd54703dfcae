"""Hands out the caller's detections or tracks frame by frame, in place of a detector's objects."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import Detections, FrameDetections, Track
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.formats.videos import Frame, VideoSource
from jaxvrd.inference.given import as_shown, frame_numbers, require_frame, warn_if_keyed_by_seconds
from jaxvrd.inference.perception import Perception
from jaxvrd.tracking.clock import Clock

_LONGEST_FILL = 2.0  # seconds between the caller's frames that are filled in, unless all are further apart
_FEATURE_INTERVAL = 0.3  # the seconds after which the features are computed again
# An object has entered if none of the last few frames with features had all of this frame's objects.
_FRAMES_COMPARED = 3  # with fewer, a box that flickers makes the encoder run more often


class GivenDetections:
    """The caller's detections for some frames of a video."""

    def __init__(self, objects: Mapping[int, Detections], source: VideoSource, perception: Perception) -> None:
        self._source = source
        self._features = perception.features
        self._keys = list(objects)
        numbers = frame_numbers(objects)
        scenes = as_shown([perception.accept(scene) for scene in objects.values()], source)
        self._scenes = dict(zip(numbers, scenes, strict=True))
        # An empty frame in each long pause keeps tracks from being filled in across it.
        pauses = np.diff(sorted(numbers))
        usual_pause = np.median(pauses) if len(pauses) > 1 else 0
        longest = max(_LONGEST_FILL * source.header.fps, 2 * usual_pause, 1)
        for before, after in pairwise(sorted(numbers)):
            if after - before > longest:
                self._scenes[before + 1] = NO_DETECTIONS

    def in_frames(self, frames: Iterable[Frame]) -> Iterator[FrameDetections]:
        """Yields the frames that have detections, with features in a few each second and where an object enters."""
        last_described = -math.inf
        recent_counts = deque[Counter[tuple[str, int]]](maxlen=_FRAMES_COMPARED)
        for frame in frames:
            scene = self._scenes.get(frame.index)
            if scene is None:
                continue
            if self._features.encoder and len(scene):
                counts = _count_objects(scene)
                has_entered = not any(counts <= earlier for earlier in recent_counts)
                if has_entered or frame.second - last_described >= _FEATURE_INTERVAL:
                    last_described = frame.second
                    recent_counts.append(counts)
                    (scene,) = self._features.describe_frames([frame.image()], [scene])
            yield FrameDetections(frame.index, frame.second, scene)

    def described(self, track: Track) -> Track:
        """Returns the track unchanged. Features for detections are computed only as their frames are read."""
        return track

    def check_length(self, clock: Clock) -> None:
        """Checks the detections against the length of the video, once all of it has been read."""
        require_frame(max(self._scenes, default=0), self._source, len(clock))
        warn_if_keyed_by_seconds(self._keys, self._source, len(clock), clock.at(len(clock)))


class GivenTracks:
    """Whole tracks that are ready for the model. It has the methods of `GivenDetections`."""

    def __init__(self, tracks: Sequence[Track], source: VideoSource) -> None:
        self._tracks = tracks
        self._by_id = {track.id: track for track in tracks}
        self._source = source

    def in_frames(self, frames: Iterable[Frame]) -> Iterator[FrameDetections]:
        waiting = sorted(self._tracks, key=lambda track: -track.begin)
        active: list[Track] = []
        for frame in frames:
            while waiting and waiting[-1].begin <= frame.index:
                active.append(waiting.pop())
            active = [track for track in active if track.end > frame.index]
            rows = ((track, np.searchsorted(track.frames, frame.index)) for track in active)
            shown = [(track, row) for track, row in rows if track.frames[row] == frame.index]
            features = [_features_at(track, frame.index) for track, _ in shown if track.features is not None]
            scene = Detections(
                [track.boxes[row] for track, row in shown],
                [track.label for track, _ in shown],
                [track.score for track, _ in shown],
                features or None,
                [track.id for track, _ in shown],
            )
            yield FrameDetections(frame.index, frame.second, scene)

    def described(self, track: Track) -> Track:
        """Gives a partly read track the first features of the whole track, if it has none yet."""
        features = self._by_id[track.id].features
        if track.features is not None or features is None:
            return track
        return replace(track, features=features[:1], feature_frames=track.frames[:1])

    def check_length(self, clock: Clock) -> None:
        require_frame(max((track.end - 1 for track in self._tracks), default=0), self._source, len(clock))


def _count_objects(scene: Detections) -> Counter[tuple[str, int]]:
    """Counts the objects by class and id."""
    ids = [NONE] * len(scene) if scene.ids is None else scene.ids.tolist()
    return Counter(zip(scene.labels, ids, strict=True))


def _features_at(track: Track, frame: int) -> np.ndarray:
    """A track's features in a frame; zeros if it has none there."""
    features = np.asarray(track.features)
    rows = np.flatnonzero(track.feature_frames == frame)
    return features[rows[0]] if len(rows) else np.zeros_like(features[0])
