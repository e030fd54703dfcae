"""Runs the detector on some frames of a shot: a few a second, and fewer while little or nothing moves."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, tee
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import batched
from jaxvrd.core.geometry import iou
from jaxvrd.core.records import Detections, FrameDetections
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.core.threads import map_ahead
from jaxvrd.formats.videos import Frame
from jaxvrd.tracking.stillness import ChangeFinder
from jaxvrd.vision.detector import ShotDetector
from jaxvrd.vision.keyframes import are_large
from jaxvrd.vision.tiles import actors

_FEW_ACTORS = 3  # in a crowd the tracker needs every frame
_SLOW_IOU = 0.1  # of an actor's boxes in two detected frames
_LONGEST_SKIP = 0.5  # seconds after the last detected frame


class Pace(NamedTuple):
    rate: float  # frames a second
    still: float  # the seconds for which an unchanged picture keeps its objects
    batch: int  # frames that the detector takes at once
    ahead: int  # batches that it works on, in a thread, before their objects are wanted
    thins: bool = False  # whether every second frame of a calm scene is left out

    @property
    def lead(self) -> float:
        """The seconds by which reading runs ahead of the objects, at most."""
        return (self.batch * (self.ahead + 1) - 1) / self.rate


class _Sample(NamedTuple):
    frame: int
    second: float
    image: np.ndarray | None  # None if it shows nothing new


def detect_frames(detect: ShotDetector, frames: Iterable[Frame], pace: Pace) -> Iterator[FrameDetections]:
    """The objects of the sampled frames. One that shows nothing new repeats those of the one before."""
    thinning = _Thinning(detect)

    def detect_new(batch: list[_Sample]) -> list[tuple[_Sample, Detections | None]]:
        if pace.thins:
            return [found for sample in batch for found in thinning(sample)]
        images = [sample.image for sample in batch if sample.image is not None]
        seconds = [sample.second for sample in batch if sample.image is not None]
        found = iter(detect(images, seconds) if images else ())
        return [(sample, None if sample.image is None else next(found)) for sample in batch]

    results = map_ahead(detect_new, batched(_samples(frames, pace), pace.batch), pace.ahead)
    for sample, found in chain(chain.from_iterable(results), thinning.flush()):
        if found is not None:
            objects = found
        yield FrameDetections(sample.frame, sample.second, objects)


def detect_in_stream(
    detect: Callable[[Iterable[np.ndarray]], Iterator[Detections]], frames: Iterable[Frame], rate: float
) -> Iterator[FrameDetections]:
    """The objects of all the sampled frames, from a detector that reads ahead by itself."""
    sampled, ahead = tee(_at_rate(frames, rate))
    for objects, frame in zip(detect(frame.image() for frame in ahead), sampled, strict=True):
        yield FrameDetections(frame.index, frame.second, objects)


class _Thinning:
    """Skips every second frame while a few large actors move slowly, since their boxes can be interpolated."""

    def __init__(self, detect: ShotDetector) -> None:
        self._detect = detect
        self._actors = NO_DETECTIONS  # of the last detected frame
        self._second = -math.inf  # likewise
        self._is_calm = False
        self._skipped: _Sample | None = None

    def __call__(self, sample: _Sample) -> list[tuple[_Sample, Detections | None]]:
        if sample.image is None:
            return [*self.flush(), (sample, None)]
        if self._is_calm and not self._skipped and sample.second - self._second < _LONGEST_SKIP:
            self._skipped = sample
            return []
        return [self._detect_sample(sample)]

    def flush(self) -> Iterator[tuple[_Sample, Detections]]:
        """Detects the skipped frame after all. It is called when no newer picture follows that frame."""
        if self._skipped:
            yield self._detect_sample(self._skipped)

    def _detect_sample(self, sample: _Sample) -> tuple[_Sample, Detections]:
        assert sample.image is not None
        (objects,) = self._detect([sample.image], [sample.second])
        before, now = self._actors, actors(objects)
        stayed = not len(before) or (iou(now.boxes[:, None], before.boxes).max(1) > _SLOW_IOU).all()
        self._is_calm = len(now) <= _FEW_ACTORS and are_large(now, sample.image.shape) and bool(stayed)
        self._actors = now
        self._second = sample.second
        self._skipped = None
        return sample, objects


def _samples(frames: Iterable[Frame], pace: Pace) -> Iterator[_Sample]:
    has_changed = ChangeFinder(pace.still)
    for frame in _at_rate(frames, pace.rate):
        new = not pace.still or has_changed(frame.grey()[0], frame.second)
        yield _Sample(frame.index, frame.second, frame.image() if new else None)


def _at_rate(frames: Iterable[Frame], rate: float) -> Iterator[Frame]:
    """The frames that are due, and the last of all, so that tracks can reach the end."""
    is_due = True
    for frame, is_due in marked_at_rate(frames, rate):
        if is_due:
            yield frame
    if not is_due:
        yield frame


def marked_at_rate(frames: Iterable[Frame], rate: float) -> Iterator[tuple[Frame, bool]]:
    """Each frame, and whether it is the first in its 1 / rate seconds."""
    tick = -1
    for frame in frames:
        previous = tick
        tick = math.floor(frame.second * rate + 1e-6)
        yield frame, tick > previous
