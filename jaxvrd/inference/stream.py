"""Joins the segments of a video pass into relations. A file is a stream that is run to its end."""

import math
from collections.abc import Iterator, Sequence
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
from jaxvrd.inference.video_pass import VideoPass
from jaxvrd.tracking.clock import Ticks


class Event(NamedTuple):
    """A relation has reached `min_score`, or has ended. At `begin` it holds what is known so far, and at `end` all."""

    kind: Literal["begin", "end"]
    relation: VideoRelation

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON, as `Alert.to_dict` gives them. The boxes are the relation's latest."""
        relation = self.relation
        subject = relation.subject, relation.subject_id
        object_ = relation.object, relation.object_id
        boxes = relation.subject_boxes[-1], relation.object_boxes[-1]
        alert = Alert(
            self.kind,
            None,
            *subject,
            relation.predicate,
            *object_,
            False,
            relation.score,
            relation.seconds,
            None,
            *boxes,
        )
        return alert.to_dict()


def relation_events(video: VideoPass, associators: Sequence[Associator]) -> Iterator[Event]:
    """The events of a video as it is read. Each of its predictors has an associator, which starts anew in each shot."""
    least = -math.inf if video.config.min_score is None else video.config.min_score
    for ticks, steps in video:
        streams = [
            AssociationStream(associator, video.classes.names, predictor.predicates, least)
            for predictor, associator in zip(video.predictors, associators, strict=True)
        ]
        try:
            for step in steps:
                for stream, associator, observed in zip(streams, associators, step.observed, strict=True):
                    finished = stream.push(_at_one_size(observed, video) if needs_one_size(associator) else observed)
                    yield from _events(video, ticks, stream.begun, finished)
        except (Exception, KeyboardInterrupt):
            # Whoever acts on the events must hear of every end.
            yield from _close(video, ticks, streams)
            raise
        yield from _close(video, ticks, streams)


def _at_one_size(observed: Segment, video: VideoPass) -> Segment:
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
    """A relation that was found in ticks, in the video's frames. Known objects have their tracks' boxes."""
    clock, shot, origin = video.reader.clock, video.reader.shot, video.reader.first_second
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
