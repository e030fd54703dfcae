"""A result's relations as the rows of relations.csv and of `jaxvrd search`."""

from collections.abc import Iterator
from typing import NamedTuple

from jaxvrd.formats.results import Summary

MIN_SCORE = 0.3


class Row(NamedTuple):
    """One relation of a results folder. In a video, the boxes are those of its first frame."""

    source: str
    subject_id: int
    subject: str
    predicate: str
    object_id: int
    object: str
    score: float
    begin_seconds: float | None
    end_seconds: float | None
    subject_x1: float
    subject_y1: float
    subject_x2: float
    subject_y2: float
    object_x1: float
    object_y1: float
    object_x2: float
    object_y2: float


def rows_of(summary: Summary) -> Iterator[Row]:
    """A row for each relation. Scores are rounded here, so a search compares the very numbers that it prints."""
    source = summary.origin.source or summary.origin.key
    for relation in summary.relations:
        subject, object_ = relation.subject, relation.object
        names = subject.id, subject.label, relation.predicate, object_.id, object_.label
        seconds = [round(float(second), 3) for second in relation.seconds] if relation.seconds else [None, None]
        sides = [round(float(side), 1) for side in relation.boxes()]
        yield Row._make((source, *names, round(relation.score, 4), *seconds, *sides))
