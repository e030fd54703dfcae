"""The search through a results folder. knowledge/words.py says which labels a name finds."""

import os
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from itertools import chain
from pathlib import Path

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.results import read_summary
from jaxvrd.formats.wordnet import name_key
from jaxvrd.knowledge.understanding import require_no_negation
from jaxvrd.knowledge.words import finds_class, finds_exchanged, finds_predicate
from jaxvrd.results.absence import Question, absent_rows
from jaxvrd.results.index import Index, Label, Pattern
from jaxvrd.results.slots import PREDICTIONS, path_of
from jaxvrd.results.table import MIN_SCORE, Row, Total, totals


def search(
    folder: PathLike,
    subject: str = "",
    predicate: str = "",
    object: str = "",
    min_score: float = MIN_SCORE,
    *,
    absent: bool = False,
    absolute: bool = True,
) -> list[Row]:
    """The matching relations of a results folder, best first.

    Args:
        folder: what `jaxvrd detect -o` or `jaxvrd watch -o` wrote.
        subject: a class. It matches its synonyms and its kinds too: `animal` finds horses. Empty matches all.
        predicate: likewise in any of its forms and spellings: `held` finds `hold`, and `sit` finds `sit on`.
        object: as the subject.
        min_score: the least score, which is compared with the four decimals that a row has.
        absent: give a row for each subject, a person by default, that can be seen well and is not in the relation.
            Its score is the chance of that, and in a video it has the longest such stretch.
        absolute: whether a row's `source` is its input's absolute path, or its path from the folder.

    Example:
        >>> rows = search(results, predicate="riding", object="animal", min_score=0.1)
        >>> [(row.subject, row.predicate, row.object) for row in rows]
        [('person', 'ride', 'horse')]
    """
    folder, locate = _check_arguments(folder, min_score, absolute)
    if absent:
        by_subject = _absences(folder, subject, predicate, object, min_score, locate)
        rows = [max(stretches, key=_duration) for stretches in by_subject]
    else:
        with closing(Index(folder)) as index:
            patterns = _patterns(index.labels(), subject, predicate, object)
            rows = [row for pattern in patterns for row in index.rows(pattern, min_score, locate)]
            if not rows:
                log.info(_explain_no_match(index, patterns))
    return sorted(rows, key=lambda row: -row.score)


def search_summary(
    folder: PathLike,
    subject: str = "",
    predicate: str = "",
    object: str = "",
    min_score: float = MIN_SCORE,
    *,
    absent: bool = False,
    absolute: bool = True,
) -> list[Total]:
    """For each file and triplet that `search` finds, the number of `subjects`, and the `seconds` in which it holds.

    Args:
        folder: as for `search`, and so are all the others.

    Example:
        >>> [(total.object, total.subjects) for total in search_summary(results, predicate="ride", min_score=0.1)]
        [('horse', 1)]
    """
    if not absent:
        return totals(search(folder, subject, predicate, object, min_score, absolute=absolute))
    folder, locate = _check_arguments(folder, min_score, absolute)
    return totals(chain.from_iterable(_absences(folder, subject, predicate, object, min_score, locate)))


def _check_arguments(folder: PathLike, min_score: float, absolute: bool) -> tuple[Path, Callable[[str], str]]:
    """Returns the folder, and a function that turns a stored source into the path to show."""
    require(min_score >= 0, f"min_score must be 0 or more, not {min_score}.")
    folder = Path(folder)
    require(has_results(folder), f"{folder}: holds no results. Name a folder that jaxvrd detect wrote with -o.")
    locate = cache(partial(path_of, root=folder.resolve())) if absolute else str
    return folder, locate


def _absences(
    folder: Path, subject: str, predicate: str, object: str, min_score: float, locate: Callable[[str], str]
) -> list[list[Row]]:
    """Lists each subject's spans without the relation. Results that did not look for the relation are skipped."""
    require(predicate, "Say which relation is absent, as in --predicate wear --object helmet.")
    for name in (subject, predicate, object):
        require_no_negation(name)
    question = Question(subject or "person", predicate, object)
    with closing(Index(folder)) as index:
        total = index.count()
        asked = [key for key, names in index.looked_for().items() if question.was_looked_for(names)]
        files = index.files_that_looked_for(asked)
    words = " ".join(filter(None, question))
    require(
        files,
        f'{folder}: has no result that looked for "{words}", so its absence there means nothing. '
        "Run detect again, with these names in --classes and --predicates, and with no setting that drops relations.",
    )
    if len(files) < total:
        log.info(f'{total - len(files):,} of {total:,} results are left out: "{words}" was not looked for or not kept.')
    summaries = (read_summary(folder / os.fsdecode(file)) for file in files)
    subjects = [rows for summary in summaries for rows in absent_rows(summary, question, min_score)]
    if unjudged := subjects.count(None):
        log.info(f"{unjudged:,} of {len(subjects):,} subjects are too small, cut off or hidden to be judged.")
    return [[row._replace(source=locate(row.source)) for row in rows] for rows in subjects if rows]


def _duration(row: Row) -> float:
    return (row.end_seconds or 0) - (row.begin_seconds or 0)


def has_results(folder: Path) -> bool:
    """Whether this is a results folder. Check it first, so that no index is written into some other folder."""
    if not folder.is_dir():
        return False
    with os.scandir(folder) as entries:
        return any(entry.name.endswith(PREDICTIONS) for entry in entries)


def _patterns(labels: list[Label], subject: str, predicate: str, object: str) -> list[Pattern]:
    """Returns a pattern for the names, and a second with subject and object exchanged if a passive form matches."""
    classes = [label for label in labels if not label.is_predicate]
    predicates = [label for label in labels if label.is_predicate]
    for name in (subject, predicate, object):
        if not any(name_key(name) == name_key(label.name) for label in labels):
            require_no_negation(name)

    def classes_of(name: str) -> list[int] | None:
        return [label.id for label in classes if finds_class(name, label.name, label.sense)] if name else None

    found = [label.id for label in predicates if finds_predicate(predicate, label.name)]
    exchanged = [label.id for label in predicates if label.id not in found and finds_exchanged(predicate, label.name)]
    patterns = [Pattern(classes_of(subject), found if predicate else None, classes_of(object))]
    if exchanged:
        patterns.append(Pattern(classes_of(object), exchanged, classes_of(subject)))
    return patterns


def _explain_no_match(index: Index, patterns: list[Pattern]) -> str:
    scores = [score for score in map(index.best_score, patterns) if score is not None]
    if not scores:
        return "No relation in the folder has these names, at any score."
    return f"{sum(map(index.count_rows, patterns)):,} match, but the best scores {max(scores):.4f}. Lower --min-score."
