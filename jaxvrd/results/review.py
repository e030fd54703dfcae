"""Sends a results folder's pictures to Label Studio, with the predictions filled in."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from jaxvrd.core.errors import require
from jaxvrd.core.records import Vocabulary
from jaxvrd.formats.files import to_json
from jaxvrd.formats.images import read_image, write_image
from jaxvrd.formats.label_studio import DOCUMENT_ROOT, make_config, make_task
from jaxvrd.formats.results import Summary, read_summary
from jaxvrd.results.folder import ResultsFolder
from jaxvrd.results.slots import Slot, as_text
from jaxvrd.results.table import MIN_SCORE

_MIN_OBJECT_SCORE = 0.5  # for an object that is in no relation
_MAX_RELATIONS = 30  # for one picture
_STORAGE = "pictures"  # Label Studio takes as its local storage only a folder inside its root
_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png")


class Review(NamedTuple):
    tasks: Path
    config: Path
    storage: Path  # the folder of pictures; Label Studio's document root is the folder above it


def check_destination(folder: ResultsFolder, path: Path) -> None:
    """Refuses to replace a file that jaxvrd did not write. It may be an export with someone's corrections."""
    require(path.suffix.lower() == ".json", f"{path}: Label Studio imports tasks from a .json file. Name one.")
    free = folder.written.may_replace(path)
    require(free, f"{path} exists, and is not as jaxvrd detect left it. Name another file.")


def write_review(folder: ResultsFolder, pictures: Mapping[Path, Slot], path: Path, vocabulary: Vocabulary) -> Review:
    """Writes tasks for some pictures' results, and beside them a config with all classes and predicates."""
    root = path.absolute().parent / DOCUMENT_ROOT
    summaries = [read_summary(slot.predictions) for slot in pictures.values()]
    tasks = [
        _task(summary, _upright_copy(picture, summary.origin.content, root))
        for picture, summary in zip(pictures, summaries, strict=True)
    ]
    found = Vocabulary(
        tuple(sorted({item.label for summary in summaries for item in summary.objects})),
        tuple(sorted({relation.predicate for summary in summaries for relation in summary.relations})),
    )
    config = make_config(Vocabulary.joined([found, vocabulary])).encode()
    tasks_file = folder.written.replace(path, to_json(tasks))
    config_file = folder.written.replace(path.with_suffix(".xml"), config)
    return Review(tasks_file, config_file, root.resolve() / _STORAGE)


def _upright_copy(picture: Path, content: str, root: Path) -> str:
    """Writes the pixels that the boxes refer to, in a form that every browser shows. Returns its path from the root.

    The path holds the content's fingerprint, so the tasks of earlier runs keep their pictures.
    """
    suffix = picture.suffix.lower()
    name = as_text(picture.stem) + (suffix if suffix in _KEPT_SUFFIXES else ".jpg")
    address = f"{_STORAGE}/{content[:12]}/{name}"
    if not (root / address).is_file():
        write_image(root / address, read_image(picture), quality=95)
    return address


def _task(summary: Summary, address: str) -> dict:
    relations = [relation for relation in summary.relations if relation.score >= MIN_SCORE][:_MAX_RELATIONS]
    related = {end.id for relation in relations for end in (relation.subject, relation.object)}
    objects = [item for item in summary.objects if item.id in related or item.score >= _MIN_OBJECT_SCORE]
    return make_task(address, summary.origin.size, objects, relations)
