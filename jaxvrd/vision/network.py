"""Runs a convolutional network on images of any size, as a region encoder or a detector."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import jax
import numpy as np

from jaxvrd.core.arrays import Array, Params, batched, capacity, pad_to, round_up, take
from jaxvrd.core.devices import map_rows
from jaxvrd.core.records import Detections
from jaxvrd.formats.files import digest
from jaxvrd.formats.images import resize
from jaxvrd.knowledge.names import names_for
from jaxvrd.vision.backbones import FeatureMap
from jaxvrd.vision.boxes import PaddedDetections, to_continuous, to_inclusive
from jaxvrd.vision.detector import ObjectFinder
from jaxvrd.vision.protocols import RegionEncoder
from jaxvrd.vision.regions import pool_regions

IMAGES_PER_ACCELERATOR = 4
# Canvases come in few sizes, so compilations stay few. An accelerator compiles slowly, and padding costs it little.
_CPU_CANVAS_STEP, _ACCELERATOR_CANVAS_STEP = 32, 256
_pool_regions = jax.jit(pool_regions)


def images_per_device(images: float = math.inf) -> int:
    """The batch size of one device, given the number of images. A single frame is not padded to a batch."""
    is_few = images <= jax.local_device_count()
    return 1 if is_few or jax.default_backend() == "cpu" else IMAGES_PER_ACCELERATOR


def batch_size() -> int:
    """The number of images that this host's devices take at once."""
    return jax.local_device_count() * images_per_device()


def _canvas_size(size: Sequence[int]) -> tuple[int, ...]:
    step = _CPU_CANVAS_STEP if jax.default_backend() == "cpu" else _ACCELERATOR_CANVAS_STEP
    return tuple(round_up(side, step) for side in size)


@dataclass(frozen=True)
class Scaling:
    """Fits an image within a shorter and a longer side."""

    shorter: int
    longer: int
    enlarge: bool = True

    def __call__(self, height: int, width: int) -> tuple[int, int]:
        scale = min(self.shorter / min(height, width), self.longer / max(height, width), np.inf if self.enlarge else 1)
        return max(int(height * scale + 1e-6), 32), max(int(width * scale + 1e-6), 32)

    def factors(self, image: np.ndarray) -> np.ndarray:
        """[4]: what an image's boxes are multiplied by."""
        return np.tile(np.divide(self(*image.shape[:2]), image.shape[:2])[::-1], 2)


