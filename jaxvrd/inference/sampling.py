"""Runs the detector on some frames of a shot: a few a second, and fewer while nothing moves."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import batched
from jaxvrd.core.records import Detections, FrameDetections
from jaxvrd.core.threads import map_ahead
from jaxvrd.formats.videos import Frame
from jaxvrd.tracking.stillness import ChangeFinder
from jaxvrd.vision.detector import ShotDetector


class Pace(NamedTuple):
    rate: float  # frames a second
    still: float  # the seconds for which an unchanged picture keeps its objects
    batch: int  # frames that the detector takes at once
    ahead: int  # batches that it works on, in a thread, before their objects are wanted

    @property
    def lead(self) -> float:
        """The seconds by which reading runs ahead of the objects, at most."""
        return (self.batch * (self.ahead + 1) - 1) / self.rate


class _Sample(NamedTuple):
    frame: int
    second: float
    image: np.ndarray | None  # None if it shows nothing new


def detect_frames(detect: ShotDetector, frames: Iterable[Frame], pace: Pace) -> Iterator[FrameDetections]:
    """The objects of each sampled frame. One that shows nothing new repeats those of the one before."""

    def detect_new(batch: list[_Sample]) -> tuple[list[_Sample], Iterator[Detections]]:
        images = [own.image for own in batch if own.image is not None]
        seconds = [own.second for own in batch if own.image is not None]
        return batch, iter(detect(images, seconds) if images else ())

    for batch, found in map_ahead(detect_new, batched(_samples(frames, pace), pace.batch), pace.ahead):
        for sample in batch:
            if sample.image is not None:
                objects = next(found)
            yield FrameDetections(sample.frame, sample.second, objects)


def _samples(frames: Iterable[Frame], pace: Pace) -> Iterator[_Sample]:
    has_changed = ChangeFinder(pace.still)
    for frame in _at_rate(frames, pace.rate):
        new = not pace.still or has_changed(frame.grey()[0], frame.second)
        yield _Sample(frame.index, frame.second, frame.image().copy() if new else None)  # a camera may reuse its array


def _at_rate(frames: Iterable[Frame], rate: float) -> Iterator[Frame]:
    """The first frame of every 1 / rate seconds, and the last of all, so that tracks can reach the end."""
    tick, skipped = -1, None
    for frame in frames:
        skipped = frame
        if (now := math.floor(frame.second * rate + 1e-6)) > tick:
            tick, skipped = now, None
            yield frame
    if skipped:
        yield skipped
