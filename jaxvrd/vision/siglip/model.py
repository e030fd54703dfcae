"""SigLIP's two towers. Each gives unit vectors, and their cosine says how well a sentence fits an image."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array
from jaxvrd.vision.parts import PRETRAINED, apply_part
from jaxvrd.vision.transformer import (
    MLP,
    Attention,
    Linear,
    Table,
    TextTransformer,
    Transformer,
    TransformerConfig,
    layer_norm,
    patches,
)

SIDE, PATCH = 224, 16  # of an image and of a patch, in pixels
TOKENS = 64  # in a text
DIMENSION = 768


class SiglipImage(nn.Module):
    """Maps uint8 images [B, SIDE, SIDE, 3] to unit vectors [B, width]."""

    config: TransformerConfig = TransformerConfig()

    @nn.compact
    def __call__(self, images: Array, pooled: bool = True) -> Array:
        """Without `pooled`, the result is the patch tokens [B, T, width]."""
        tokens = apply_part(self, _Embedding(self.config, parent=None), images)
        tokens = Transformer(self.config, name="encoder")(tokens)
        tokens = apply_part(self, _Norm(self.config, parent=None), tokens)
        if not pooled:
            return tokens
        return apply_part(self, SiglipPooling(self.config, parent=None), tokens, np.ones((1, tokens.shape[1])))[:, 0]


class _Embedding(nn.Module):
    config: TransformerConfig

    @nn.compact
    def __call__(self, images: Array) -> Array:
        tokens = Linear(self.config.width, name="patch_embedding")(patches(images / 127.5 - 1, PATCH))
        return tokens + Table(tokens.shape[1:], name="position_embedding")()


class _Norm(nn.Module):
    config: TransformerConfig

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        return layer_norm(self.config, "post_layernorm")(tokens)


class SiglipPooling(nn.Module):
    """SigLIP's pooling head, for each of R regions. It maps tokens [B, T, width] to unit vectors [B, R, width]."""

    config: TransformerConfig = TransformerConfig()

    @nn.compact
    def __call__(self, tokens: Array, shares: Array) -> Array:
        """`shares` [R, T] is the part of each patch that lies in each region."""
        config = self.config
        probe = self.param("head_probe", PRETRAINED, (1, 1, config.width))
        probes = jnp.broadcast_to(probe, (len(tokens), len(shares), config.width))
        pooled = Attention(config, name="head_attention")(probes, tokens, bias=jnp.log(shares + 1e-9))
        vectors = pooled + MLP(config, name="head_mlp")(layer_norm(config, "head_layernorm")(pooled))
        return vectors / jnp.linalg.norm(vectors, axis=-1, keepdims=True)


class SiglipText(nn.Module):
    """Maps token ids [B, TOKENS] to unit vectors [B, width]. It was trained to attend to its padding too."""

    config: TransformerConfig = TransformerConfig()
    vocabulary: int = 32000

    @nn.compact
    def __call__(self, ids: Array) -> Array:
        tokens = TextTransformer(self.config, self.vocabulary, causal=False, name="text_model")(ids)
        vectors = Linear(self.config.width, name="head")(tokens[:, -1])
        return vectors / jnp.linalg.norm(vectors, axis=-1, keepdims=True)
