"""Adds folders of photographs to a dataset that has annotations alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import Scope
from jaxvrd.datasets.example_folders import open_example_pictures
from jaxvrd.datasets.images import ImageDataset, open_images
from jaxvrd.datasets.renaming import in_terms_of
from jaxvrd.formats.coco import read_image_detections
from jaxvrd.formats.images import find_images
from jaxvrd.formats.matching import photograph_id


def with_photographs(dataset: ImageDataset, parts: Sequence[ImageDataset]) -> ImageDataset:
    """Adds the parts' training images. One with boxes replaces the dataset's annotations of the same photograph."""
    everything = Scope(range(len(dataset.vocabulary.predicates)), range(len(dataset.vocabulary.objects)), NONE)
    scopes = list(dataset.scopes or [everything])
    vocabulary = dataset.vocabulary
    files = {name: file for split in dataset.splits for name, file in dataset.picture_files(split).items()}
    all_boxes = dict(dataset.all_boxes)
    added = []
    for given in parts:
        part = in_terms_of(given, vocabulary)
        vocabulary = part.vocabulary
        (scope,) = part.scopes
        alike = [row for row, other in enumerate(scopes) if set(other.predicates) == set(scope.predicates)]
        source = alike[0] if alike else len(scopes)
        if not alike:
            scopes.append(scope)
        added += [replace(image, source=source) for image in part.split("train")]
        files |= part.files or {}
        all_boxes |= part.all_boxes
    replaced = {photograph_id(image.name) for image in added if image.actions is None}
    kept = [image for image in dataset.split("train") if photograph_id(image.name) not in replaced]
    splits = {**dataset.splits, "train": sorted(kept + added, key=lambda image: image.name)}
    return replace(dataset, vocabulary=vocabulary, splits=splits, scopes=scopes, files=files, all_boxes=all_boxes)


def open_photographs(folder: Path) -> ImageDataset:
    """Opens a folder of examples, or one in VRD's layout with pictures and an optional boxes.json of all objects."""
    if not (folder / "objects.json").exists():
        return open_example_pictures(folder)
    dataset = open_images("vrd", folder)
    wanted = [(split, image.name) for split, images in dataset.splits.items() for image in images]
    paths = find_images(folder, wanted, "Add or repair them.")
    boxes = read_image_detections(folder / "boxes.json") if (folder / "boxes.json").exists() else {}
    return replace(dataset, files={name: path for (_, name), path in zip(wanted, paths, strict=True)}, all_boxes=boxes)
