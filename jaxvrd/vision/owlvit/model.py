"""OWL-ViT's two towers. Every patch of the image proposes one box, and a vector to compare with a name's."""

import math
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array
from jaxvrd.vision.parts import PRETRAINED, apply_part
from jaxvrd.vision.transformer import (
    Linear,
    Table,
    TextTransformer,
    Transformer,
    TransformerConfig,
    layer_norm,
    patches,
)

SIDE, PATCH = 768, 32  # of an image and of a patch, in pixels
TOKENS = 16  # in a text
DIMENSION = 512
_MEAN, _DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)  # CLIP's


class Proposals(NamedTuple):
    """The logit of a box for a name's unit vector t is `vectors @ t + offsets`."""

    boxes: Array  # [..., N, 4]: centre x, centre y, width and height, as shares of the image
    vectors: Array  # [..., N, DIMENSION]
    offsets: Array  # [..., N]


class OwlVitImage(nn.Module):
    """Takes uint8 images [B, SIDE, SIDE, 3]."""

    config: TransformerConfig = TransformerConfig(quick_gelu=True, epsilon=1e-5)

    @nn.compact
    def __call__(self, images: Array) -> Proposals:
        tokens = apply_part(self, _Embedding(self.config, parent=None), images)
        tokens = Transformer(self.config, name="encoder")(tokens)
        return apply_part(self, _Heads(self.config, parent=None), tokens)


class _Embedding(nn.Module):
    """The class token, and one for each patch."""

    config: TransformerConfig

    @nn.compact
    def __call__(self, images: Array) -> Array:
        width = self.config.width
        pixels = (images / 255 - jnp.array(_MEAN)) / jnp.array(_DEVIATION)
        tokens = Linear(width, use_bias=False, name="patch_embedding")(patches(pixels, PATCH))
        first = self.param("class_embedding", PRETRAINED, (width,))
        tokens = jnp.concatenate([jnp.broadcast_to(first, (len(tokens), 1, width)), tokens], 1)
        return layer_norm(self.config, "pre_layernorm")(tokens + Table(tokens.shape[1:], name="position_embedding")())


class _Heads(nn.Module):
    config: TransformerConfig

    @nn.compact
    def __call__(self, tokens: Array) -> Proposals:
        config, width = self.config, self.config.width
        tokens = layer_norm(config, "post_layernorm")(tokens)
        hidden = features = layer_norm(config, "layer_norm")(tokens[:, 1:] * tokens[:, :1])

        for layer in range(2):
            hidden = nn.gelu(Linear(width, name=f"box_dense{layer}")(hidden), approximate=False)
        boxes = nn.sigmoid(Linear(4, name="box_dense2")(hidden) + _cell_logits(math.isqrt(features.shape[1])))

        vectors = Linear(DIMENSION, name="class_dense0")(features)
        scale = nn.elu(Linear(1, name="class_logit_scale")(features)) + 1
        shift = Linear(1, name="class_logit_shift")(features)
        vectors *= scale / (jnp.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)
        return Proposals(boxes, vectors, (scale * shift)[..., 0])


def _cell_logits(cells: int) -> np.ndarray:
    """[cells * cells, 4]: the logits of each patch's box, from which its prediction starts."""
    centres = np.arange(1, cells + 1) / cells
    x, y = np.meshgrid(centres, centres)
    boxes = np.stack(np.broadcast_arrays(x, y, 1 / cells, 1 / cells), -1).reshape(-1, 4)
    return (np.log(boxes + 1e-4) - np.log1p(1e-4 - boxes)).astype(np.float32)


class OwlVitText(nn.Module):
    """Maps token ids [B, TOKENS] to unit vectors [B, DIMENSION]."""

    config: TransformerConfig = TransformerConfig(DIMENSION, heads=8, quick_gelu=True, epsilon=1e-5)
    vocabulary: int = 49408

    @nn.compact
    def __call__(self, ids: Array) -> Array:
        tokens = TextTransformer(self.config, self.vocabulary, causal=True, name="text_model")(ids)
        last = tokens[jnp.arange(len(ids)), ids.argmax(1)]  # the token that ends a text has the largest id
        vectors = Linear(DIMENSION, use_bias=False, name="text_projection")(last)
        return vectors / jnp.linalg.norm(vectors, axis=-1, keepdims=True)
