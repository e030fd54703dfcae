"""VGG-16 (Simonyan and Zisserman, 2015) with ImageNet's weights, as a region encoder."""

from typing import Any

import jax
import numpy as np

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.devices import on_local_devices
from jaxvrd.core.errors import located
from jaxvrd.formats.weights import Published
from jaxvrd.vision.backbones import VGG16, Backbone
from jaxvrd.vision.network import NetworkEncoder, Scaling

VGG = Published("VGG-16", "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", 553)


def load_vgg16(weights: str = "") -> NetworkEncoder:
    """Loads VGG-16's convolutions from a folder, or downloads them. Images shrink to a shorter side of 600."""
    params = on_local_devices(vgg16_params(weights))
    return NetworkEncoder(_forward, params, Backbone(VGG16).stride, Scaling(600, 1000, enlarge=False))


@jax.jit
def _forward(params: Params, images: Array, sizes: Array) -> tuple[None, Any]:
    return None, Backbone(VGG16).apply({"params": params}, images, sizes)


def vgg16_params(weights: str = "") -> Params:
    """Converts torchvision's `features.N` tensors, where N also counts the ReLUs and the poolings."""
    tensors = VGG.tensors({"features.": "features."}, weights)
    params = {}
    index = 0
    with located(VGG.repository):
        for block, widths in enumerate(VGG16):
            for layer in range(len(widths)):
                kernel = np.ascontiguousarray(tensors[f"features.{index}.weight"].transpose(2, 3, 1, 0))
                params[f"conv{block + 1}_{layer + 1}"] = {"kernel": kernel, "bias": tensors[f"features.{index}.bias"]}
                index += 2
            index += 1
    return params
