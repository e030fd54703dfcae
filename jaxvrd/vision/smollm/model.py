"""SmolLM2's network, a Llama decoder. Its parameters keep PyTorch's names and layout."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import Array
from jaxvrd.vision.parts import apply_part
from jaxvrd.vision.transformer import Linear, Table

WIDTH, VOCABULARY = 576, 49152
_LAYERS, _HIDDEN = 30, 1536
_HEADS, _SHARED_HEADS, _HEAD_WIDTH = 9, 3, 64
_ROTATION_BASE, _EPSILON = 100_000, 1e-5


class SmolLm(nn.Module):
    """Maps token ids [B, T] to states [B, T, WIDTH]. A state times a token's embedding is the next token's logit."""

    @nn.compact
    def __call__(self, ids: Array) -> Array:
        tokens = Table((VOCABULARY, WIDTH), name="embed_tokens")()[ids]
        for layer in range(_LAYERS):
            tokens = apply_part(self, _Block(parent=None), tokens, name=f"layers_{layer}")
        return nn.RMSNorm(_EPSILON, name="norm")(tokens)


class _Block(nn.Module):
    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        tokens += _Attention(name="self_attn")(nn.RMSNorm(_EPSILON, name="input_layernorm")(tokens))
        return tokens + _MLP(name="mlp")(nn.RMSNorm(_EPSILON, name="post_attention_layernorm")(tokens))


class _Attention(nn.Module):
    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        def heads(name: str, count: int) -> Array:
            return Linear(count * _HEAD_WIDTH, False, name=name)(tokens).reshape(*tokens.shape[:2], count, -1)

        queries = _rotated(heads("q_proj", _HEADS))
        keys = _rotated(heads("k_proj", _SHARED_HEADS))
        attended = jax.nn.dot_product_attention(queries, keys, heads("v_proj", _SHARED_HEADS), is_causal=True)
        return Linear(WIDTH, False, name="o_proj")(attended.reshape(tokens.shape))


class _MLP(nn.Module):
    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        gate = nn.silu(Linear(_HIDDEN, False, name="gate_proj")(tokens))
        return Linear(WIDTH, False, name="down_proj")(gate * Linear(_HIDDEN, False, name="up_proj")(tokens))


def _rotated(heads: Array) -> Array:
    """Applies the rotary position embedding to [B, T, heads, width]."""
    frequencies = _ROTATION_BASE ** -(jnp.arange(0, _HEAD_WIDTH, 2) / _HEAD_WIDTH)
    angles = jnp.arange(heads.shape[1])[:, None, None] * frequencies
    first, second = jnp.split(heads, 2, -1)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)
