"""The weights of `facebook/detr-resnet-50`, converted to `Detr`'s parameters."""

import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax.traverse_util import unflatten_dict

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.errors import located
from jaxvrd.formats.files import read_json
from jaxvrd.formats.weights import published_file, read_published
from jaxvrd.vision.backbones import FeatureMap
from jaxvrd.vision.boxes import PaddedDetections
from jaxvrd.vision.detr.model import STRIDE, Detr, DetrConfig, to_detections
from jaxvrd.vision.network import NetworkDetector, Scaling

REPOSITORY = "facebook/detr-resnet-50"
_DUPLICATE_IOU = 0.65  # DETR has no suppression of its own, and now and then finds an object twice
_BACKBONE = "model.backbone.conv_encoder.model."
_RENAMED = (
    (r"^model\.(en|de)coder\.layers\.", r"\1coder_"),
    (r"^model\.decoder\.layernorm", "decoder_layer_norm"),
    (r"^bbox_predictor\.layers\.", "box_"),
    (r"^class_labels_classifier", "classifier"),
    (r"^model\.", ""),
)


def load_detr(weights: str = "") -> NetworkDetector:
    """DETR, read from a folder or downloaded. It sees images at a shorter side of 800, and was trained from 480."""
    path = published_file(REPOSITORY, "model.safetensors", weights)
    with located(path):
        params = detr_params(read_published(path))
        names = read_json(published_file(REPOSITORY, "config.json", weights))["id2label"]
        classes = tuple(names.get(str(index), "N/A") for index in range(len(params["classifier"]["bias"]) - 1))
    return NetworkDetector(_forward, params, STRIDE, Scaling(800, 1333), classes, nms=_DUPLICATE_IOU, resizable=True)


@jax.jit
def _forward(params: Params, images: Array, sizes: Array) -> tuple[PaddedDetections, FeatureMap]:
    model = Detr(DetrConfig(classes=len(params["classifier"]["bias"]) - 1), isolated=True)
    output: Any = model.apply({"params": params}, images, sizes)
    return to_detections(output, sizes), output.features


def detr_params(tensors: Mapping[str, np.ndarray]) -> Params:
    """Converts PyTorch's tensors, and folds each batch norm into its convolution."""
    flat = {"queries": tensors["model.query_position_embeddings.weight"]}
    for name, weight in tensors.items():
        layer, _, kind = name.rpartition(".")
        if kind != "weight" or "query_position" in name:
            continue
        if not name.startswith(_BACKBONE):
            bias = tensors[f"{layer}.bias"]
            for pattern, replacement in _RENAMED:
                layer = re.sub(pattern, replacement, layer)
            flat |= {f"{layer}.bias": bias} | (
                {f"{layer}.scale": weight} if weight.ndim == 1 else {f"{layer}.kernel": _kernel(weight)}
            )
        elif weight.ndim == 4:
            norm = re.sub(r"conv(\d)$", r"bn\1", layer).replace("downsample.0", "downsample.1")
            scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + np.float32(1e-5))
            layer = "backbone." + layer.removeprefix(_BACKBONE).replace("downsample.0", "downsample").replace(".", "_")
            flat[f"{layer}.kernel"] = _kernel(weight) * scale
            flat[f"{layer}.bias"] = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
    return unflatten_dict({name: np.ascontiguousarray(value) for name, value in flat.items()}, sep=".")


def _kernel(weight: np.ndarray) -> np.ndarray:
    """A 1 by 1 convolution becomes a dense layer."""
    return weight.reshape(weight.shape[:2]).T if weight.shape[2:] in ((), (1, 1)) else weight.transpose(2, 3, 1, 0)
