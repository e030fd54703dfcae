"""Trains and evaluates a Faster R-CNN."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from jaxvrd import hosts
from jaxvrd.devices import capacity, pad_to, stack
from jaxvrd.errors import require
from jaxvrd.formats.coco import write_detections
from jaxvrd.formats.files import digest, file_digest
from jaxvrd.formats.pictures import read_picture, resize
from jaxvrd.geometry import Array
from jaxvrd.knowledge.classes import Ontology
from jaxvrd.metrics import detection_ap
from jaxvrd.records import ImageAnnotation
from jaxvrd.tasks.configs import DetectorConfig
from jaxvrd.tasks.contract import Card, Evaluation, Plan, Request, Trained
from jaxvrd.tasks.detectors import Scaling, load_vgg16_params, trained_detector
from jaxvrd.tasks.image.data import checked_pictures, detect_pictures, open_dataset, reported_split
from jaxvrd.training.stage import Params, Stage, adam
from jaxvrd.vision.boxes import to_continuous
from jaxvrd.vision.faster_rcnn import FasterRcnn, Targets

_WAY_OUT = "A detector trains on the photographs: add or repair them. docs/data.md says where to get VRD's."
_CACHED_BYTES = 2**28


def plan(config: DetectorConfig, data: str | None) -> Plan:
    dataset = open_dataset(config, data, drawn=True)
    splits = ["train", *({Request().chosen_split(config, "test")} & dataset.splits.keys())]
    paths = checked_pictures(dataset, splits, _WAY_OUT)["train"]
    examples = [(path, image) for path, image in zip(paths, dataset.split("train"), strict=True) if len(image.boxes)]
    require(examples, "The training split has no boxes. Annotate some, or check --data.")
    classes = len(dataset.vocabulary.objects)
    card = Card(dataset.vocabulary, Ontology([True] * classes, [()] * classes, 1))
    fingerprints = {"annotations": dataset.fingerprint(), "pictures": digest([file_digest(path) for path in paths])}
    return Plan([detector_stage(config, classes, examples)], card, fingerprints)


def detector_stage(config: DetectorConfig, classes: int, examples: Sequence[tuple[Path, ImageAnnotation]]) -> Stage:
    model, side = FasterRcnn(config.model, classes), config.model.size
    rows = capacity(max(len(image.boxes) for _, image in examples), 4)
    pretrained = {"backbone": load_vgg16_params(config.weights)} if config.model.backbone == "vgg16" else {}

    @lru_cache(maxsize=_CACHED_BYTES // (3 * side**2))
    def scaled(index: int) -> tuple[np.ndarray, np.ndarray]:
        picture = read_picture(examples[index][0])
        height, width = Scaling(side, side)(*picture.shape[:2])
        factors = np.tile([width / picture.shape[1], height / picture.shape[0]], 2)
        return resize(picture, height, width), (to_continuous(examples[index][1].boxes) * factors).astype(np.float32)

    def example(index: int, flipped: int) -> tuple[np.ndarray, np.ndarray, Targets]:
        picture, boxes = scaled(index)
        if flipped:
            picture, boxes = picture[:, ::-1], boxes[:, [2, 1, 0, 3]]
            boxes[:, ::2] = picture.shape[1] - boxes[:, ::2]
        targets = Targets(
            *(pad_to(field, [rows]) for field in (boxes, examples[index][1].classes, np.ones(len(boxes), bool)))
        )
        return pad_to(picture, (side, side)), np.array(picture.shape[:2], np.int32), targets

    def init(key: Array, earlier: Params) -> Params:
        return dict(model.init(key, *stack([example(0, 0)])[:2])["params"]) | pretrained

    def loss(params: Params, earlier: Params, batch: Any, key: Array) -> Any:
        return model.apply({"params": params}, *batch, key, method=FasterRcnn.losses)

    def learning_scale(updates: Any, _: Any) -> Any:
        """Pretrained layers move a tenth as fast as fresh ones."""
        return updates | {name: jax.tree.map(lambda update: update / 10, updates[name]) for name in pretrained}

    return Stage(
        "detector",
        config.steps,
        config.batch_size,
        sample=lambda rng, count: rng.integers([len(examples), 1 + config.mirror], size=(count, 2)),
        load=lambda chosen: stack([example(*row) for row in chosen.tolist()]),
        init=init,
        loss=loss,
        optimizer=optax.chain(
            optax.clip_by_global_norm(10),
            adam(config.learning_rate, config.weight_decay),
            optax.stateless(learning_scale),
        ),
        averaging=config.averaging,
    )


def evaluate(trained: Trained, request: Request) -> Evaluation:
    others = request.detections or request.detector or request.save_segments
    require(not others, "This workdir is a detector. It takes --data, --split, --save and --json.")
    dataset = open_dataset(trained.config, request.data, drawn=True)
    split = reported_split(dataset, trained.config, request)
    images = dataset.split(split)
    found = detect_pictures(trained_detector(trained), checked_pictures(dataset, [split], _WAY_OUT)[split])
    if request.save:
        results = {image.name: scene for image, scene in zip(images, found, strict=True)}
        hosts.by_leader(lambda: write_detections(str(request.save), results))
    truths = [image.detections(dataset.vocabulary) for image in images]
    protocol = {
        "dataset": trained.config.dataset,
        "split": split,
        "images": len(images),
        "objects": sum(map(len, truths)),
    }
    return Evaluation({"objects/AP50": detection_ap(truths, found)}, protocol)
