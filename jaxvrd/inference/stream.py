"""The one pass from a video's frames to its relations. A file is a stream that is run to its end."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxvrd.association.associator import Associator
from jaxvrd.association.stream import AssociationStream, needs_one_size
from jaxvrd.core.arrays import capacity, take
from jaxvrd.core.geometry import interpolate
from jaxvrd.core.records import FRAMES, STRIDE, Labeller, Segment, Track, VideoRelation
from jaxvrd.core.records.segments import USUAL_OBSERVATIONS, USUAL_TRACKLETS
from jaxvrd.inference.config import DetectConfig
from jaxvrd.inference.frames import VideoReader
from jaxvrd.inference.segments import most_observations, observe
from jaxvrd.relations.predictor import Predictor
from jaxvrd.tracking.clock import Ticks
from jaxvrd.tracking.tracklets import segment_count


class Event(NamedTuple):
    """A relation has begun or ended. At `begin` it holds what is known so far; at `end` it is final."""

    kind: Literal["begin", "end"]
    relation: VideoRelation


class Method(NamedTuple):
    """A model, and what joins its predictions."""

    predictor: Predictor[Any]
    associator: Associator


class VideoPass:
    """Yields a video's events as it is read. Each shot has its own ticks, segments and association."""

    def __init__(
        self, reader: VideoReader, methods: Sequence[Method], config: DetectConfig, rate: float, objects: int
    ) -> None:
        self.reader = reader
        self.left_out: Counter[str] = Counter()
        self._methods, self._config, self._rate, self._objects = methods, config, rate, objects
        self._classes = Labeller()
        self._passive = {name for method in methods for name in method.predictor.passive_predicates}

    def __iter__(self) -> Iterator[Event]:
        reader = self.reader
        for shot in reader.shots():
            ticks = Ticks(reader.clock, reader.clock.at(reader.shot.stop), self._rate)
            streams = [
                AssociationStream(own.associator, self._classes.names, own.predictor.predicates)
                for own in self._methods
            ]
            done = 0
            for frame in shot:
                # A segment is seen together with the next one.
                while STRIDE * (done + 1) + FRAMES <= ticks.count(frame):
                    yield from self._advance(streams, ticks, done, STRIDE * (done + 1) + FRAMES)
                    done += 1
            length = max(ticks.count(reader.shot.stop), 1)
            for segment in range(done, segment_count(length)):
                yield from self._advance(streams, ticks, segment, min(STRIDE * (segment + 1) + FRAMES, length))
            for stream in streams:
                yield from self._events(stream, stream.close(), ticks)

    def _advance(self, streams: list[AssociationStream], ticks: Ticks, segment: int, end: int) -> Iterator[Event]:
        """Predicts on one segment, from the ticks between the start of the one before and `end`."""
        first, clock = STRIDE * max(segment - 1, 0), self.reader.clock
        begin_frame = clock.frame(ticks.second(first))
        present = self.reader.log.between(begin_frame, clock.frame(ticks.second(end)) + 2)
        tracks = [own for own in (ticks.resample(track, first, end - first) for track in present) if own]
        if self.reader.sights:
            self.reader.sights.second = ticks.second(min(STRIDE * (segment + 1), end))
        for method, stream in zip(self._methods, streams, strict=True):
            observed = self._observe(method, tracks, end - first, min(segment, 1))
            if needs_one_size(method.associator):
                most = most_observations(self._config, self._objects)
                observed = observed.padded(capacity(self._objects, USUAL_TRACKLETS), capacity(most, USUAL_OBSERVATIONS))
            yield from self._events(stream, stream.push(observed), ticks)

    def _observe(self, method: Method, tracks: list[Track], ticks: int, segment: int) -> Segment:
        observations, left_out = observe(
            method.predictor, self._config, tracks, ticks, self._objects, [segment], self.reader.sights
        )
        if method is self._methods[0]:
            self.left_out += left_out
        observed = take(observations.segments, 0)
        used, places = np.unique(observed.triplets[:, ::2], return_inverse=True)
        triplets = np.array(observed.triplets)
        triplets[:, ::2] = self._classes.number(observations.objects[index] for index in used)[places].reshape(-1, 2)
        return replace(observed, triplets=triplets)

    def _events(self, stream: AssociationStream, finished: list[VideoRelation], ticks: Ticks) -> Iterator[Event]:
        yield from (Event("begin", self._in_frames(relation, ticks)) for relation in stream.begun)
        yield from (Event("end", self._in_frames(relation, ticks)) for relation in finished)

    def _in_frames(self, relation: VideoRelation, ticks: Ticks) -> VideoRelation:
        """A relation that was found in ticks, in the video's own frames. Known objects have their tracks' boxes."""
        clock, shot = self.reader.clock, self.reader.shot
        begin = min(clock.boundary(ticks.second(relation.begin)), shot.stop - 1)
        end = min(max(clock.boundary(ticks.second(relation.end)), begin + 1), shot.stop)
        seconds = clock.seconds(begin, end)

        def boxes(identity: int | None, at_ticks: np.ndarray) -> np.ndarray:
            if identity is not None:
                return self.reader.log.track(identity, begin, end).at(np.arange(begin, end))
            return interpolate(
                (seconds[:-1] - ticks.origin) * ticks.rate, np.arange(relation.begin, relation.end), at_ticks
            )

        relation = relation._replace(
            begin=begin,
            end=end,
            subject_boxes=boxes(relation.subject_id, relation.subject_boxes),
            object_boxes=boxes(relation.object_id, relation.object_boxes),
            seconds=(float(seconds[0]), float(seconds[-1])),
        )
        return relation.exchanged() if relation.predicate in self._passive else relation