@dataclass(frozen=True, eq=False)
class NetworkEncoder(RegionEncoder):
    """Pools boxes from a network's last feature map."""

    forward: Callable[[Params, Array, Array], tuple[Any, FeatureMap]] = field(repr=False)  # (params, images, sizes)
    params: Params = field(repr=False)  # on this host's devices
    stride: int
    scaling: Scaling

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.scaling, *jax.tree.leaves(jax.device_get(self.params)))

    def regions(self, images: Sequence[Any], boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Features [N, D] of the given boxes.

        Args:
            images: RGB arrays [H, W, 3].
            boxes: [N, 4] for each image.
        """

        def run(batch: tuple[Array, Array, Array]) -> Array:
            pixels, sizes, cell_boxes = batch
            _, features = self.forward(self.params, pixels, sizes)
            return _pool_regions(features.values, cell_boxes, features.sizes)

        results = []
        for pairs in batched(zip(map(np.asarray, images), map(np.asarray, boxes), strict=True), 4 * batch_size()):
            in_cells = [to_continuous(wanted) * self.scaling.factors(image) / self.stride for image, wanted in pairs]
            rows = capacity(max(map(len, in_cells)), 32)
            padded = [pad_to(np.asarray(wanted), [rows]) for wanted in in_cells]
            found = self._run_batched(run, [image for image, _ in pairs], padded)
            results += [features[: len(wanted)] for features, wanted in zip(found, in_cells, strict=True)]
        return results

    def on_canvas(self, image: np.ndarray) -> np.ndarray:
        """The image at the network's size, padded at the right and the bottom."""
        size = self.scaling(*image.shape[:2])
        return pad_to(resize(image, *size), _canvas_size(size))

    def _run_batched(
        self, run: Callable[[Any], Any], images: Sequence[np.ndarray], *extras: Sequence[np.ndarray]
    ) -> list[Any]:
        """Calls `run` on batches of images that share a canvas size, and returns each image's output."""
        sizes = np.array([self.scaling(*image.shape[:2]) for image in images], np.int32)
        groups = defaultdict(list)
        for index, size in enumerate(sizes.tolist()):
            groups[_canvas_size(size)].append(index)
        results: dict[int, Any] = {}
        for members in groups.values():
            pixels = np.stack([self.on_canvas(images[index]) for index in members])
            others = (np.array([extra[index] for index in members], np.float32) for extra in extras)
            output = map_rows(run, (pixels, sizes[members], *others), images_per_device(len(members)))
            results |= {index: take(output, row) for row, index in enumerate(members)}
        return [results[index] for index in range(len(images))]


@dataclass(frozen=True, eq=False)
class NetworkDetector(NetworkEncoder, ObjectFinder):
    """A `Detector` that is a `RegionEncoder` too."""

    PICTURE_OBJECTS: ClassVar[int] = 20
    VIDEO_OBJECTS: ClassVar[int] = 20
    FINDS_CLUTTER: ClassVar[bool] = True

    classes: tuple[str, ...] = field(repr=False)
    confidence: float = 0.7  # the least score of an object
    nms: float = 1.0  # the IoU above which a box suppresses another of its class
    resizable: bool = False  # whether it works at sizes that it was not trained at
    describes: bool = True  # whether its detections carry features

    def __call__(self, images: list[np.ndarray], /) -> list[Detections]:
        return list(map(self._distinct, self.detect(images, self.confidence)))

    def detect(self, images: Sequence[np.ndarray], least: float = 0.05) -> list[Detections]:
        """Each image's objects, best first, with their region features.

        Args:
            images: RGB arrays [H, W, 3].
            least: the least score.
        """
        outputs = self._run_batched(lambda batch: self._with_features(*self.forward(self.params, *batch)), images)
        return [self._detections(image, output, least) for image, output in zip(images, outputs, strict=True)]

    def _with_features(self, found: PaddedDetections, features: FeatureMap) -> tuple[PaddedDetections, Array | None]:
        if not self.describes:
            return found, None
        return found, _pool_regions(features.values, found.boxes / self.stride, features.sizes)

    def _detections(self, image: np.ndarray, output: Any, least: float) -> Detections:
        """Converts the network's output for one image into `Detections` in that image's pixels."""
        found, features = output
        rows = np.argsort(-found.scores, kind="stable")[: np.sum(found.scores >= max(least, 1e-6))]
        boxes = to_inclusive(found.boxes[rows] / self.scaling.factors(image))
        boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])
        labels = [self.classes[index] for index in found.classes[rows]]
        described = {"features": features[rows], "encoder": self.fingerprint} if self.describes else {}
        return Detections(boxes, labels, found.scores[rows], **described)

    def _distinct(self, objects: Detections) -> Detections:
        return objects.distinct(self.nms) if self.nms < 1 else objects

    @property
    def start_score(self) -> float:
        return self.confidence

    def configured(self, size: int | None, **thresholds: Any) -> Self:
        return replace(self.at_size(size), **thresholds)

    def cannot_find(self, classes: Sequence[str]) -> list[str]:
        found = set(names_for(self.classes, classes).values())
        return [name for row, name in enumerate(classes) if row not in found]

    def at_size(self, shorter: int | None) -> Self:
        """The detector that sees images at this shorter side, if it can."""
        if shorter is None or shorter == self.scaling.shorter or not self.resizable:
            return self
        return replace(self, scaling=Scaling(shorter, shorter * self.scaling.longer // self.scaling.shorter))
