"""Meshes and sharding."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxvrd.core.arrays import take

BATCH = "batch"
Rows = TypeVar("Rows")
Results = TypeVar("Results")


def make_mesh(devices: Sequence[Any]) -> Mesh:
    """Arranges the devices along one axis, the batch."""
    return Mesh(np.array(devices), (BATCH,), axis_types=(AxisType.Auto,))


def split_over(mesh: Mesh) -> NamedSharding:
    """Each device holds some rows."""
    return NamedSharding(mesh, PartitionSpec(BATCH))


def copied_over(mesh: Mesh) -> NamedSharding:
    """Each device holds everything."""
    return NamedSharding(mesh, PartitionSpec())


def on_local_devices(tree: Rows) -> Rows:
    """Copies a tree to each of this host's devices. Even a CPU gets a copy, since an array may be a mapped file."""
    return jax.device_put(tree, copied_over(make_mesh(jax.local_devices())), may_alias=False)


def map_rows(function: Callable[[Rows], Results], rows: Rows, per_device: int) -> Results:
    """Applies a jitted function to rows in equal batches, split over this host's devices.

    The last batch is filled up with copies of the last row, whose results are dropped.
    """
    mesh = make_mesh(jax.local_devices())
    count = len(jax.tree.leaves(rows)[0])
    size = per_device * mesh.size
    batches = (take(rows, np.minimum(np.arange(start, start + size), count - 1)) for start in range(0, count, size))
    results = jax.device_get([function(jax.device_put(batch, split_over(mesh))) for batch in batches])
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *results)
