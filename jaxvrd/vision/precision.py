"""The precision of the products in the pretrained networks."""

import os

import jax
import jax.numpy as jnp
from numpy._core._multiarray_umath import __cpu_features__

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.errors import require

_CHOICES = ("float32", "bfloat16")


def product_precision() -> str:
    """Chooses bfloat16 only on a CPU that has it natively. Other CPUs emulate it, and accelerators round anyway."""
    native = jax.default_backend() == "cpu" and __cpu_features__.get("AVX512BF16")
    default = "bfloat16" if native else "float32"
    chosen = os.environ.get("JAXVRD_PRECISION") or default
    require(chosen in _CHOICES, f"JAXVRD_PRECISION must be {' or '.join(_CHOICES)}, not {chosen!r}.")
    return chosen


def product(equation: str, values: Array, weights: Array) -> Array:
    """An `einsum` that multiplies in the precision of `weights`, and sums in float32."""
    return jnp.einsum(equation, values.astype(weights.dtype), weights, preferred_element_type=jnp.float32)


def in_product_precision(params: Params) -> Params:
    """Casts the matrices of a tower's transformer to `product_precision`. The heads keep float32."""
    dtype = jnp.dtype(product_precision())
    encoder = jax.tree.map(lambda leaf: leaf.astype(dtype, copy=False) if leaf.ndim == 2 else leaf, params["encoder"])
    return params | {"encoder": encoder}
