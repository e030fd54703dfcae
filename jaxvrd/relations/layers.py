"""What the image and the video models share: their settings, their lookup by name, and small layers."""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxvrd.errors import require
from jaxvrd.geometry import Array
from jaxvrd.settings import at_least, within


@dataclass(frozen=True)
class ModelConfig:
    name: str  # a module in the `models` package of `relations.image` or `relations.video`
    width: int = 256
    layers: int = 2
    class_width: int = 64
    dropout: float = 0.0
    graph_layers: int = 0  # video only
    graph_width: int = 64  # video only

    def __post_init__(self) -> None:
        at_least(self, 1, "width", "layers", "class_width", "graph_width")
        at_least(self, 0, "graph_layers")
        within(self, 0, 0.95, "dropout")


def find_model(package: str, name: str) -> Any:
    """The class `Model` of a module in the package. A stored name can choose among these and run nothing else."""
    names = [module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__)]
    require(name in names, f"model.name must be one of {', '.join(names)}, not {name!r}.")
    return importlib.import_module(f"{package}.{name}").Model


class Perceptron(nn.Module):
    """Hidden layers only; the caller adds the output."""

    width: int
    layers: int
    dropout: float = 0

    @nn.compact
    def __call__(self, values: Array, train: bool = False) -> Array:
        for _ in range(self.layers):
            values = nn.Dropout(self.dropout, deterministic=not train)(nn.relu(nn.Dense(self.width)(values)))
        return values


def standardise(features: Array) -> Array:
    """Puts vectors of any origin on one scale. A single number has no spread, and stays."""
    if features.shape[-1] == 1:
        return features
    centred = features - features.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-12)
