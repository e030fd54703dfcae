"""Traces a network's repeated layers once. Tracing each anew took longer than running the network."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax

from jaxvrd.core.arrays import Params


def apply_repeated(parent: nn.Module, name: str, layer: nn.Module, *inputs: Any) -> Any:
    """Calls `layer`, which was made with `parent=None`, as the submodule `name`. Equal layers share one trace."""
    if parent.is_initializing():
        return layer.copy(parent=parent, name=name)(*inputs)
    return _apply(layer, parent.get_variable("params", name), *inputs)


@partial(jax.jit, static_argnums=0)
def _apply(layer: nn.Module, params: Params, *inputs: Any) -> Any:
    return layer.apply({"params": params}, *inputs)
