"""A video's time. Segments are counted in ticks: the frames that the video would have at a benchmark's rate."""

from array import array
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from jaxvrd.core.geometry import interpolate
from jaxvrd.core.records import Track

_BENCHMARK_RATES = (23.9, 30.1)
_USUAL_RATE = 30.0
_ROUNDING = 1e-6


def tick_rate(fps: float) -> float:
    """The ticks a second: the video's frame rate if it is a benchmark's, and 30 otherwise."""
    return fps if _BENCHMARK_RATES[0] <= fps <= _BENCHMARK_RATES[1] else _USUAL_RATE


class Clock:
    """The second at which each frame starts, as far as the video has been read."""

    def __init__(self, fps: float) -> None:
        self._starts = array("d")
        self._step = 1 / fps

    def __len__(self) -> int:
        return len(self._starts)

    def add(self, second: float) -> None:
        if self._starts:
            self._step = second - self._starts[-1]
        self._starts.append(second)

    def seconds(self, begin: int, end: int) -> np.ndarray:
        """The starts of the frames from `begin` to `end`, both included. The last frame lasts as the one before did."""
        after = [self._starts[-1] + self._step] if end == len(self) else []
        return np.array([*self._starts[begin : end + 1], *after])

    def at(self, frame: int) -> float:
        return float(self.seconds(frame, frame)[0])

    def frame(self, second: float) -> int:
        """The frame that is shown at this time."""
        return max(bisect_right(self._starts, second + _ROUNDING) - 1, 0)

    def boundary(self, second: float) -> int:
        """The frame whose start is nearest to this time; past the end, the number of frames."""
        frame = self.frame(second)
        return frame + bool(second > self.seconds(frame, frame + 1).mean())


@dataclass(frozen=True)
class Ticks:
    """Evenly spaced times, the first of which is `origin`."""

    clock: Clock
    origin: float
    rate: float

    def second(self, tick: float) -> float:
        return self.origin + tick / self.rate

    def count(self, frame: int) -> int:
        """The ticks before a frame starts."""
        return round((self.clock.at(frame) - self.origin) * self.rate)

    def resample(self, track: Track, first: int, count: int) -> Track | None:
        """The track at `count` ticks from `first` on, which become its frames from 0; None if it is in none."""
        starts = (self.clock.seconds(track.begin, track.end) - self.origin) * self.rate - first
        starts = np.where(np.abs(starts - starts.round()) < 0.05, starts.round(), starts)  # timestamps are rounded
        ticks = np.arange(count)
        # A tick belongs to the frame that is shown in the middle of it.
        shown = track.begin + np.searchsorted(starts, ticks + 0.5 - _ROUNDING) - 1
        ticks = ticks[np.isin(shown, track.frames)]
        if not len(ticks):
            return None
        boxes = interpolate(ticks, starts[track.frames - track.begin], track.boxes)
        if track.features is None or track.feature_frames is None:
            return Track(track.id, track.label, track.score, ticks, boxes)
        described = np.array([self.count(frame) for frame in track.feature_frames.tolist()]) - first
        near = described >= described[described < 0].max(initial=described.min())  # with the last one before the start
        return Track(track.id, track.label, track.score, ticks, boxes, track.features[near], described[near].clip(0))
