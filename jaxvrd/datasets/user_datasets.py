"""Image datasets that users make themselves: Label Studio's export, and COCO boxes with relations."""

import os
from pathlib import Path

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import Labeller, Vocabulary
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.formats.coco import read_relations
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.label_studio import DOCUMENT_ROOT, read_export

_SPLIT_FILE = "_annotations.coco.json"


def open_label_studio(data: PathLike | None) -> ImageDataset:
    """Opens the exported file, or a folder that holds one JSON file. All of it is the training split."""
    path = _existing_path(data, "the JSON file that Label Studio exported")
    files = [file for file in path.glob("*.json") if file.name[0] != "."] if path.is_dir() else [path]
    require(len(files) == 1, f"{path}: holds {len(files)} JSON files. Give --data the one that Label Studio exported.")
    export = read_export(files[0])
    for what, count in export.left_out.items():
        log.info(f"{count:,} {what} are left out.")
    images = sorted(export.images, key=lambda image: image.name)
    folder = files[0].parent
    copies = {name: folder / DOCUMENT_ROOT / address for name, address in export.local_files.items()}
    copies = {name: file for name, file in copies.items() if os.path.isfile(file)}  # noqa: PTH113
    return ImageDataset(folder, export.vocabulary, {"train": images}, exhaustive=False, copies=copies)


def open_coco(data: PathLike | None) -> ImageDataset:
    """Opens one file as the training split, or a folder with SPLIT.json or SPLIT/_annotations.coco.json."""
    path = _existing_path(data, "a COCO file")
    objects, predicates = Labeller(), Labeller()
    files = _split_files(path) if path.is_dir() else {"train": path}
    require(
        files,
        f"{path}: holds no train.json or test.json, and no {_SPLIT_FILE} in train/ or test/. "
        "Give --data the folder that does, or the file itself.",
    )
    splits = {
        split: sorted(read_relations(file, objects, predicates), key=lambda image: image.name)
        for split, file in files.items()
    }
    vocabulary = Vocabulary(tuple(objects.names), tuple(predicates.names))
    return ImageDataset(path if path.is_dir() else path.parent, vocabulary, splits)


def _split_files(folder: Path) -> dict[str, Path]:
    nested = {split: folder / split / _SPLIT_FILE for split in ("train", "val", "test")}
    flat = {split: folder / f"{split}.json" for split in ("train", "test")}
    return {split: file for files in (nested, flat) for split, file in files.items() if file.exists()}


def _existing_path(data: PathLike | None, what: str) -> Path:
    require(data, f"Give --data {what}.")
    path = Path(str(data)).expanduser().resolve()
    require(path.exists(), f"{path}: no such file. Give --data {what}.")
    return path
