"""Finds the subjects of a result that are not in a relation. report/templates/absence.js does the same."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.geometry import interpolate
from jaxvrd.formats.results import Object, Relation, Summary
from jaxvrd.knowledge.absence import MIN_SECONDS, absence_score, is_worn_low
from jaxvrd.knowledge.names import usual_class
from jaxvrd.knowledge.words import finds_class, finds_predicate
from jaxvrd.report.visibility import Span, likely_objects, visible_spans
from jaxvrd.results.table import Row


class Question(NamedTuple):
    """Who is not in this relation? An empty `object` means with any object."""

    subject: str
    predicate: str
    object: str

    def was_looked_for(self, looked_for: Mapping[str, Sequence[str]]) -> bool:
        """Whether a run looked for these names. The object must match exactly: no `helmet` is not no `headgear`."""
        classes = looked_for.get("classes", ())
        predicates = looked_for.get("predicates", ())
        has_object = not self.object or usual_class(self.object) in map(usual_class, classes)
        has_subject = any(finds_class(self.subject, name) for name in classes)
        return has_object and has_subject and any(finds_predicate(self.predicate, name) for name in predicates)


def absent_rows(summary: Summary, question: Question, min_score: float) -> Iterator[list[Row] | None]:
    """Yields for each subject its spans without the relation, as rows, or None if it cannot be seen well enough."""
    senses = summary.origin.senses
    likely = likely_objects(summary)
    relations = [
        relation
        for relation in summary.relations
        if finds_predicate(question.predicate, relation.predicate)
        and finds_class(question.object, relation.object.label, senses.get(relation.object.label))
    ]
    for subject in likely:
        if finds_class(question.subject, subject.label, senses.get(subject.label)):
            spans = visible_spans(subject, likely, summary.origin.size, is_worn_low(question.object))
            if not spans:
                yield None
                continue
            of_subject = [relation for relation in relations if relation.subject.id == subject.id]
            absences = _absent_spans(subject, spans, of_subject, min_score)
            rows = {span: _row(summary, question, subject, span, score) for span, score in absences}
            yield [row for span, row in rows.items() if _is_long_enough(row, span, subject)]


def _absent_spans(
    subject: Object, spans: list[Span], relations: Sequence[Relation], min_score: float
) -> list[tuple[Span, float]]:
    """Returns the parts of the spans in which the absence reaches `min_score`, each with its lowest score."""

    def score(relation_score: float) -> float:
        return round(float(absence_score(round(relation_score, 4), round(subject.score, 4))), 4)

    if score(0) < min_score:
        return []
    for relation in relations:
        if score(relation.score) < min_score:
            first, after = relation.frames
            parts = (part for begin, end in spans for part in ((begin, min(end, first)), (max(begin, after), end)))
            spans = [(begin, end) for begin, end in parts if begin < end]

    def best_within(begin: int, end: int) -> float:
        return max((r.score for r in relations if r.frames[0] < end and begin < r.frames[1]), default=0)

    return [(span, score(best_within(*span))) for span in spans]


def _is_long_enough(row: Row, span: Span, subject: Object) -> bool:
    """A short gap in a relation is ignored as flicker, unless it covers most of the subject's track."""
    is_most_of_track = 2 * (span[1] - span[0]) > subject.frames[-1] + 1 - subject.frames[0]
    return is_most_of_track or (row.end_seconds or 0) - (row.begin_seconds or 0) >= MIN_SECONDS


def _row(summary: Summary, question: Question, subject: Object, span: Span, score: float) -> Row:
    origin = summary.origin
    seconds = [None, None] if origin.seconds is None else _seconds(summary, span)
    box = interpolate(np.array(span[0]), np.array(subject.frames), np.array(subject.boxes, float)).round(1).tolist()
    names = subject.id, subject.label, question.predicate, None, question.object
    return Row._make((origin.source or origin.key, *names, score, *seconds, *box, *[None] * 4))


def _seconds(summary: Summary, span: Span) -> list[float]:
    """Converts frames to seconds. A result stores the times of only its relations' ends, so this interpolates."""
    origin = summary.origin
    known = {0: origin.first_second, origin.frames: origin.seconds or 0}
    for relation in summary.relations:
        known.update(zip(relation.frames, relation.seconds or (), strict=False))
    frames = sorted(known)
    return np.interp(span, frames, [known[frame] for frame in frames]).round(3).tolist()
