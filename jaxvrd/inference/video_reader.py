"""One pass over a video: its shots, and the tracked objects in some of their frames."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby, repeat
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, FrameDetections, Track
from jaxvrd.formats.videos import Frame, VideoSource
from jaxvrd.inference.carry import BoxCarrier
from jaxvrd.inference.config import DetectConfig
from jaxvrd.inference.given_video import GivenDetections, GivenTracks
from jaxvrd.inference.perception import Perception
from jaxvrd.inference.sampling import Pace, detect_frames, detect_in_stream
from jaxvrd.inference.snapshots import Snapshots
from jaxvrd.inference.video_sights import VideoSights
from jaxvrd.tracking.clock import Clock
from jaxvrd.tracking.cuts import number_shots
from jaxvrd.tracking.tracker import TrackLog, votes_on_labels
from jaxvrd.vision.network import batch_size

VideoObjects: TypeAlias = Mapping[int, Detections] | Sequence[Track]
_BATCHES_AHEAD = 4


class Live(NamedTuple):
    """How a stream is followed."""

    stop: threading.Event  # once it is set, the video counts as ended
    first_id: int = 0  # of the tracker's; those below it belong to earlier connections


class VideoReader:
    """Reads a video once, and tracks its objects. `clock` and `log` hold what has been read so far.

    Args:
        source: the video.
        objects: in place of the detector's: the caller's detections, or tracks that are ready for the model.
        perception: the detector and the tracker.
        config: the settings.
        live: how it is followed, if it is a stream. A file is read ahead, in batches.
        features_kept: how many of each track's newest features are kept; None keeps all.
        faint: also track low-score boxes, because a relation can raise their scores.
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
        self._source = source
        self._perception = perception
        self._config = config
        self._live = live
        self._failure: Exception | None = None
        self._given: GivenDetections | GivenTracks | None = None
        if isinstance(objects, Mapping):
            self._given = GivenDetections(objects, source, perception)
        elif objects is not None:
            self._given = GivenTracks(objects, source)
        self.faint = faint
        self.first_second = source.first_second
        self.clock = Clock(source.header.fps)
        self.log = TrackLog(features_kept, live.first_id if live else 0)
        self.shot = range(0)  # the frames of the current shot that have been read
        self.unidentified = 0  # boxes that were given among others with ids, and had none
        self._pace = self._choose_pace()
        self.snapshots = Snapshots(self._pace.lead)  # filled only for a stream
        encoder = perception.features.patch_encoder if config.video_crops else None
        self.sights = VideoSights(encoder, self.log, config, self._pace.lead) if encoder else None

    def shots(self) -> Iterator[Iterator[int]]:
        """Yields an iterator for each shot, which adds frames to the log and yields their numbers."""
        for _, frames in groupby(self._numbered_frames(), lambda numbered: numbered[0]):
            self.log.cut()
            yield self._track_shot(frame for _, frame in frames)
        if self._failure:
            raise self._failure
        was_stopped = self._live and self._live.stop.is_set()
        if self._given and len(self.clock) and not was_stopped:
            self._given.check_length(self.clock)

    def tracks_between(self, begin: int, end: int) -> list[Track]:
        """The tracks that may reach into these frames. Once any has features, those without are left out."""
        tracks = self.log.between(begin, end)
        if self._perception.features.encoder is None:
            return tracks
        if self._given:
            tracks = list(map(self._given.described, tracks))
        described = [track for track in tracks if track.features is not None]
        if described or self.log.has_features:
            return described
        return tracks  # no track has had features, so let the model raise its error about that

    def _choose_pace(self) -> Pace:
        config = self._config
        batch = 1 if self._live or config.fgfa else batch_size()
        if self._given or not self._perception.finder.FINDS_CLUTTER:
            # The caller's detector sees every sampled frame, and runs in the caller's thread.
            return Pace(config.rate, 0, batch, config.fgfa)
        ahead = 0 if self._live else _BATCHES_AHEAD
        return Pace(config.rate, config.still, batch, config.fgfa or ahead, thins=self.faint and config.still > 0)

    def _numbered_frames(self) -> Iterator[tuple[int, Frame]]:
        """Yields every frame with the number of its shot, and adds it to the clock."""
        frames = self._live_frames(self._live.stop) if self._live else self._file_frames()
        numbered = number_shots(frames) if self._config.cuts else zip(repeat(0), frames)
        for shot, frame in numbered:
            self.clock.add(frame.second)
            yield shot, frame

    def _file_frames(self) -> Iterator[Frame]:
        title = f"{self._source.path.name}: finding objects"
        return tracked(self._source.frames(), title, self._source.header.frames or None)

    def _live_frames(self, stop: threading.Event) -> Iterator[Frame]:
        """Yields frames until `stop` is set. If the source fails, `shots` raises the error after the last frame."""
        try:
            for frame in self._source.frames():
                if stop.is_set():
                    return
                yield frame
        except Exception as error:
            self._failure = error

    def _track_shot(self, frames: Iterator[Frame]) -> Iterator[int]:
        """Adds the objects of one shot to the log. The tracker runs unless the first objects come with ids."""
        carrier = BoxCarrier() if self._config.kcf and not self._given else None
        for keeper in (self.sights, carrier, self.snapshots if self._live else None):
            if keeper:
                frames = keeper.keeping(frames)
        detected = self._find_objects(self._extending_shot(frames))
        for first in detected:
            if len(first.detections):
                break
            self.log.add(first)
            yield first.index
        else:
            return
        remaining: Iterator[FrameDetections] = chain([first], detected)
        if first.detections.ids is None:
            remaining = self._run_tracker(remaining)
        for frame in remaining:
            if frame.detections.ids is not None:
                self.unidentified += int((frame.detections.ids == NONE).sum())
            self.log.add(frame, carrier.between(frame) if carrier else None)
            yield frame.index

    def _run_tracker(self, frames: Iterator[FrameDetections]) -> Iterator[FrameDetections]:
        """Gives the objects ids, which go on from those of the shot before."""
        tracker = self._perception.tracker(self._given is not None, self.faint)
        self.log.takes_last_label = votes_on_labels(tracker)
        offset = self.log.next_id
        for frame in tracker(map(_require_no_ids, frames)):
            ids = frame.detections.ids
            if offset and ids is not None:
                shifted = np.where(ids == NONE, NONE, ids + offset)
                frame = frame._replace(detections=replace(frame.detections, ids=shifted))
            yield frame

    def _extending_shot(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Passes on the frames of one shot, and keeps `shot` up to date."""
        start = self.shot.stop
        for frame in frames:
            self.shot = range(start, frame.index + 1)
            yield frame

    def _find_objects(self, frames: Iterator[Frame]) -> Iterator[FrameDetections]:
        if self._given:
            return self._given.in_frames(frames)
        if self._config.fgfa:
            return detect_in_stream(self._perception.with_neighbours, frames, self._config.rate)
        patches = self.sights.patches if self.sights else lambda image: None
        return detect_frames(self._perception.for_shot(patches, self.faint), frames, self._pace)


def _require_no_ids(frame: FrameDetections) -> FrameDetections:
    objects = frame.detections
    require(objects.ids is None or not len(objects), f"frame {frame.index}: give ids in every frame, or in none.")
    return frame
