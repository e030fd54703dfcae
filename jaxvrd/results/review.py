"""Sends a results folder's pictures to Label Studio, with the predictions filled in."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxvrd.core.errors import require
from jaxvrd.core.records import Vocabulary
from jaxvrd.formats.files import to_json
from jaxvrd.formats.label_studio import make_config, make_task
from jaxvrd.formats.results import Summary, read_summary
from jaxvrd.results.folder import ResultsFolder
from jaxvrd.results.table import MIN_SCORE

_SURE_OBJECT = 0.5
_OFFERED = 30  # relations for a picture


class Review(NamedTuple):
    tasks: Path
    config: Path
    root: Path  # the folder that Label Studio must serve


def check_destination(folder: ResultsFolder, path: Path) -> None:
    """An export with someone's corrections may well have the name that is asked for."""
    require(path.suffix.lower() == ".json", f"{path}: Label Studio imports tasks from a .json file. Name one.")
    require(folder.may_replace(path), f"{path} exists, and is not as jaxvrd detect left it. Name another file.")


def write_review(folder: ResultsFolder, results: Sequence[Path], path: Path, vocabulary: Vocabulary) -> Review:
    """Writes tasks for some pictures' result files, and beside them a config with the model's names and theirs."""
    summaries = [read_summary(own) for own in results]
    root = Path(os.path.commonpath([Path(own.origin.source).parent for own in summaries]))
    # Label Studio takes as its local storage only a folder inside its root.
    tasks = [_task(own, root.parent) for own in summaries]
    found = Vocabulary(
        tuple(sorted({own.label for summary in summaries for own in summary.objects})),
        tuple(sorted({own.predicate for summary in summaries for own in summary.relations})),
    )
    config = make_config(Vocabulary.joined([found, vocabulary])).encode()
    return Review(folder.replace_own(path, to_json(tasks)), folder.replace_own(path.with_suffix(".xml"), config), root)


def _task(summary: Summary, root: Path) -> dict:
    relations = [own for own in summary.relations if own.score >= MIN_SCORE][:_OFFERED]
    related = {end.id for own in relations for end in (own.subject, own.object)}
    objects = [own for own in summary.objects if own.id in related or own.score >= _SURE_OBJECT]
    return make_task(Path(summary.origin.source).relative_to(root).as_posix(), summary.origin.size, objects, relations)
