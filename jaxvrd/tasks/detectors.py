"""Pictures in; detections and region features out. VGG-16, DETR and a trained Faster R-CNN share this interface."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxvrd.devices import capacity, map_rows, on_local_devices, pad_to, round_up, take
from jaxvrd.errors import located, require
from jaxvrd.formats.files import digest, read_json
from jaxvrd.formats.pictures import resize
from jaxvrd.formats.weights import published_file, read_published
from jaxvrd.geometry import Array
from jaxvrd.records import Detections
from jaxvrd.tasks.configs import DetectorConfig
from jaxvrd.tasks.contract import Trained
from jaxvrd.tasks.store import load_trained
from jaxvrd.vision import detr
from jaxvrd.vision.backbones import VGG16, Backbone, FeatureMap, vgg16_params
from jaxvrd.vision.boxes import to_continuous, to_inclusive
from jaxvrd.vision.detr_weights import detr_params
from jaxvrd.vision.faster_rcnn import FasterRcnn, Found
from jaxvrd.vision.regions import pool_regions

VGG16_REPOSITORY, DETR_REPOSITORY = "timm/vgg16.tv_in1k", "facebook/detr-resnet-50"
_CANVAS_STEP = 64  # canvases come in few sizes, so compilations stay few
_pool_regions = jax.jit(pool_regions)


@dataclass(frozen=True)
class Scaling:
    shorter: int
    longer: int
    enlarge: bool = True

    def __call__(self, height: int, width: int) -> tuple[int, int]:
        scale = min(self.shorter / min(height, width), self.longer / max(height, width), np.inf if self.enlarge else 1)
        return max(int(height * scale + 1e-6), 32), max(int(width * scale + 1e-6), 32)


@dataclass(frozen=True, eq=False)
class Detector:
    """`classes` is empty for a backbone, which only describes regions."""

    forward: Callable[[Any, Array, Array], tuple[Found | None, FeatureMap]]  # (params, pictures, sizes), jitted
    params: Any = field(repr=False)
    stride: int
    scaling: Scaling
    classes: tuple[str, ...] = ()

    @cached_property
    def key(self) -> str:
        """Stands for all that the features depend on besides the picture and the boxes."""
        return digest(self.scaling, *jax.tree.leaves(jax.device_get(self.params)))

    def at_size(self, shorter: int) -> "Detector":
        return replace(self, scaling=Scaling(shorter, shorter * self.scaling.longer // self.scaling.shorter))

    @property
    def batch_size(self) -> int:
        return jax.local_device_count() * _per_device()

    def detect(self, pictures: Sequence[np.ndarray], least: float = 0.05) -> list[Detections]:
        """Each RGB picture's objects that score at least `least`, best first, with their region features."""

        def run(batch: tuple[Array, Array]) -> tuple[Found, Array]:
            found, features = self.forward(self.params, *batch)
            assert found is not None
            return found, _pool_regions(features.values, found.boxes / self.stride, features.sizes)

        results = []
        for picture, (found, features) in zip(pictures, self._map(run, pictures), strict=True):
            boxes = to_inclusive(found.boxes / self._factors(picture))
            boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])
            labels = tuple(self.classes[index] for index in found.classes)
            results.append(
                Detections(boxes, labels, found.scores.astype(np.float64), features).best(len(labels), max(least, 1e-6))
            )
        return results

    def regions(self, pictures: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Features [N, D] of the given boxes in each picture."""

        def run(batch: tuple[Array, Array, Array]) -> Array:
            _, features = self.forward(self.params, *batch[:2])
            return _pool_regions(features.values, batch[2], features.sizes)

        rows = capacity(max(map(len, boxes), default=0), 32)
        cells = [
            pad_to(to_continuous(own) * self._factors(picture) / self.stride, [rows]).astype(np.float32)
            for picture, own in zip(pictures, boxes, strict=True)
        ]
        return [features[: len(own)] for features, own in zip(self._map(run, pictures, cells), boxes, strict=True)]

    def _factors(self, picture: np.ndarray) -> np.ndarray:
        return np.tile(np.divide(self.scaling(*picture.shape[:2]), picture.shape[:2])[::-1], 2)

    def _map(
        self, run: Callable[[Any], Any], pictures: Sequence[np.ndarray], *extras: Sequence[np.ndarray]
    ) -> list[Any]:
        """Runs pictures that fit one canvas together."""
        sizes = np.array([self.scaling(*picture.shape[:2]) for picture in pictures], np.int32)
        groups, results = defaultdict(list), [None] * len(pictures)
        for index, size in enumerate(sizes.tolist()):
            groups[tuple(round_up(side, _CANVAS_STEP) for side in size)].append(index)
        for canvas, members in groups.items():
            pixels = np.stack([pad_to(resize(pictures[index], *sizes[index].tolist()), canvas) for index in members])
            rows = (pixels, sizes[members], *(np.stack([extra[index] for index in members]) for extra in extras))
            output = map_rows(run, rows, _per_device())
            for row, index in enumerate(members):
                results[index] = take(output, row)
        return results


def _per_device() -> int:
    return 1 if jax.default_backend() == "cpu" else 4


def load_vgg16_params(folder: str = "") -> dict[str, Any]:
    path = published_file(VGG16_REPOSITORY, "model.safetensors", folder)
    with located(path):
        return vgg16_params(read_published(path, "features."))


def load_vgg16(folder: str = "") -> Detector:
    model = Backbone(VGG16)
    forward = jax.jit(lambda params, *batch: (None, model.apply({"params": params}, *batch)))
    return Detector(
        forward, on_local_devices(load_vgg16_params(folder)), model.stride, Scaling(600, 1000, enlarge=False)
    )


def load_detr(folder: str = "", size: int = 800) -> Detector:
    """`size` is the shorter side that pictures are scaled to. DETR was trained at 480 to 800."""
    path = published_file(DETR_REPOSITORY, "model.safetensors", folder)
    with located(path):
        params = detr_params(read_published(path))
        names = read_json(published_file(DETR_REPOSITORY, "config.json", folder))["id2label"]
        model = detr.Detr(detr.DetrConfig(classes=len(params["classifier"]["bias"]) - 1), isolated=True)

    @jax.jit
    def forward(params: Any, pictures: Array, sizes: Array) -> tuple[Found, FeatureMap]:
        output: Any = model.apply({"params": params}, pictures, sizes)
        return detr.found_by(output, sizes), output.features

    classes = tuple(names.get(str(index), "N/A") for index in range(model.config.classes))
    return Detector(forward, on_local_devices(params), detr.STRIDE, Scaling(size, size * 1333 // 800), classes)


def trained_detector(trained: Trained) -> Detector:
    config, classes = trained.config.model, trained.card.vocabulary.objects
    model = FasterRcnn(config, len(classes))
    forward = jax.jit(lambda params, *batch: model.apply({"params": params}, *batch))
    stride = model.bind({}).backbone.stride
    return Detector(
        forward, on_local_devices(trained.params["detector"]), stride, Scaling(config.size, config.size), classes
    )


def load_detector(name: str = "detr", weights: str = "", size: int = 800) -> Detector:
    """`detr`, or the workdir of a trained Faster R-CNN. `weights` is a folder to read DETR from."""
    if name == "detr":
        return load_detr(weights, size)
    trained = load_trained(name)
    require(
        isinstance(trained.config, DetectorConfig), f"{name}: not a detector. Train one with configs/vrd_detector.py."
    )
    return trained_detector(trained)
