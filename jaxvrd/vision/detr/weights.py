"""Loads the weights of `facebook/detr-resnet-50`, or of a DETR with a deeper ResNet or other classes."""

import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax.traverse_util import path_aware_map, unflatten_dict

from jaxvrd.core.arrays import Params
from jaxvrd.core.devices import on_local_devices
from jaxvrd.core.errors import InputError, located, require
from jaxvrd.formats.files import read_json
from jaxvrd.formats.weights import Published
from jaxvrd.vision.detr.detector import DetrDetector, forward
from jaxvrd.vision.detr.model import STRIDE, Detr, DetrConfig
from jaxvrd.vision.network import Scaling
from jaxvrd.vision.precision import product_precision

DETR = Published("DETR", "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", 167, ("config.json",))
_DUPLICATE_IOU = 0.65  # DETR has no suppression of its own, and now and then finds an object twice
_NEVER_BOXED = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)  # COCO names these, such as `hat`, but has no box of any
_COCO_IDS = 91
_MIN_ROUNDED_CHANNELS = 256  # a narrower convolution is faster in float32
# The two heads and the first block keep float32. Rounding that block would double the error of the scores.
_FLOAT32_LAYERS = ("classifier", "box_", "backbone.layer1_0")
UNUSED_LABEL = "N/A"
_ADVICE = "Give weights in the form of facebook/detr-resnet-50 or facebook/detr-resnet-101."
# Keys of config.json that must have these values. The shapes of the weights do not show them.
_REQUIRED_SETTINGS = {
    "dilation": False,
    "position_embedding_type": "sine",
    "activation_function": "relu",
    "encoder_attention_heads": DetrConfig.heads,
    "decoder_attention_heads": DetrConfig.heads,
}
_BACKBONE = "model.backbone.conv_encoder.model."
_RENAMED = (
    (r"^model\.(en|de)coder\.layers\.", r"\1coder_"),
    (r"^model\.decoder\.layernorm", "decoder_layer_norm"),
    (r"^bbox_predictor\.layers\.", "box_"),
    (r"^class_labels_classifier", "classifier"),
    (r"^model\.", ""),
)


def load_detr(weights: str = "", describes: bool = True) -> DetrDetector:
    """DETR, read from a folder or downloaded. It sees images at a shorter side of 800, and was trained from 480.

    If it `describes` its objects by features, it keeps float32, so that a model that learned them runs anywhere.
    """
    path = DETR.file("config.json", weights)
    config = read_json(path)
    with located(path):
        for key, value in _REQUIRED_SETTINGS.items():
            given = config.get(key, value)
            require(given == value, f"DETR with {key} = {given} is not supported. {_ADVICE}")
    params = _read_params(weights)
    if not describes:
        params = dict(path_aware_map(_in_product_precision, params))
    with located(path):
        names = [config["id2label"][str(index)] for index in range(DetrConfig.of(params).classes)]
    is_coco = len(names) == _COCO_IDS and names[1] == "person"
    classes = tuple(UNUSED_LABEL if is_coco and index in _NEVER_BOXED else name for index, name in enumerate(names))
    params = on_local_devices(params)
    scaling = Scaling(800, 1333)
    return DetrDetector(
        forward, params, STRIDE, scaling, classes, nms=_DUPLICATE_IOU, resizable=True, describes=describes
    )


def _in_product_precision(path: tuple[Any, ...], values: np.ndarray) -> np.ndarray:
    """Casts a kernel to `product_precision`, unless its layer is more exact or faster in float32."""
    is_narrow = values.ndim == 4 and values.shape[2] < _MIN_ROUNDED_CHANNELS
    if path[-1] != "kernel" or ".".join(path).startswith(_FLOAT32_LAYERS) or is_narrow:
        return values
    return values.astype(jax.numpy.dtype(product_precision()), copy=False)


def _read_params(weights: str) -> Params:
    """Reads the parameters and checks their shapes, since Flax would silently ignore extra layers."""
    tensors = DETR.tensors({"model.": "model.", "class_": "class_", "bbox_": "bbox_"}, weights)
    fault = f"{DETR.file('model.safetensors', weights)}: not the layers of a DETR that is supported. {_ADVICE}"
    try:
        params = detr_params(tensors)
        model = Detr(DetrConfig.of(params))
    except (KeyError, ValueError):
        raise InputError(fault) from None
    if weights:  # the download is known to fit, and tracing takes a second
        inputs = np.zeros((1, STRIDE, STRIDE, 3), np.uint8), np.full((1, 2), STRIDE)
        wanted = jax.eval_shape(model.init, jax.random.key(0), *inputs)["params"]
        require(jax.tree.map(np.shape, wanted) == jax.tree.map(np.shape, params), fault)
    return params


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
            flat[f"{layer}.bias"] = bias
            if weight.ndim == 1:
                flat[f"{layer}.scale"] = weight
            else:
                flat[f"{layer}.kernel"] = _kernel(weight)
        elif weight.ndim == 4:
            norm = re.sub(r"conv(\d)$", r"bn\1", layer).replace("downsample.0", "downsample.1")
            scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + np.float32(1e-5))
            layer = layer.removeprefix(_BACKBONE).replace("downsample.0", "downsample")
            layer = "backbone." + layer.replace(".", "_", 1)
            flat[f"{layer}.kernel"] = _kernel(weight) * scale
            flat[f"{layer}.bias"] = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
    return unflatten_dict(flat, sep=".")


def _kernel(weight: np.ndarray) -> np.ndarray:
    """Transposes a weight into Flax's layout. A 1 by 1 convolution becomes a dense layer."""
    return weight.reshape(weight.shape[:2]).T if weight.shape[2:] in ((), (1, 1)) else weight.transpose(2, 3, 1, 0)
