"""Runs a pretrained network as a few small programs, which its equal layers share.

Do not jit a whole image network: as one program it runs no faster, and takes longer to compile and to load.
"""

from functools import partial
from typing import Any

import flax.linen as nn
import jax

from jaxvrd.core.arrays import Params

# Flax traces every initialiser to check a shape, even in `apply`, and a random one is slow to trace.
PRETRAINED = nn.initializers.zeros


def apply_part(parent: nn.Module, part: nn.Module, *inputs: Any, name: str | None = None) -> Any:
    """Calls `part`, made with `parent=None`, jitted. Its parameters lie under `name`, or else among the parent's."""
    if not parent.is_initializing():
        params = parent.variables["params"]
        return _apply(part, params[name] if name else params, *inputs)
    part = part.copy(parent=parent, name=name)
    if not name:
        nn.share_scope(parent, part)
    return part(*inputs)


@partial(jax.jit, static_argnums=0)
def _apply(part: nn.Module, params: Params, *inputs: Any) -> Any:
    return part.apply({"params": params}, *inputs)
