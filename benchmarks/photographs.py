"""Annotated photographs, one record each."""

from typing import NamedTuple

from jaxvrd import Detections, ImageRelations
from jaxvrd.datasets.photographs import open_photographs
from jaxvrd.formats.images import ImageSource


class Photograph(NamedTuple):
    image: ImageSource
    objects: Detections  # all that are boxed
    truth: ImageRelations


def load_photographs(folder):
    """From a folder in VRD's layout, with a boxes.json."""
    dataset = open_photographs(folder)
    return [
        Photograph(
            ImageSource(dataset.files[image.name], image.name),
            dataset.all_boxes[image.name],
            image.relations(dataset.vocabulary),
        )
        for split in dataset.splits.values()
        for image in split
    ]
