"""A video's objects: detected in a few frames a second, and linked into tracks."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxvrd.console import progress
from jaxvrd.formats.videos import Frame, VideoSource
from jaxvrd.records import Detections, Track
from jaxvrd.tasks.appearance import batches
from jaxvrd.tasks.detectors import Detector
from jaxvrd.tracking.tracker import TrackerConfig, link_detections

VIDEO_SIZE = 448  # the shorter side at which DETR sees a frame
RATE = 3.0  # frames detected a second
CONFIDENCE = 0.7


class Tracked(NamedTuple):
    tracks: tuple[Track, ...]
    clock: np.ndarray  # [frames + 1], the second at which each frame starts, and the last one ends


def track_video(
    source: VideoSource,
    detector: Detector | dict[int, Detections],
    rate: float = RATE,
    confidence: float = CONFIDENCE,
    config: TrackerConfig | None = None,
) -> Tracked:
    """Streams the video once. In place of a detector, it takes detections by frame."""
    times: list[float] = []

    def sampled() -> Iterator[Frame]:
        """The first frame of every 1 / rate seconds, and the last of all, so that tracks can reach the end."""
        tick, waiting = -1, None
        with progress(f"{source.path.name}: finding objects", source.expected_frames) as update:
            for frame in source.frames():
                times.append(frame.second)
                waiting = frame
                if (now := math.floor(frame.second * rate + 1e-6)) > tick:
                    tick, waiting = now, None
                    yield frame
                update(len(times), "")
        if waiting:
            yield waiting

    if isinstance(detector, dict):
        found = detector
        times = [frame.second for frame in source.frames()]
    else:
        found = {}
        for frames in batches(sampled(), detector.batch_size):
            scenes = detector.detect([frame.picture() for frame in frames], confidence)
            found |= {frame.index: replace(scene, features=None) for frame, scene in zip(frames, scenes, strict=True)}
    clock = np.array([*times, times[-1] + (times[-1] - times[-2] if len(times) > 1 else 1 / source.fps)])
    return Tracked(link_detections(found, replace(config or TrackerConfig(), fps=len(times) / clock[-1])), clock)
