"""Pictures and clips that only name their action: one folder for each triplet, and no boxes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.console import log
from jaxvrd.core.errors import located, require
from jaxvrd.core.records import ImageAnnotation, Scope, label_key
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.renaming import vocabulary_of
from jaxvrd.formats.files import PathLike, file_digest, read_json, visible_files
from jaxvrd.formats.media import is_media, is_video

LABELS_FILE = "labels.json"
_NONE_FOLDER = "none"
_LAYOUT = 'one subfolder for each triplet, named as "person, ride, horse"'


class Example(NamedTuple):
    file: Path
    triplets: Sequence[tuple[str, ...]]
    subject_box: list[float] | None = None


def open_examples(data: PathLike | None) -> ImageDataset:
    """Opens a folder with a subfolder for each triplet, or with a labels.json. All of it is the training split."""
    require(data and Path(data).expanduser().is_dir(), f"Give --data a folder with {_LAYOUT}.")
    folder = Path(str(data)).expanduser().resolve()
    examples = _from_labels(folder) if (folder / LABELS_FILE).exists() else _from_folders(folder)
    has_triplets = any(example.triplets for example in examples)
    require(has_triplets, f"{folder}: has no picture or clip of a triplet. It needs {_LAYOUT}.")
    return examples_dataset(folder, examples)


def open_example_pictures(folder: Path) -> ImageDataset:
    """Opens examples to add to another dataset. They must not include clips."""
    dataset = open_examples(folder)
    require(not dataset.clips, f"{folder}: has clips. Teach those by themselves, with init=ready dataset=examples.")
    return dataset


def examples_dataset(folder: Path, examples: Sequence[Example]) -> ImageDataset:
    """Makes a training split of the examples. Their files must lie below the folder."""
    all_triplets = [triplet for example in examples for triplet in example.triplets]
    vocabulary = vocabulary_of(all_triplets)
    images = []
    for file, triplets, box in examples:
        name = file.relative_to(folder).as_posix()
        boxes = np.array([] if box is None else [box], float).reshape(-1, 4)
        classes = np.zeros(len(boxes), np.int32)
        no_rows = np.zeros((0, 3), np.int32)
        images.append(ImageAnnotation(name, boxes, classes, no_rows, actions=vocabulary.number(triplets)))
    subjects = set(vocabulary.number(all_triplets)[:, 0].tolist())
    only_subject = subjects.pop() if len(subjects) == 1 else NONE
    scope = Scope(range(len(vocabulary.predicates)), range(len(vocabulary.objects)), only_subject)
    files = {image.name: folder / image.name for image in images}
    clips = {name: file for name, file in files.items() if is_video(file)}
    return ImageDataset(
        folder,
        vocabulary,
        {"train": sorted(images, key=lambda image: image.name)},
        scopes=[scope],
        files={name: file for name, file in files.items() if name not in clips},
        clips=clips,
    )


def _from_folders(folder: Path) -> list[Example]:
    """Reads a subfolder for each triplet. A file that was copied into several has all their triplets."""
    files = visible_files(folder, [""])
    pictures = [file for file in files if file.parent != folder and is_media(file)]
    if len(pictures) < len(files):
        log.info(
            f"{len(files) - len(pictures):,} files are not pictures or clips in a triplet's folder, and are left out."
        )
    copies = defaultdict(list)
    for file in pictures:
        copies[file_digest(file)].append(file)
    examples = []
    for same in copies.values():
        triplets = {_folder_triplet(folder / file.relative_to(folder).parts[0]) for file in same}
        require(
            () not in triplets or len(triplets) == 1,
            f"{' and '.join(map(str, same))} are one file. It cannot show both a triplet and none; remove one.",
        )
        examples.append(Example(same[0], sorted(triplets - {()})))
    return examples


def _folder_triplet(folder: Path) -> tuple[str, ...]:
    names = tuple(map(label_key, folder.name.split(",")))
    if names == (_NONE_FOLDER,):
        return ()
    require(
        len(names) == 3 and all(names),
        f'{folder}: name this folder by its triplet, with two commas as in "person, ride, horse", or "none".',
    )
    return names


def _from_labels(folder: Path) -> list[Example]:
    """Reads labels.json. It maps each file in `media` to its `triplet`, or null, and an optional `subject_box`."""
    labels = read_json(folder / LABELS_FILE)
    examples = []
    with located(folder / LABELS_FILE):
        for name, label in labels.items():
            triplet = label["triplet"] or []
            box = label.get("subject_box")
            are_names = isinstance(triplet, list) and all(isinstance(part, str) for part in triplet)
            require(are_names and len(triplet) in (0, 3), f"{name}: a triplet is a list of three names.")
            if box is not None:
                box = np.array(box, float)
                require(box.shape == (4,) and np.isfinite(box).all(), f"{name}: a subject_box is x1, y1, x2, y2.")
                box = box.tolist()
            examples.append(Example(folder / "media" / name, [tuple(triplet)] if triplet else [], box))
    return examples
