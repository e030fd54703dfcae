"""DETR as a detector of pictures and, with FGFA, of frames among their neighbours."""

from collections.abc import Iterable, Iterator
from itertools import chain, tee
from typing import Any, ClassVar

import jax
import numpy as np

from jaxvrd.core.arrays import Array, Params, take
from jaxvrd.core.records import Detections
from jaxvrd.vision.backbones import FeatureMap
from jaxvrd.vision.boxes import PaddedDetections
from jaxvrd.vision.detr.model import STRIDE, Detr, DetrConfig, ResNet, to_detections
from jaxvrd.vision.motion.fgfa import aggregated_features
from jaxvrd.vision.network import NetworkDetector


def forward(
    params: Params, images: Array, sizes: Array, features: FeatureMap | None = None
) -> tuple[PaddedDetections, FeatureMap]:
    """The detections and the encoder's output. The arguments are those of `Detr`."""
    output: Any = Detr(DetrConfig.of(params), isolated=True).apply({"params": params}, images, sizes, features)
    return to_detections(output, sizes), output.features


def backbone(params: Params, images: Array, sizes: Array) -> Array:
    """The ResNet's features [B, H / 32, W / 32, C]."""
    features: Any = ResNet(DetrConfig.of(params), isolated=True).apply({"params": params["backbone"]}, images, sizes)
    return features.values


class DetrDetector(NetworkDetector):
    AGGREGATES: ClassVar[bool] = True

    def with_neighbours(self, images: Iterable[np.ndarray], reach: int) -> Iterator[Detections]:
        """The objects in the frames of one shot. FGFA blends the backbone's features in front of the transformer."""
        images = iter(images)
        first = next(images, None)
        if first is None:
            return
        sizes = np.array([self.scaling(*first.shape[:2])], np.int32)
        cells = -(-sizes // STRIDE)
        canvases, ahead = tee(map(self.on_canvas, chain([first], images)))
        frames = ((canvas, backbone(self.params, canvas[None], sizes)[0]) for canvas in ahead)
        for features, canvas in zip(aggregated_features(frames, reach), canvases, strict=True):
            output: Any = forward(self.params, canvas[None], sizes, FeatureMap(features[None], cells))
            output = take(jax.device_get(self._with_features(*output)), 0)
            yield self._distinct(self._detections(first, output, self.confidence))
