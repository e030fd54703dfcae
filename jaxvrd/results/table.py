"""A result's relations as the rows of relations.csv and of `jaxvrd search`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxvrd.formats.results import Summary

MIN_SCORE = 0.3


class Row(NamedTuple):
    """One relation of a results folder. In a video, the boxes are those of its first frame.

    An absent relation has no `object_id` and no box for its object.
    """

    source: str
    subject_id: int
    subject: str
    predicate: str
    object_id: int | None
    object: str
    score: float
    begin_seconds: float | None
    end_seconds: float | None
    subject_x1: float
    subject_y1: float
    subject_x2: float
    subject_y2: float
    object_x1: float | None
    object_y1: float | None
    object_x2: float | None
    object_y2: float | None


class Total(NamedTuple):
    """One triplet in one file."""

    source: str
    subject: str
    predicate: str
    object: str
    subjects: int
    seconds: float | None  # in which it holds for any of them; None in a picture


def totals(rows: Iterable[Row]) -> list[Total]:
    """Sums up the rows of each file and triplet, in sorted order."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.source, row.subject, row.predicate, row.object].append(row)
    return [
        Total(*key, len({row.subject_id for row in group}), _covered_seconds(group))
        for key, group in sorted(groups.items())
    ]


def _covered_seconds(rows: Iterable[Row]) -> float | None:
    spans = sorted((row.begin_seconds, row.end_seconds or 0) for row in rows if row.begin_seconds is not None)
    covered = reached = 0.0
    for begin, end in spans:
        covered += max(end - max(begin, reached), 0)
        reached = max(reached, end)
    return round(covered, 3) if spans else None


def rows_of(summary: Summary) -> Iterator[Row]:
    """A row for each relation. Scores are rounded here, so a search compares the very numbers that it prints."""
    source = summary.origin.source or summary.origin.key
    for relation in summary.relations:
        subject, object_ = relation.subject, relation.object
        names = subject.id, subject.label, relation.predicate, object_.id, object_.label
        seconds = [round(float(second), 3) for second in relation.seconds] if relation.seconds else [None, None]
        sides = [round(float(side), 1) for side in relation.boxes()]
        yield Row._make((source, *names, round(relation.score, 4), *seconds, *sides))
