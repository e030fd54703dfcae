"""Checks the rules in each segment of a video pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from jaxvrd.core.records import Segment, label_key
from jaxvrd.formats.videos import Frame
from jaxvrd.inference.alerts import Alert, Episodes, Key, Moment
from jaxvrd.inference.rules import Rule
from jaxvrd.inference.video_pass import Step, VideoPass, follow_steps
from jaxvrd.knowledge.absence import MIN_SUBJECT_SCORE, absence_score, can_be_judged, is_worn_low
from jaxvrd.knowledge.words import finds_class
from jaxvrd.tracking.clock import Ticks

_DEFAULT_RULE = Rule(predicate="any", object="any")  # without rules, its score and pause apply to all relations
_GAP_SECONDS = 1.0  # frames that are further apart have a gap between them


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
    least = max(video.config.min_score or 0, _DEFAULT_RULE.min_score)
    for ticks, steps in video:
        episodes = Episodes(rules or [replace(_DEFAULT_RULE, min_score=min(least, 1))])
        yield from follow_steps(steps, partial(_step_alerts, video, ticks, rules, episodes), episodes.close)


def _step_alerts(video: VideoPass, ticks: Ticks, rules: Sequence[Rule], episodes: Episodes, step: Step) -> list[Alert]:
    alerts = episodes.step(_moment(video, ticks, step, rules))
    video.reader.log.forget_past()
    return alerts


def _moment(video: VideoPass, ticks: Ticks, step: Step, rules: Sequence[Rule]) -> Moment:
    begin, end = ticks.second(step.begin), ticks.second(step.end)
    frame = video.reader.snapshots.showing(begin, end)
    objects = _objects(video, step, frame)
    relations = list(_relations(video, step, objects))
    candidates = [] if rules else [(0, _relation_alert(None, relation, frame)) for relation in relations]
    for number, rule in enumerate(rules):
        alerts = _judge(rule, list(objects.values()), relations, frame, video.reader.snapshots.size)
        candidates += [(number, alert) for alert in alerts]
    found = {}
    for number, alert in sorted(candidates, key=lambda candidate: candidate[1].score):  # the best comes last, and stays
        assert alert.subject_id is not None
        found[Key(number, alert.subject_id, alert.predicate, rules[number].object if rules else alert.object)] = alert
    clock = video.reader.clock
    begins_in_gap = begin - clock.at(clock.frame(begin)) > _GAP_SECONDS
    origin = video.reader.first_second
    return Moment(origin + begin, origin + end, found, frozenset(objects), begins_in_gap)


def _objects(video: VideoPass, step: Step, frame: Frame) -> dict[int, _Object]:
    """The tracks that are in this frame or in one of the segment's relations, by id, with their boxes in the frame."""
    observed = step.observed[0]
    related = set(observed.ids[observed.spans[:, 1] > 0].tolist())
    objects = {}
    for nearby in step.tracks:
        track = video.reader.log.track(nearby.id, frame.index, frame.index + 1)
        # The frame before a gap lasts until the gap ends. Its tracks must not be counted beside those that follow.
        is_stale = frame.second - video.reader.clock.at(track.end - 1) > _GAP_SECONDS
        if frame.index in track.frames or (track.id in related and not is_stale):
            objects[track.id] = _Object(track.label, track.id, track.score, track.at(np.array(frame.index)))
    return objects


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
        subjects = [subject for subject in subjects if subject.score >= MIN_SUBJECT_SCORE]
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
            yield _subject_alert(rule, subject, 0, frame)
        elif rule.absent:
            yield _subject_alert(rule, subject, float(absence_score(best.score if best else 0, subject.score)), frame)
        elif best:
            yield _relation_alert(rule.name, best, frame)
        else:
            yield _subject_alert(rule, subject, 0, frame)


def _relation_alert(rule: str | None, relation: _Relation, frame: Frame) -> Alert:
    subject, predicate, object_, score = relation
    return Alert(
        kind="begin", rule=rule, predicate=predicate, absent=False, score=score, seconds=None, time=None, frame=frame,
        subject=subject.label, subject_id=subject.id, subject_box=subject.box, subject_score=subject.score,
        object=object_.label, object_id=object_.id, object_box=object_.box,
    )  # fmt: skip


def _subject_alert(rule: Rule, subject: _Object, score: float, frame: Frame) -> Alert:
    return Alert(
        kind="begin", rule=rule.name, predicate=rule.predicate, absent=rule.absent, score=score, seconds=None,
        subject=subject.label, subject_id=subject.id, subject_box=subject.box, subject_score=subject.score,
        object=rule.object, object_id=None, object_box=None, time=None, frame=frame,
    )  # fmt: skip
