"""The shipped trackers by name, and tracking without a video."""

from collections.abc import Mapping
from dataclasses import dataclass

from jaxvrd.core.plugins import Registry
from jaxvrd.core.records import Detections, FrameDetections, Track
from jaxvrd.core.settings import Settings, setting
from jaxvrd.tracking.online.tracker import OnlineTracker
from jaxvrd.tracking.seq_nms import SeqNMS
from jaxvrd.tracking.tracker import Tracker, collect_tracks, votes_on_labels

DEFAULT_TRACKER = "online"
TRACKERS: Registry[Tracker] = Registry("method", {"online": OnlineTracker, "seq_nms": SeqNMS}, needs=("__call__",))


@dataclass(frozen=True)
class FrameRate(Settings):
    fps: float = setting(25.0, "The video's frame rate; `detect` takes it from the video.", 0.001)


def track(
    detections: Mapping[int, Detections], tracker: Tracker | None = None, fps: float = FrameRate.fps
) -> list[Track]:
    """Links detections into tracks, as `jaxvrd track` does.

    Args:
        detections: by frame number, from 0, for every frame that was looked at.
        tracker: the default one if left out.
        fps: the video's frame rate.

    Example:
        >>> tracks = track(dict.fromkeys(range(0, 50, 7), detections))
        >>> [(found.id, found.label, found.begin, found.end) for found in tracks]
        [(0, 'person', 0, 50), (1, 'horse', 0, 50)]
    """
    rate = FrameRate(fps).fps
    frames = (FrameDetections(index, index / rate, detections[index]) for index in sorted(detections))
    tracker = TRACKERS.build(tracker or DEFAULT_TRACKER)
    if isinstance(tracker, OnlineTracker):
        highest = max((float(scene.scores.max(initial=0)) for scene in detections.values()), default=0)
        tracker = tracker.with_highest_score(highest)
    return collect_tracks(tracker(frames), votes_on_labels(tracker))
