"""A folder's relations as the rows of relations.csv, and the search through them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import label_key
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.results import Relation, Summary
from jaxvrd.knowledge.words import class_words, predicate_words
from jaxvrd.results.folder import open_results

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


def rows_of(summary: Summary, relations: Iterable[Relation]) -> Iterator[Row]:
    source = summary.origin.source or summary.origin.key
    for own in relations:
        seconds = [round(second, 3) for second in own.seconds] if own.seconds else (None, None)
        names = own.subject.id, own.subject.label, own.predicate, own.object.id, own.object.label
        yield Row._make((source, *names, round(own.score, 4), *seconds, *(round(side, 1) for side in own.boxes())))


def search(
    folder: PathLike, subject: str = "", predicate: str = "", object: str = "", min_score: float = MIN_SCORE
) -> list[Row]:
    """The matching rows of a results folder's relations.csv, best first.

    Args:
        folder: what `jaxvrd detect -o` wrote.
        subject: a class. It matches its synonyms and its kinds too: `animal` finds horses. Empty matches all.
        predicate: likewise in any of its forms and spellings: `holding` finds `hold`.
        object: as the subject.
        min_score: the least score.

    Example:
        >>> rows = search(results, predicate="riding", object="animal", min_score=0.1)
        >>> [(row.subject, row.predicate, row.object) for row in rows]
        [('person', 'ride', 'horse')]
    """
    require(min_score >= 0, f"min_score must be 0 or more, not {min_score}.")
    subject, predicate, object = map(label_key, (subject, predicate, object))
    rows, weak = list[Row](), list[float]()
    for _, summary in open_results(folder).summaries():
        senses = summary.origin.senses
        found = [
            own
            for own in summary.relations
            if (not predicate or predicate in predicate_words(own.predicate))
            and (not subject or subject in class_words(own.subject.label, senses.get(own.subject.label)))
            and (not object or object in class_words(own.object.label, senses.get(own.object.label)))
        ]
        rows += rows_of(summary, (own for own in found if round(own.score, 4) >= min_score))
        weak += (own.score for own in found)
    if not rows:
        below = f"{len(weak):,} match, but the best scores {max(weak, default=0):.3f}. Lower --min-score."
        log.info(below if weak else "No relation in the folder has these names, at any score.")
    return sorted(rows, key=lambda row: -row.score)
