"""Plain convolutional backbones: VGG-16 (Simonyan and Zisserman, 2015), and a small one to stand in."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np

from jaxvrd.geometry import Array
from jaxvrd.vision.regions import blank_padding, normalise


class FeatureMap(NamedTuple):
    values: Array  # [B, H, W, C]
    sizes: Array  # [B, 2], each picture's cells before padding


class Backbone(nn.Module):
    """Blocks of 3 by 3 convolutions with max pooling between them. Padding changes no picture's features."""

    blocks: tuple[tuple[int, ...], ...]
    frozen_blocks: int = 0

    @property
    def stride(self) -> int:
        return 2 ** (len(self.blocks) - 1)

    @nn.compact
    def __call__(self, pictures: Array, sizes: Array) -> FeatureMap:
        values = normalise(pictures, sizes)
        for block, widths in enumerate(self.blocks):
            if block:
                sizes //= 2
                values = blank_padding(nn.max_pool(values, (2, 2), (2, 2)), sizes)
            for layer, width in enumerate(widths):
                convolution = nn.Conv(
                    width, (3, 3), kernel_init=nn.initializers.he_normal(), name=f"conv{block + 1}_{layer + 1}"
                )
                values = blank_padding(nn.relu(convolution(values)), sizes)
            if block < self.frozen_blocks:
                values = jax.lax.stop_gradient(values)
        return FeatureMap(values, sizes)


VGG16 = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))
BACKBONES = {"vgg16": (VGG16, 2), "small": (((12,), (24,), (48,), (48, 48)), 0)}  # blocks, and how many stay frozen


def vgg16_params(tensors: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Converts torchvision's `features.N` tensors."""
    params, index = {}, 0
    for block, widths in enumerate(VGG16):
        for layer in range(len(widths)):
            kernel = np.ascontiguousarray(tensors[f"features.{index}.weight"].transpose(2, 3, 1, 0))
            params[f"conv{block + 1}_{layer + 1}"] = {"kernel": kernel, "bias": tensors[f"features.{index}.bias"]}
            index += 2
        index += 1
    return params
