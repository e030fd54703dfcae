"""Annotated photographs that a model is not trained on, so that they can calibrate it."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jaxvrd.core.console import log
from jaxvrd.core.records import Detections, ImageRelations
from jaxvrd.datasets.images import ImageDataset, open_images
from jaxvrd.formats.coco import read_image_detections
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.matching import photograph_id


class Photograph(NamedTuple):
    image: ImageSource
    objects: Detections  # all of them, related or not
    truth: ImageRelations


class Photographs(NamedTuple):
    """A folder in VRD's layout, with its images. All its splits count."""

    dataset: ImageDataset
    names: list[str]  # of its images
    boxes: dict[str, Detections]  # from boxes.json; empty if only the objects of relations are annotated

    def load(self) -> list[Photograph]:
        dataset, vocabulary = self.dataset, self.dataset.vocabulary
        sources = dataset.sources(list(dataset.splits), "Add or repair them.")
        return [
            Photograph(source, self.boxes.get(image.name) or image.detections(vocabulary), image.relations(vocabulary))
            for split, images in dataset.splits.items()
            for image, source in zip(images, sources[split], strict=True)
        ]


def open_photographs(folder: Path) -> Photographs:
    dataset = open_images("vrd", folder)
    names = [image.name for images in dataset.splits.values() for image in images]
    boxes = folder / "boxes.json"
    return Photographs(dataset, names, read_image_detections(boxes) if boxes.exists() else {})


def without_photographs(dataset: ImageDataset, names: Collection[str]) -> ImageDataset:
    """The dataset less the training images that are these photographs."""
    if not names:
        return dataset
    keys, images = set(map(photograph_id, names)), dataset.split("train")
    kept = [image for image in images if photograph_id(image.name) not in keys]
    log.info(f"{len(images) - len(kept)} training images are among the photographs, and are left out.")
    return replace(dataset, splits={**dataset.splits, "train": kept})
