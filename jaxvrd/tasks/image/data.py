"""The dataset and pictures that a config names, for relation models and detectors alike."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jaxvrd import hosts
from jaxvrd.console import tracked
from jaxvrd.datasets.images import ImageDataset, open_images
from jaxvrd.formats.pictures import read_picture, report_media, unreadable
from jaxvrd.records import Detections
from jaxvrd.tasks.appearance import batches
from jaxvrd.tasks.configs import Config, ImageConfig
from jaxvrd.tasks.contract import Request, SplitAbsent
from jaxvrd.tasks.detectors import Detector


def open_dataset(config: Config, data: str | None, drawn: bool) -> ImageDataset:
    sizes = {"objects": config.objects, "predicates": config.predicates} if isinstance(config, ImageConfig) else {}
    dataset = open_images(config.dataset, data, config.generated, drawn, **sizes)
    return dataset.with_holdout(config.fold) if config.holdout else dataset


def reported_split(dataset: ImageDataset, config: Config, request: Request) -> str:
    split = request.chosen_split(config, "test")
    if not any(len(image.rows) for image in dataset.splits.get(split, ())):
        raise SplitAbsent(dataset.folder, split, dataset.splits)
    return split


def checked_pictures(dataset: ImageDataset, splits: Sequence[str], way_out: str) -> dict[str, list[Path]]:
    """The splits' picture files. Every missing or unreadable one is reported at once."""
    paths = dataset.pictures(splits, way_out)
    every = [path for own in paths.values() for path in own]
    report_media(
        dataset.folder,
        hosts.map_shares(lambda own: unreadable(tracked(own, "checking pictures", len(own))), every),
        way_out,
    )
    return paths


def detect_pictures(detector: Detector, paths: Sequence[Path]) -> list[Detections]:
    def detect(own: Sequence[Path]) -> list[Detections]:
        rounds = batches(tracked(own, "detecting", len(own)), 4 * detector.batch_size)
        return [
            replace(scene, features=None)
            for some in rounds
            for scene in detector.detect([read_picture(path) for path in some])
        ]

    return hosts.map_shares(detect, paths)
