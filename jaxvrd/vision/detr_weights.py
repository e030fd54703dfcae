"""Converts the tensors of `facebook/detr-resnet-50` to `Detr`'s parameters."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from flax.traverse_util import unflatten_dict

_BACKBONE = "model.backbone.conv_encoder.model."
_RENAMED = (
    (r"^model\.(en|de)coder\.layers\.", r"\1coder_"),
    (r"^model\.decoder\.layernorm", "decoder_layer_norm"),
    (r"^bbox_predictor\.layers\.", "box_"),
    (r"^class_labels_classifier", "classifier"),
    (r"^model\.", ""),
)


def detr_params(tensors: Mapping[str, np.ndarray]) -> dict[str, Any]:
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
