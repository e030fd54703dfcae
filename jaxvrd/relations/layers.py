"""What the image and the video models share."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.errors import require
from jaxvrd.core.records import Vocabulary

_NO_NAMES = Vocabulary((), ())


class RelationModel(nn.Module):
    """The base of all relation models. A subclass's fields are its settings; `vocabulary` comes from the data."""

    vocabulary: Vocabulary = _NO_NAMES

    @property
    def predicates(self) -> int:
        return len(self.vocabulary.predicates)


class MLP(nn.Module):
    """Hidden layers only; the caller adds the output."""

    width: int
    layers: int
    dropout: float = 0

    @nn.compact
    def __call__(self, values: Array, train: bool = False) -> Array:
        for _ in range(self.layers):
            values = nn.relu(nn.Dense(self.width)(values))
            values = nn.Dropout(self.dropout, deterministic=not train)(values)
        return values


def standardise(features: Array) -> Array:
    """Gives each vector zero mean and unit variance. A vector of one number is returned as it is."""
    if features.shape[-1] == 1:
        return features
    centred = features - features.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-12)


def trainable(variables: Mapping[str, Any]) -> Params:
    """Returns a model's parameters, and refuses a model that has other variables, such as batch statistics."""
    kinds = ", ".join(variables) or "none"
    require(
        kinds == "params", f"A model's variables must all be params; this one has {kinds}. Use LayerNorm for norms."
    )
    return variables["params"]
