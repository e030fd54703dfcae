"""Holds rules against each segment of a video pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from jaxvrd.core.records import Segment, label_key
from jaxvrd.formats.videos import Frame
from jaxvrd.inference.alerts import Alert, Episodes, Key, Moment
from jaxvrd.inference.rules import Rule
from jaxvrd.inference.video_pass import Step, VideoPass
from jaxvrd.knowledge.absence import LEAST_SUBJECT_SCORE, absence_score, can_be_judged, is_worn_low
from jaxvrd.knowledge.words import finds_class
from jaxvrd.tracking.clock import Ticks

_ANY = Rule(predicate="any", object="any")  # its score and its pause hold for every relation, if there are no rules


class _Object(NamedTuple):
    label: str
    id: int
    score: float
    box: np.ndarray


class _Relation(NamedTuple):
    subject: _Object
    predicate: str
    object: _Object
    score: float


def rule_alerts(video: VideoPass, rules: Sequence[Rule]) -> Iterator[Alert]:
    """The alerts of a video as it is read. Without rules, each likely relation is one. Past tracks are forgotten."""
    least = max(video.config.min_score or 0, _ANY.min_score)
    for ticks, steps in video:
        episodes = Episodes(rules or [replace(_ANY, min_score=min(least, 1))])
        try:
            for step in steps:
                yield from episodes.step(_moment(video, ticks, step, rules))
                video.reader.log.forget_past()
        except (Exception, KeyboardInterrupt):
            # Whoever acts on the alerts must hear of every end.
            yield from episodes.close()
            raise
        yield from episodes.close()


def _moment(video: VideoPass, ticks: Ticks, step: Step, rules: Sequence[Rule]) -> Moment:
    begin, end = ticks.second(step.begin), ticks.second(step.end)
    frame = video.reader.frame_near((begin + end) / 2)
    objects = _objects(video, step, frame)
    relations = list(_relations(video, step, objects))
    candidates = [] if rules else [(0, _present(None, relation, frame)) for relation in relations]
    for number, rule in enumerate(rules):
        alerts = _judge(rule, list(objects.values()), relations, frame, video.reader.size)
        candidates += [(number, alert) for alert in alerts]
    found = {}
    for number, alert in sorted(candidates, key=lambda candidate: candidate[1].score):  # the best comes last, and stays
        assert alert.subject_id is not None
        found[Key(number, alert.subject_id, alert.predicate, rules[number].object if rules else alert.object)] = alert
    origin = video.reader.first_second
    return Moment(origin + begin, origin + end, found, frozenset(objects))


def _objects(video: VideoPass, step: Step, frame: Frame) -> dict[int, _Object]:
    """The tracks of a segment by id, with their boxes in this frame."""
    observed, log = step.observed[0], video.reader.log
    related = set(observed.ids[observed.spans[:, 1] > 0].tolist())
    tracks = (log.track(track.id, frame.index, frame.index + 1) for track in step.tracks)
    return {
        track.id: _Object(track.label, track.id, track.score, track.at(np.array(frame.index)))
        for track in tracks
        if track.id in related or frame.index in track.frames
    }


def _relations(video: VideoPass, step: Step, objects: dict[int, _Object]) -> Iterator[_Relation]:
    observed: Segment
    for predictor, observed in zip(video.predictors, step.observed, strict=True):
        for row in np.flatnonzero(observed.mask):
            predicate = predictor.predicates[observed.triplets[row, 1]]
            ids = observed.ids[observed.tracklets[row]].tolist()
            subject, object_ = map(objects.get, ids[::-1] if predicate in video.passive_predicates else ids)
            if subject and object_:
                yield _Relation(subject, predicate, object_, float(observed.scores[row].prod()))


def _judge(
    rule: Rule, objects: Sequence[_Object], relations: Sequence[_Relation], frame: Frame, size: tuple[int, int]
) -> Iterator[Alert]:
    """An alert for each subject that can be judged. One that is outside the zone, or in no relation, scores 0."""
    subjects = [candidate for candidate in objects if finds_class(rule.subject, candidate.label)]
    if rule.absent:
        subjects = [subject for subject in subjects if subject.score >= LEAST_SUBJECT_SCORE]
        boxes = np.reshape([subject.box for subject in subjects], (-1, 4))
        subjects = list(compress(subjects, can_be_judged(boxes, boxes, size, is_worn_low(rule.object))))
    matching = [
        relation
        for relation in relations
        if label_key(relation.predicate) == label_key(rule.predicate)
        and finds_class(rule.object, relation.object.label)
    ]
    for subject in subjects:
        of_subject = (relation for relation in matching if relation.subject.id == subject.id)
        best = max(of_subject, key=lambda relation: relation.score, default=None)
        if not rule.covers(subject.box, size):
            yield _without_object(rule, subject, 0, frame)
        elif rule.absent:
            yield _without_object(rule, subject, float(absence_score(best.score if best else 0, subject.score)), frame)
        else:
            yield _present(rule.name, best, frame) if best else _without_object(rule, subject, 0, frame)


def _present(rule: str | None, relation: _Relation, frame: Frame) -> Alert:
    subject, predicate, object_, score = relation
    names = subject.label, subject.id, predicate, object_.label, object_.id
    return Alert("begin", rule, *names, False, score, None, None, subject.box, object_.box, frame, subject.score)


def _without_object(rule: Rule, subject: _Object, score: float, frame: Frame) -> Alert:
    names = subject.label, subject.id, rule.predicate, rule.object, None
    return Alert("begin", rule.name, *names, rule.absent, score, None, None, subject.box, None, frame, subject.score)
