"""The pre-norm transformer that the image and text towers of OWL-ViT and SigLIP share.

Parameters keep PyTorch's names and layout, so that loading 90 million of them transposes none.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict

from jaxvrd.core.arrays import Array, Params
from jaxvrd.vision.parts import PRETRAINED, apply_part
from jaxvrd.vision.precision import product


@dataclass(frozen=True)
class TransformerConfig:
    width: int = 768
    heads: int = 12
    layers: int = 12
    quick_gelu: bool = False  # CLIP's x * sigmoid(1.702 x), in place of the tanh form
    epsilon: float = 1e-6  # of the layer norms


class Linear(nn.Module):
    """A dense layer whose weight is [out, in]. It multiplies in the weight's precision, and sums in float32."""

    features: int
    use_bias: bool = True
    rounds: bool = False  # whether the result has the weight's precision too

    @nn.compact
    def __call__(self, values: Array) -> Array:
        weight = self.param("weight", PRETRAINED, (self.features, values.shape[-1]))
        bias = self.param("bias", PRETRAINED, (self.features,)) if self.use_bias else 0
        result = product("...i,oi->...o", values, weight) + bias
        return result.astype(weight.dtype) if self.rounds else result


class Table(nn.Module):
    """A learned array, such as an embedding."""

    shape: tuple[int, ...]

    @nn.compact
    def __call__(self) -> Array:
        return jnp.asarray(self.param("weight", PRETRAINED, self.shape))


class Attention(nn.Module):
    config: TransformerConfig

    @nn.compact
    def __call__(self, queries: Array, tokens: Array, causal: bool = False, bias: Array | float = 0) -> Array:
        """`bias` [queries, tokens] is added to the logits of every head."""

        def heads(name: str, values: Array) -> Array:  # [B * heads, T, width / heads]
            projected = Linear(self.config.width, rounds=True, name=name)(values)
            projected = projected.reshape(*values.shape[:2], self.config.heads, -1)
            return projected.swapaxes(1, 2).reshape(-1, values.shape[1], projected.shape[-1])

        def attend(head: tuple[Array, Array, Array]) -> Array:
            query, key, value = head
            logits = product("qd,kd->qk", query * query.shape[-1] ** -0.5, key) + bias
            weights = nn.softmax(logits, where=jnp.tri(len(key), dtype=bool) if causal else None)
            return product("qk,kd->qd", weights, value)

        projected = heads("q_proj", queries), heads("k_proj", tokens), heads("v_proj", tokens)
        # One head's weights fit a CPU's cache, and those of all heads do not.
        in_turn, at_once = partial(jax.lax.map, attend), jax.vmap(attend)
        attended: Array = jax.lax.platform_dependent(projected, cpu=in_turn, default=at_once)
        attended = attended.reshape(len(queries), self.config.heads, queries.shape[1], -1).swapaxes(1, 2)
        return Linear(self.config.width, name="out_proj")(attended.reshape(queries.shape))


class MLP(nn.Module):
    config: TransformerConfig

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        hidden = Linear(4 * self.config.width, name="fc1")(tokens)
        hidden = hidden * nn.sigmoid(1.702 * hidden) if self.config.quick_gelu else nn.gelu(hidden)
        return Linear(self.config.width, name="fc2")(hidden)


class Block(nn.Module):
    config: TransformerConfig
    causal: bool

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        normed = layer_norm(self.config, "layer_norm1")(tokens)
        tokens += Attention(self.config, name="self_attn")(normed, normed, self.causal)
        return tokens + MLP(self.config, name="mlp")(layer_norm(self.config, "layer_norm2")(tokens))


class Transformer(nn.Module):
    """Maps tokens [B, T, width] to tokens of the same shape."""

    config: TransformerConfig

    @nn.compact
    def __call__(self, tokens: Array, causal: bool = False) -> Array:
        for layer in range(self.config.layers):
            tokens = apply_part(self, Block(self.config, causal, parent=None), tokens, name=f"layers_{layer}")
        return tokens


class TextTransformer(nn.Module):
    """Maps token ids [B, T] to [B, T, width]."""

    config: TransformerConfig
    vocabulary: int
    causal: bool

    @nn.compact
    def __call__(self, ids: Array) -> Array:
        tokens = Table((self.vocabulary, self.config.width), name="token_embedding")()[ids]
        tokens += Table(tokens.shape[1:], name="position_embedding")()
        tokens = Transformer(self.config, name="encoder")(tokens, self.causal)
        return layer_norm(self.config, "final_layer_norm")(tokens)


def layer_norm(config: TransformerConfig, name: str) -> nn.LayerNorm:
    return nn.LayerNorm(config.epsilon, use_fast_variance=False, name=name)


def patches(images: Array, side: int) -> Array:
    """Cuts images [B, H, W, 3] into patches [B, H / side * W / side, 3 * side * side], row by row."""
    batch, height, width, _ = images.shape
    cells = images.reshape(batch, height // side, side, width // side, side, 3)
    return cells.transpose(0, 1, 3, 5, 2, 4).reshape(batch, -1, 3 * side * side)


def transformer_params(tensors: Mapping[str, np.ndarray]) -> Params:
    """Nests PyTorch's tensors as the modules here name them."""
    flat = {}
    for name, value in tensors.items():
        name = name.replace("layers.", "layers_").replace("embeddings.", "")
        name = re.sub(r"(norm\d?)\.weight$", r"\1.scale", name)
        if not name.endswith("position_ids"):
            flat[name] = value.reshape(len(value), -1) if value.ndim == 4 else value
    return unflatten_dict(flat, sep=".")
