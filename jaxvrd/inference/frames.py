"""One pass over a video: its shots, and the tracked objects in some of their frames."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby, pairwise, repeat
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, FrameDetections, Track, VideoRelation
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.formats.videos import Frame, VideoSource
from jaxvrd.inference.carry import BoxCarrier
from jaxvrd.inference.config import DetectConfig
from jaxvrd.inference.given import as_shown, check_keys, frame_numbers
from jaxvrd.inference.perception import Perception
from jaxvrd.inference.sampling import Pace, detect_frames, detect_in_stream
from jaxvrd.inference.video_sights import VideoSights
from jaxvrd.relations.clips import LEAST_SUBJECT
from jaxvrd.tracking.clock import Clock
from jaxvrd.tracking.cuts import number_shots
from jaxvrd.tracking.tracker import TrackLog, votes_on_labels
from jaxvrd.vision.network import batch_size

VideoObjects: TypeAlias = Mapping[int, Detections] | Sequence[Track]
_LONGEST_FILL = 2.0  # seconds between the caller's frames that are filled in, unless all are further apart
_DESCRIBED_EVERY = 0.3  # seconds, among the caller's frames
_BATCHES_AHEAD = 4
_SNAPSHOT_EVERY, _SNAPSHOTS_KEPT = 0.45, 12  # seconds, and frames; they cover the delay of an alert


class Live(NamedTuple):
    stop: threading.Event  # once it is set, the video counts as ended
    first_id: int = 0  # of the tracker's; those below it belong to earlier connections


class VideoReader:
    """Reads a video once. `clock` and `log` hold what has been read so far.

    Args:
        source: the video.
        objects: in place of the detector's: the caller's detections, or tracks that are ready for the model.
        perception: the detector and the tracker.
        config: the settings.
        live: how it is followed, if it is a stream. A file is read ahead, in batches.
        features_kept: for each track, the newest; None keeps all.
        faint: track weak boxes too, so that a relation can raise them.
    """

    def __init__(
        self,
        source: VideoSource,
        objects: VideoObjects | None,
        perception: Perception,
        config: DetectConfig,
        live: Live | None = None,
        features_kept: int | None = None,
        faint: bool = False,
    ) -> None:
        self._source, self._perception, self._config = source, perception, config
        self._live = live
        self._failure: Exception | None = None
        self.faint, self.first_second = faint, source.first_second
        # The caller's own detector sees every sampled frame, and runs in the caller's thread.
        shipped = objects is None and perception.finder.FINDS_CLUTTER
        batch, ahead = (1, 0) if live else (batch_size(), _BATCHES_AHEAD * shipped)
        if config.fgfa:
            batch, ahead = 1, config.fgfa
        self._pace = Pace(config.rate, config.still * shipped, batch, ahead, thins=faint and config.still > 0)
        self._snapshots: deque[Frame] = deque(maxlen=_SNAPSHOTS_KEPT + math.ceil(self._pace.lead / _SNAPSHOT_EVERY))
        self.clock, self.log = Clock(source.header.fps), TrackLog(features_kept, live.first_id if live else 0)
        encoder = perception.features.patch_encoder if config.video_crops else None
        self.sights = VideoSights(encoder, self.log, config, self._pace.lead) if encoder else None
        self.shot = range(0)  # the frames of the current shot that have been read
        self.unidentified = 0  # boxes that were given among others with ids, and had none
        self._given: dict[int, Detections] | None = None
        self._tracks: Sequence[Track] | None = None
        self._keys = list(objects) if isinstance(objects, Mapping) else []
        if isinstance(objects, Mapping):
            self._given = self._accept(objects)
        elif objects is not None:
            self._tracks = objects

    def shots(self) -> Iterator[Iterator[int]]:
        """For each shot, the numbers of the frames that enter the log, as they do."""
        for _, frames in groupby(self._numbered(), lambda numbered: numbered[0]):
            self.log.cut()
            yield self._track(frame for _, frame in frames)
        if self._failure:
            raise self._failure
        if not len(self.clock) or (self._live and self._live.stop.is_set()):
            return
        last = max([*(self._given or ()), *(track.end - 1 for track in self._tracks or ())], default=0)
        count = len(self.clock)
        require(
            last < max(count, self._source.lost_until),
            f"{self._source.path}: has {count} frames, but its objects need {last + 1}. Is it the right video?",
        )
        check_keys(self._keys, self._source, count, self.clock.at(count))

    def frame_near(self, second: float) -> Frame:
        """Of the last few seconds of a stream's current shot."""
        return min(self._snapshots, key=lambda frame: abs(frame.second - second))

    @cached_property
    def size(self) -> tuple[int, int]:
        """A stream's width and height, once a frame has been read."""
        height, width, _ = self._snapshots[0].image().shape
        return width, height

    def objects(self, relations: Sequence[VideoRelation]) -> dict[int, Track]:
        """The tracks by id. Where faint ones were followed, only those that are likely or have one of the relations.

        An object then scores at least what its relations do.
        """
        if not self.faint:
            return {track.id: track for track in self.log.tracks()}
        scores = {identity: score for identity, score in self.log.scores().items() if score >= LEAST_SUBJECT}
        for relation in relations:
            for identity in relation.ids:
                if identity is not None:
                    scores[identity] = max(scores.get(identity, 0), relation.score)
        tracks = map(self.log.track, sorted(scores))
        return {track.id: replace(track, score=max(track.score, scores[track.id])) for track in tracks}

    def _numbered(self) -> Iterator[tuple[int, Frame]]:
        """Every frame, with the number of its shot."""
        frames = self._live_frames(self._live.stop) if self._live else self._file_frames()
        for shot, frame in number_shots(frames) if self._config.cuts else zip(repeat(0), frames):
            self.clock.add(frame.second)
            yield shot, frame

    def _file_frames(self) -> Iterator[Frame]:
        title = f"{self._source.path.name}: finding objects"
        return tracked(self._source.frames(), title, self._source.header.frames or None)

    def _live_frames(self, stop: threading.Event) -> Iterator[Frame]:
        """If the source fails, what it gave is worked through before the error is raised."""
        try:
            for frame in self._source.frames():
                if stop.is_set():
                    return
                yield frame
        except Exception as error:
            self._failure = error

    def _track(self, frames: Iterator[Frame]) -> Iterator[int]:
        """Objects that come with ids keep them. The tracker's ids go on from those of the shot before."""
        frames = self.sights.keeping(frames) if self.sights else frames
        carrier = BoxCarrier() if self._config.kcf and self._given is None and self._tracks is None else None
        looked_at = self._objects(self._note_shot(carrier.keeping(frames) if carrier else frames))
        for first in looked_at:
            if len(first.detections):
                break
            self.log.add(first)
            yield first.index
        else:
            return
        identified, offset = first.detections.ids is not None, self.log.next_id
        remaining: Iterator[FrameDetections] = chain([first], looked_at)
        if not identified:
            tracker = self._perception.tracker(self._given is not None, self.faint)
            remaining, self.log.voted = tracker(map(_without_ids, remaining)), votes_on_labels(tracker)
        for frame in remaining:
            ids = frame.detections.ids
            self.unidentified += 0 if ids is None else int((ids == NONE).sum())
            if offset and not identified and ids is not None:
                frame = frame._replace(
                    detections=replace(frame.detections, ids=np.where(ids == NONE, NONE, ids + offset))
                )
            self.log.add(frame, carrier.between(frame) if carrier else None)
            yield frame.index

    def _note_shot(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        start = self.shot.stop
        for frame in frames:
            self.shot = range(start, frame.index + 1)
            if frame.index == start:
                self._snapshots.clear()
            if self._live and (frame.index == start or frame.second - self._snapshots[-1].second > _SNAPSHOT_EVERY):
                self._snapshots.append(frame)
            yield frame

    def _objects(self, frames: Iterator[Frame]) -> Iterator[FrameDetections]:
        if self._tracks is not None:
            return _frames_of_tracks(frames, self._tracks)
        if self._given is not None:
            return self._described(frames, self._given)
        if self._config.fgfa:
            return detect_in_stream(self._perception.with_neighbours, frames, self._config.rate)
        patches = self.sights.patches if self.sights else lambda image: None
        return detect_frames(self._perception.for_shot(patches, self.faint), frames, self._pace)

    def _described(self, frames: Iterator[Frame], given: Mapping[int, Detections]) -> Iterator[FrameDetections]:
        described = -math.inf
        for frame in frames:
            if (scene := given.get(frame.index)) is None:
                continue
            if self._perception.features.encoder and frame.second - described >= _DESCRIBED_EVERY and len(scene):
                described = frame.second
                (scene,) = self._perception.features.describe_frames([frame.image()], [scene])
            yield FrameDetections(frame.index, frame.second, scene)

    def _accept(self, objects: Mapping[int, Detections]) -> dict[int, Detections]:
        """The caller's frames, with an empty one in each long pause so that nothing is filled in across it."""
        numbers = frame_numbers(objects)
        scenes = as_shown([self._perception.accept(scene) for scene in objects.values()], self._source)
        given = dict(zip(numbers, scenes, strict=True))
        pauses = np.diff(sorted(numbers))
        longest = max(_LONGEST_FILL * self._source.header.fps, 2 * np.median(pauses) if len(pauses) > 1 else 0, 1)
        return given | {
            before + 1: NO_DETECTIONS for before, after in pairwise(sorted(numbers)) if after - before > longest
        }


def _without_ids(frame: FrameDetections) -> FrameDetections:
    objects = frame.detections
    require(objects.ids is None or not len(objects), f"frame {frame.index}: give ids in every frame, or in none.")
    return frame


def _frames_of_tracks(frames: Iterable[Frame], tracks: Sequence[Track]) -> Iterator[FrameDetections]:
    waiting, active = sorted(tracks, key=lambda track: -track.begin), list[Track]()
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


def _features_at(track: Track, frame: int) -> np.ndarray:
    """A track's features in a frame; zeros if it has none there."""
    assert track.features is not None and track.feature_frames is not None
    rows = np.flatnonzero(track.feature_frames == frame)
    return track.features[rows[0]] if len(rows) else 0 * track.features[0]
