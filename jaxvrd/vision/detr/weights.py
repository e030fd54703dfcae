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
from jaxvrd.formats.weights import Published
from jaxvrd.vision.backbones import FeatureMap
from jaxvrd.vision.boxes import PaddedDetections
from jaxvrd.vision.detr.model import STRIDE, Detr, DetrConfig, to_detections
from jaxvrd.vision.network import NetworkDetector, Scaling

DETR = Published("DETR", "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", 167, ("config.json",))
_DUPLICATE_IOU = 0.65  # DETR has no suppression of its own, and now and then finds an object twice
_NEVER_BOXED = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)  # COCO names these, such as `hat`, but has no box of any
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
    params = detr_params(DETR.tensors({"model.": "model.", "class_": "class_", "bbox_": "bbox_"}, weights))
    path = DETR.file("config.json", weights)
    with located(path):
        names = read_json(path)["id2label"]
        count = len(params["classifier"]["bias"]) - 1
        classes = tuple("N/A" if index in _NEVER_BOXED else names[str(index)] for index in range(count))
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
