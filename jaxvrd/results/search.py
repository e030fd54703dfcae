"""The search through a results folder. knowledge/words.py says which labels a name finds."""

import os
from contextlib import closing
from functools import cache, partial
from pathlib import Path

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.formats.files import PathLike
from jaxvrd.knowledge.words import finds_class, finds_predicate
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
        predicate: likewise in any of its forms and spellings: `holding` finds `hold`.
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
        pattern = _pattern(index.labels(), subject, predicate, object)
        rows = index.rows(pattern, min_score, cache(partial(path_of, root=folder.resolve())))
        if not rows:
            log.info(_why_none(index, pattern))
    return sorted(rows, key=lambda row: -row.score)


def _has_results(folder: Path) -> bool:
    """Asked first, so that no index is written into some other folder."""
    if not folder.is_dir():
        return False
    with os.scandir(folder) as entries:
        return any(entry.name.endswith(PREDICTIONS) for entry in entries)


def _pattern(labels: list[Label], subject: str, predicate: str, object: str) -> Pattern:
    classes = [label for label in labels if not label.is_predicate]
    predicates = [label for label in labels if label.is_predicate]

    def classes_of(name: str) -> list[int] | None:
        return [label.id for label in classes if finds_class(name, label.name, label.sense)] if name else None

    found = [label.id for label in predicates if finds_predicate(predicate, label.name)] if predicate else None
    return Pattern(classes_of(subject), found, classes_of(object))


def _why_none(index: Index, pattern: Pattern) -> str:
    best = index.best_score(pattern)
    if best is None:
        return "No relation in the folder has these names, at any score."
    return f"{index.count_rows(pattern):,} match, but the best scores {best:.4f}. Lower --min-score."
