"""Trains and evaluates an image relation model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxvrd import hosts
from jaxvrd.console import log
from jaxvrd.errors import require
from jaxvrd.formats.coco import read_image_detections
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.records import Detections, Vocabulary
from jaxvrd.tasks.appearance import WAY_OUT, Appearance, on_disk
from jaxvrd.tasks.configs import ImageConfig
from jaxvrd.tasks.contract import Evaluation, Plan, Request, Trained
from jaxvrd.tasks.detectors import load_detector
from jaxvrd.tasks.image.data import checked_pictures, detect_pictures, open_dataset, reported_split
from jaxvrd.tasks.image.outcomes import Outcome, score_images
from jaxvrd.tasks.image.predictor import ImagePredictor
from jaxvrd.tasks.image.scoring import Benchmark, joined
from jaxvrd.tasks.image.stages import plan_stages
from jaxvrd.tasks.matching import check_ids, check_labels

_NOTHING = Detections.from_arrays([], [])


def plan(config: ImageConfig, data: str | None) -> Plan:
    if config.dataset.startswith("generated"):
        log.info(
            "The data are generated: scenes whose relations follow from simple rules. "
            "The figures say nothing about photographs."
        )
    dataset = open_dataset(config, data, drawn=config.appearance != "none")
    if config.appearance == "none":
        return plan_stages(config, dataset)
    appearance, images = Appearance(config.appearance, config.weights), dataset.split("train")
    splits = [split for split in ("train", Request().chosen_split(config, "test")) if split in dataset.splits]
    paths = [] if appearance.file else checked_pictures(dataset, splits, WAY_OUT)["train"]
    features = on_disk(appearance.of_images([image.name for image in images], paths, [image.boxes for image in images]))
    planned = plan_stages(config, dataset, features)
    card = replace(planned.card, appearance_width=features.shape[1])
    return Plan(planned.stages, card, planned.fingerprints | {"appearance": appearance.fingerprint(paths)})


def evaluate(trained: Trained, request: Request) -> Evaluation:
    config = trained.config
    require(not request.save_segments, "--save-segments is for video models. Use --save.")
    dataset = open_dataset(config, request.data, drawn=config.appearance != "none" or bool(request.detector))
    benchmark = Benchmark(dataset, reported_split(dataset, config, request))
    predictor, images = ImagePredictor(trained), benchmark.images
    scenes, protocol = _scenes(predictor, benchmark, request)

    def score(indices: Sequence[int]) -> list[Outcome]:
        own = [[part[index] for index in indices] for part in scenes]
        return list(score_images(predictor, dataset, [images[index] for index in indices], *own))

    outcomes = hosts.map_shares(score, range(len(images)))
    ranks, baseline = joined(own.ranks for own in outcomes), joined(own.baseline for own in outcomes)
    metrics = benchmark.metrics(ranks)
    if predictor.network.names_objects:
        metrics["object/accuracy"] = 100 * float(np.concatenate([own.named for own in outcomes]).mean())
    if request.save:
        results = {image.name: own.relations for image, own in zip(images, outcomes, strict=True)}
        hosts.by_leader(lambda: write_predictions(str(request.save), results))
    about = {"dataset": config.dataset, **benchmark.protocol(), "features": config.appearance, **protocol}
    baselines = {"frequency baseline": benchmark.metrics(baseline)} if baseline else {}
    return Evaluation(metrics, about, baselines, benchmark.by_predicate(ranks["predicate/k=1"]))


def _scenes(
    predictor: ImagePredictor, benchmark: Benchmark, request: Request
) -> tuple[list[list[Detections]], dict[str, Any]]:
    """Each image's annotated objects and, if asked for, its detected ones, with the features that the model needs."""
    config, dataset, names = predictor.trained.config, benchmark.dataset, [image.name for image in benchmark.images]
    appearance = None if config.appearance == "none" else Appearance(config.appearance, config.weights)
    paths: list[Path] = []
    if request.detector or (appearance and not appearance.file):
        paths = checked_pictures(dataset, [benchmark.split], "Add or repair them.")[benchmark.split]
    scenes = [[image.detections(dataset.vocabulary) for image in benchmark.images]]
    protocol: dict[str, Any] = {"boxes": request.detections or request.detector or "annotated"}
    if request.detections:
        found, counts = check_ids(request.detections, read_image_detections(request.detections), names, "images")
        scenes.append([_renamed(predictor, scene or _NOTHING, dataset.vocabulary) for scene in found])
        labels = tuple(sorted({label for scene in scenes[1] for label in scene.labels}))
        protocol |= counts | check_labels(request.detections, Vocabulary(labels, ()), dataset.vocabulary)
    elif request.detector:
        detected = detect_pictures(load_detector(request.detector, config.weights), paths)
        scenes.append([_renamed(predictor, scene, dataset.vocabulary) for scene in detected])
    for part in scenes if appearance else ():
        features = appearance.of_images(names, paths, [scene.boxes for scene in part])  # type: ignore[union-attr]
        part[:] = [replace(scene, features=own) for scene, own in zip(part, features, strict=True)]
    return scenes, protocol


def _renamed(predictor: ImagePredictor, scene: Detections, truth: Vocabulary) -> Detections:
    """A detector's `bicycle` is scored as the dataset's `bike`."""
    return replace(
        scene,
        labels=tuple(label if label in truth.objects else predictor.names.synonym(label) for label in scene.labels),
    )
