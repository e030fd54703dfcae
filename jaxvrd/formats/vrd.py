"""VRD's annotation layout (Lu et al., 2016)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.errors import located, require
from jaxvrd.core.records import ImageAnnotation, Vocabulary
from jaxvrd.core.records.checks import as_boxes
from jaxvrd.formats.files import read_json, write_json
from jaxvrd.formats.imperfections import require_coordinates

_TO_XYXY, _FROM_XYXY = [2, 0, 3, 1], [1, 3, 0, 2]  # VRD writes ymin, ymax, xmin, xmax


def split_files(folder: Path) -> dict[str, Path]:
    return _json_files(folder, "annotations_")


def vocabulary_files(folder: Path) -> list[Path]:
    found = _json_files(folder, "")
    return [found.get(name, folder / f"{name}.json") for name in ("objects", "predicates")]


def _json_files(folder: Path, prefix: str) -> dict[str, Path]:
    """The files PREFIX + NAME.json by NAME. A plain one wins over its .json.gz."""
    files = sorted([*folder.glob(f"{prefix}*.json"), *folder.glob(f"{prefix}*.json.gz")], reverse=True)
    return {file.name.removeprefix(prefix).partition(".")[0]: file for file in files}


def read_vocabulary(folder: Path) -> Vocabulary:
    lists = []
    for path in vocabulary_files(folder):
        names = read_json(path)
        is_valid = isinstance(names, list) and names and all(isinstance(name, str) and name.strip() for name in names)
        require(is_valid, f'{path}: must be a list of names, such as ["person", "dog"].')
        lists.append(tuple(names))
    return Vocabulary(*lists)


def read_annotations(path: Path, vocabulary: Vocabulary) -> list[ImageAnnotation]:
    content = read_json(path)
    images = []
    with located(path):
        for name, rows in content.items():
            with located(f"image {name}"):
                images.append(_annotation(name, rows, vocabulary))
        require_coordinates(*(image.boxes for image in images))
    return images


def _annotation(name: str, records: list[Any], vocabulary: Vocabulary) -> ImageAnnotation:
    objects: dict[tuple, int] = {}
    rows = []
    for number, record in enumerate(records):
        with located(f"row {number}"):
            pair = []
            for item in (record["subject"], record["object"]):
                require(len(item["bbox"]) == 4, "a bbox must be [ymin, ymax, xmin, xmax].")
                key = (checked_index(item["category"], vocabulary.objects, "objects.json"), *item["bbox"])
                pair.append(objects.setdefault(key, len(objects)))
            predicate = checked_index(record["predicate"], vocabulary.predicates, "predicates.json")
            rows.append((pair[0], predicate, pair[1]))
    limits.BOXES.check(len(objects))
    boxes = as_boxes([[key[1 + side] for side in _TO_XYXY] for key in objects])
    classes = np.array([key[0] for key in objects], np.int32)
    return ImageAnnotation(name, boxes, classes, np.array(rows, np.int32).reshape(-1, 3))


def checked_index(value: Any, names: Sequence[str], file: str) -> int:
    index = int(value) if isinstance(value, str) and value.isdecimal() else value
    require(index in range(len(names)), f"{value!r} is no index into the {len(names)} names of {file}. Count from 0.")
    return int(index)


def write_dataset(folder: Path, vocabulary: Vocabulary, splits: Mapping[str, Sequence[ImageAnnotation]]) -> None:
    write_json(folder / "objects.json", vocabulary.objects)
    write_json(folder / "predicates.json", vocabulary.predicates)
    for split, images in splits.items():
        write_json(folder / f"annotations_{split}.json", {image.name: _records(image) for image in images})


def _records(image: ImageAnnotation) -> list[dict[str, Any]]:
    items = [{"category": c, "bbox": box[_FROM_XYXY]} for c, box in zip(image.classes, image.boxes, strict=True)]
    return [{"subject": items[s], "predicate": p, "object": items[o]} for s, p, o in image.rows.tolist()]
