"""Trains and evaluates a Faster R-CNN on the objects of an image dataset's relations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import optax

from jaxvrd.core import hosts
from jaxvrd.core.arrays import Params, batched
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, Ontology
from jaxvrd.datasets.canvases import CanvasTable
from jaxvrd.formats.coco import write_detections
from jaxvrd.formats.files import digest
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.saved_model import Metadata, TrainedModel
from jaxvrd.metrics import detection_ap
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.image_data import ImageDataTask
from jaxvrd.tasks.task import EvalOptions, Plan
from jaxvrd.training.stage import last_stage
from jaxvrd.vision.faster_rcnn.config import DetectorConfig
from jaxvrd.vision.faster_rcnn.model import FasterRcnn
from jaxvrd.vision.faster_rcnn.weights import DETECTOR, trained_detector
from jaxvrd.vision.network import batch_size
from jaxvrd.vision.vgg16 import vgg16_params

_ADVICE = "A detector trains on the photographs: add or repair them. docs/data.md says where to get VRD's."


class DetectorTask(ImageDataTask[DetectorConfig]):
    def plan(self) -> Plan:
        config, dataset = self.config, self.dataset
        sources = self.sources("train", True, _ADVICE)
        classes = len(dataset.vocabulary.objects)
        canvases = CanvasTable(sources, dataset.split("train"), config.model.size, config.mirror)
        model = FasterRcnn(config.model, classes)
        pretrained = {"backbone": vgg16_params(config.weights)} if config.model.backbone == "vgg16" else {}

        def init(key: jax.Array, earlier: Params) -> Params:
            return dict(model.init(key, *canvases.load(np.zeros((1, 2), int))[:2])["params"]) | pretrained

        def loss(params: Params, earlier: Params, batch: Any, key: jax.Array) -> Any:
            return model.apply({"params": params}, *batch, key, method=FasterRcnn.losses)

        def slow_backbone(updates: Any, _: Any) -> Any:
            """Pretrained layers move a tenth as fast as fresh ones."""
            return updates | {name: jax.tree.map(lambda update: update / 10, updates[name]) for name in pretrained}

        stage = last_stage(DETECTOR, config, canvases, init, loss)
        optimizer = optax.chain(optax.clip_by_global_norm(10), stage.optimizer, optax.stateless(slow_backbone))
        metadata = Metadata(dataset.vocabulary, Ontology([True] * classes, [()] * classes, 1))
        pictures = digest([source.fingerprint for source in sources])
        fingerprints = {"annotations": dataset.fingerprint(), "pictures": pictures}
        return Plan([replace(stage, optimizer=optimizer)], metadata, fingerprints)

    def evaluate(self, model: TrainedModel[DetectorConfig], options: EvalOptions) -> Evaluation:
        has_other_options = replace(options, split=None, save=None) != EvalOptions()
        require(not has_other_options, "This workdir is a detector. It takes --data, --split, --save and --json.")
        split = self.reported_split(options.split)
        detector = trained_detector(model)
        images = self.dataset.split(split)

        def detect(share: Sequence[ImageSource]) -> list[Detections]:
            batches = batched(map(np.asarray, tracked(share, "detecting", len(share))), 4 * batch_size())
            return [replace(scene, features=None) for batch in batches for scene in detector.detect(batch)]

        found = hosts.map_shares(detect, self.sources(split, True, _ADVICE))
        if path := options.save:
            results = {image.name: scene for image, scene in zip(images, found, strict=True)}
            hosts.by_leader(lambda: write_detections(path, results))
        truths = [image.detections(self.dataset.vocabulary) for image in images]
        protocol = {
            "dataset": self.config.dataset,
            "split": split,
            "images": len(images),
            "objects": sum(map(len, truths)),
        }
        return Evaluation({"objects/AP50": detection_ap(truths, found)}, protocol)
