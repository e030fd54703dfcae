"""Joins the segments of a video pass into relations. A file is a stream that is run to its end."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxvrd.association.associator import Associator
from jaxvrd.association.stream import AssociationStream, needs_one_size
from jaxvrd.core.arrays import capacity
from jaxvrd.core.geometry import interpolate
from jaxvrd.core.records import Segment, VideoRelation
from jaxvrd.core.records.segments import USUAL_OBSERVATIONS, USUAL_TRACKLETS
from jaxvrd.inference.alerts import Alert
from jaxvrd.inference.segments import most_observations
from jaxvrd.inference.video_pass import Step, VideoPass, follow_steps
from jaxvrd.tracking.clock import Ticks


class Event(NamedTuple):
    """A relation has reached `min_score`, or has ended. At `begin` it holds what is known so far, and at `end` all."""

    kind: Literal["begin", "end"]
    relation: VideoRelation

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON, as `Alert.to_dict` gives them. The boxes are the relation's latest."""
        relation = self.relation
        return Alert(
            kind=self.kind, predicate=relation.predicate, score=relation.score, seconds=relation.seconds,
            subject=relation.subject, subject_id=relation.subject_id, subject_box=relation.subject_boxes[-1],
            object=relation.object, object_id=relation.object_id, object_box=relation.object_boxes[-1],
            rule=None, absent=False, time=None,
        ).to_dict()  # fmt: skip


def relation_events(video: VideoPass, associators: Sequence[Associator]) -> Iterator[Event]:
    """The events of a video as it is read. Each of its predictors has an associator, which starts anew in each shot."""
    least = -math.inf if video.config.min_score is None else video.config.min_score
    for ticks, steps in video:
        streams = [
            AssociationStream(associator, video.classes.names, predictor.predicates, least)
            for predictor, associator in zip(video.predictors, associators, strict=True)
        ]
        push = partial(_push, video, ticks, streams, associators)
        yield from follow_steps(steps, push, partial(_close, video, ticks, streams))


def _push(
    video: VideoPass, ticks: Ticks, streams: Sequence[AssociationStream], associators: Sequence[Associator], step: Step
) -> Iterator[Event]:
    for stream, associator, observed in zip(streams, associators, step.observed, strict=True):
        finished = stream.push(_padded_to_capacity(observed, video) if needs_one_size(associator) else observed)
        yield from _events(video, ticks, stream.begun, finished)


def _padded_to_capacity(observed: Segment, video: VideoPass) -> Segment:
    most = most_observations(video.config, video.objects)
    return observed.padded(capacity(video.objects, USUAL_TRACKLETS), capacity(most, USUAL_OBSERVATIONS))


def _close(video: VideoPass, ticks: Ticks, streams: Sequence[AssociationStream]) -> Iterator[Event]:
    for stream in streams:
        finished = stream.close()
        yield from _events(video, ticks, stream.begun, finished)


def _events(video: VideoPass, ticks: Ticks, begun: list[VideoRelation], ended: list[VideoRelation]) -> Iterator[Event]:
    yield from (Event("begin", _in_frames(video, ticks, relation)) for relation in begun)
    yield from (Event("end", _in_frames(video, ticks, relation)) for relation in ended)


def _in_frames(video: VideoPass, ticks: Ticks, relation: VideoRelation) -> VideoRelation:
    """Converts a relation from ticks to the video's frames. An object with an id takes its track's boxes."""
    clock = video.reader.clock
    shot = video.reader.shot
    origin = video.reader.first_second
    begin = min(clock.boundary(ticks.second(relation.begin)), shot.stop - 1)
    end = min(max(clock.boundary(ticks.second(relation.end)), begin + 1), shot.stop)
    seconds = clock.seconds(begin, end)

    def boxes(identity: int | None, at_ticks: np.ndarray) -> np.ndarray:
        if identity is not None:
            return video.reader.log.track(identity, begin, end).at(np.arange(begin, end))
        wanted = (seconds[:-1] - ticks.origin) * ticks.rate
        return interpolate(wanted, np.arange(relation.begin, relation.end), at_ticks)

    relation = relation._replace(
        begin=begin,
        end=end,
        subject_boxes=boxes(relation.subject_id, relation.subject_boxes),
        object_boxes=boxes(relation.object_id, relation.object_boxes),
        seconds=(origin + float(seconds[0]), origin + float(seconds[-1])),
    )
    return relation.exchanged() if relation.predicate in video.passive_predicates else relation
