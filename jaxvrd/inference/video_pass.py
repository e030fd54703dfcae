"""The one pass from a video's frames to what the models observe in each segment. Relations and alerts come from it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jaxvrd.core.arrays import take
from jaxvrd.core.records import FRAMES, STRIDE, Labeller, Observations, Segment, Track, VideoRelation
from jaxvrd.inference.config import DetectConfig
from jaxvrd.inference.segments import LIKELY_TRACK_SCORE, Observed, observe
from jaxvrd.inference.video_reader import VideoReader
from jaxvrd.relations.clips import MIN_SUBJECT
from jaxvrd.relations.predictor import Predictor
from jaxvrd.relations.scene.windows import Window
from jaxvrd.tracking.clock import Ticks
from jaxvrd.tracking.tracklets import segment_count

Result = TypeVar("Result")


class Step(NamedTuple):
    """One segment of a shot."""

    begin: int  # its first tick
    end: int  # the tick after its last
    tracks: list[Track]  # those around it, with their labels and scores so far
    observed: list[Segment]  # by each model; their classes are rows of `VideoPass.classes`
    window: Window | None  # the first model's evidence


def follow_steps(
    steps: Iterable[Step], on_step: Callable[[Step], Iterable[Result]], close: Callable[[], Iterable[Result]]
) -> Iterator[Result]:
    """Yields the results of each step, and then of `close`. It closes after an error too, so every begin has an end."""
    try:
        for step in steps:
            yield from on_step(step)
    except (Exception, KeyboardInterrupt):
        yield from close()
        raise
    yield from close()


class VideoPass:
    """Predicts as a video is read. Each shot has its own ticks and segments.

    Args:
        reader: gives the tracks.
        predictors: the model, and then any that add predicates of motion.
        config: the settings.
        rate: ticks a second.
        objects: the most tracklets in a segment.
    """

    def __init__(
        self, reader: VideoReader, predictors: Sequence[Predictor[Any]], config: DetectConfig, rate: float, objects: int
    ) -> None:
        self.reader = reader
        self.predictors = predictors
        self.config = config
        self.objects = objects
        self.classes = Labeller()
        self.passive_predicates = {name for predictor in predictors for name in predictor.passive_predicates}
        self.left_out: Counter[str] = Counter()
        self._rate = rate
        # A predicate that two models know is reported once, by the one that sees motion.
        of_motion = [name for predictor in predictors[1:] for name in predictor.predicates]
        self._left_to_motion = np.isin(predictors[0].predicates, of_motion)

    def __iter__(self) -> Iterator[tuple[Ticks, Iterator[Step]]]:
        """Each shot's ticks and steps."""
        clock = self.reader.clock
        for frames in self.reader.shots():
            ticks = Ticks(clock, clock.at(self.reader.shot.stop), self._rate)
            yield ticks, self._steps(frames, ticks)

    def tracks_to_report(self, relations: Sequence[VideoRelation]) -> dict[int, Track]:
        """The tracks by id. A faint track is kept only if it is in a relation, and scores at least what that does."""
        log = self.reader.log
        if not self.reader.faint:
            return {track.id: track for track in log.tracks()}
        scores = {identity: score for identity, score in log.scores().items() if score >= MIN_SUBJECT}
        for relation in relations:
            for identity in relation.ids:
                if identity is not None:
                    scores[identity] = max(scores.get(identity, 0), relation.score)
        tracks = map(log.track, sorted(scores))
        return {track.id: replace(track, score=max(track.score, scores[track.id])) for track in tracks}

    def _steps(self, frames: Iterator[int], ticks: Ticks) -> Iterator[Step]:
        done = 0
        for frame in frames:
            # A segment is seen together with the next one.
            while STRIDE * (done + 1) + FRAMES <= ticks.count(frame):
                yield self._step(ticks, done, STRIDE * (done + 1) + FRAMES)
                done += 1
        length = max(ticks.count(self.reader.shot.stop), 1)
        for segment in range(done, segment_count(length)):
            yield self._step(ticks, segment, min(STRIDE * (segment + 1) + FRAMES, length))

    def _step(self, ticks: Ticks, segment: int, end: int) -> Step:
        """Predicts on one segment, from the ticks between the start of the one before and `end`."""
        reader = self.reader
        first = STRIDE * max(segment - 1, 0)
        begin_frame, end_frame = (reader.clock.frame(ticks.second(tick)) for tick in (first, end))
        present = reader.tracks_between(begin_frame, end_frame + 2)
        tracks = list(filter(None, (ticks.resample(track, first, end - first) for track in present)))
        if reader.sights:
            reader.sights.window = ticks.second(first - 0.5), ticks.second(end - 0.5)
        observed = [self._observe(predictor, tracks, end - first, min(segment, 1)) for predictor in self.predictors]
        self.left_out += observed[0].left_out
        main, *others = (self._renumbered(result.observations) for result in observed)
        main = replace(main, mask=main.mask & ~self._left_to_motion[main.triplets[:, 1]])
        begin = STRIDE * segment
        return Step(begin, min(begin + FRAMES, end), tracks, [main, *others], observed[0].window)

    def _observe(self, predictor: Predictor[Any], tracks: list[Track], ticks: int, segment: int) -> Observed:
        faint = self.reader.faint and predictor.raises_objects
        if self.reader.faint and not faint:  # the motion model cannot judge faint tracks
            tracks = [track for track in tracks if track.score >= LIKELY_TRACK_SCORE]
        return observe(predictor, self.config, tracks, ticks, self.objects, [segment], self.reader.sights, faint)

    def _renumbered(self, observations: Observations) -> Segment:
        """The one segment, with its classes as rows of `classes`."""
        observed = take(observations.segments, 0)
        used, places = np.unique(observed.triplets[:, ::2], return_inverse=True)
        triplets = np.array(observed.triplets)
        triplets[:, ::2] = self.classes.number(observations.objects[row] for row in used)[places].reshape(-1, 2)
        return replace(observed, triplets=triplets)
