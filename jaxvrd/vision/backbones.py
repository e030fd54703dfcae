"""Plain convolutional backbones: VGG-16 (Simonyan and Zisserman, 2015), and a small one for quick runs."""

from typing import NamedTuple

import flax.linen as nn
import jax

from jaxvrd.core.arrays import Array
from jaxvrd.vision.regions import blank_padding, normalise


class FeatureMap(NamedTuple):
    values: Array  # [B, H, W, C]
    sizes: Array  # [B, 2], each image's cells before padding


class Backbone(nn.Module):
    """Blocks of 3 by 3 convolutions with max pooling between them. Padding changes no image's features."""

    blocks: tuple[tuple[int, ...], ...]
    frozen_blocks: int = 0

    @property
    def stride(self) -> int:
        return 2 ** (len(self.blocks) - 1)

    @nn.compact
    def __call__(self, images: Array, sizes: Array) -> FeatureMap:
        values = normalise(images, sizes)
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
