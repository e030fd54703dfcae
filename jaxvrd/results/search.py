"""The search through a results folder. knowledge/words.py says which labels a name finds."""

import os
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.wordnet import name_key
from jaxvrd.knowledge.understanding import require_no_negation
from jaxvrd.knowledge.words import finds_class, finds_exchanged, finds_predicate
from jaxvrd.results.index import Index, Label, Pattern
from jaxvrd.results.slots import PREDICTIONS, path_of
from jaxvrd.results.table import MIN_SCORE, Row


def search(
    folder: PathLike, subject: str = "", predicate: str = "", object: str = "", min_score: float = MIN_SCORE
) -> list[Row]:
    """The matching relations of a results folder, best first. A row's `source` is its input's absolute path.

    Args:
        folder: what `jaxvrd detect -o` wrote.
        subject: a class. It matches its synonyms and its kinds too: `animal` finds horses. Empty matches all.
        predicate: likewise in any of its forms and spellings: `held` finds `hold`, and `sit` finds `sit on`.
        object: as the subject.
        min_score: the least score, which is compared with the four decimals that a row has.

    Example:
        >>> rows = search(results, predicate="riding", object="animal", min_score=0.1)
        >>> [(row.subject, row.predicate, row.object) for row in rows]
        [('person', 'ride', 'horse')]
    """
    require(min_score >= 0, f"min_score must be 0 or more, not {min_score}.")
    folder = Path(folder)
    require(_has_results(folder), f"{folder}: holds no results. Name a folder that jaxvrd detect wrote with -o.")
    with closing(Index(folder)) as index:
        patterns = _patterns(index.labels(), subject, predicate, object)
        locate = cache(partial(path_of, root=folder.resolve()))
        rows = [row for pattern in patterns for row in index.rows(pattern, min_score, locate)]
        if not rows:
            log.info(_why_none(index, patterns))
    return sorted(rows, key=lambda row: -row.score)


def _has_results(folder: Path) -> bool:
    """Asked first, so that no index is written into some other folder."""
    if not folder.is_dir():
        return False
    with os.scandir(folder) as entries:
        return any(entry.name.endswith(PREDICTIONS) for entry in entries)


def _patterns(labels: list[Label], subject: str, predicate: str, object: str) -> list[Pattern]:
    """One for the names as they stand, and one for the passive if the folder has that."""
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


def _why_none(index: Index, patterns: list[Pattern]) -> str:
    scores = [score for score in map(index.best_score, patterns) if score is not None]
    if not scores:
        return "No relation in the folder has these names, at any score."
    return f"{sum(map(index.count_rows, patterns)):,} match, but the best scores {max(scores):.4f}. Lower --min-score."
