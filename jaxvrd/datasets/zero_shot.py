"""The examples on which a scene model learns to judge names that it has no weights for."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from jaxvrd.datasets.example_folders import Example, examples_dataset, open_example_pictures
from jaxvrd.datasets.images import ImageDataset
from jaxvrd.datasets.photographs import open_photographs
from jaxvrd.formats.files import PACKAGE_DATA, read_json

WORN = "worn"
_EXAMPLES_PER_TRIPLET = 15  # few weights are fitted, and each example costs a pass of every network


def open_zero_shot(data: Path, name: str) -> ImageDataset:
    """Opens a sample of a folder of examples in `data` or, for `worn`, the shipped labels of what people wear."""
    if name == WORN:
        return _open_worn(data / "vcoco-photos")
    dataset = open_example_pictures(data / name)
    groups = defaultdict(list)
    for image in dataset.split("train"):
        groups[image.triplets.tobytes()].append(image)
    sample = []
    for images in groups.values():
        stride = max(len(images) // _EXAMPLES_PER_TRIPLET, 1)
        sample += images[::stride][:_EXAMPLES_PER_TRIPLET]
    return replace(dataset, splits={"train": sample})


def _open_worn(folder: Path) -> ImageDataset:
    """Opens the shipped labels. Each gives a person's box, by its row, and which of twelve garments they wear."""
    photographs = open_photographs(folder)
    assert photographs.files is not None
    examples = []
    for name, label in read_json(PACKAGE_DATA / "worn.json").items():
        triplets = [("person", "wear", garment) for garment in label["wears"]]
        box = photographs.all_boxes[name].boxes[label["box"]]
        examples.append(Example(photographs.files[name], triplets, box.tolist()))
    return examples_dataset(folder, examples)
