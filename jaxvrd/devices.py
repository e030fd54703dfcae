"""Meshes, sharding and the few sizes that arrays are padded to."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

BATCH = "batch"


def make_mesh(devices: Sequence[Any]) -> Mesh:
    return Mesh(np.array(devices), (BATCH,), axis_types=(AxisType.Auto,))


def split_over(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(BATCH))


def copied_over(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def capacity(count: int, least: int) -> int:
    """The first of least, 2 * least, 4 * least ... that holds count: few sizes mean few compilations."""
    return least << (max(count - 1, 0) // least).bit_length()


def pad_to(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Extends the leading axes with zeros."""
    if array.shape[: len(shape)] == tuple(shape):
        return array
    padded = np.zeros((*shape, *array.shape[len(shape) :]), array.dtype)
    padded[tuple(slice(size) for size in array.shape)] = array
    return padded


def stack(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def take(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def on_local_devices(tree: Any) -> Any:
    return jax.device_put(tree, copied_over(make_mesh(jax.local_devices())))


def map_rows(function: Callable[[Any], Any], rows: Any, per_device: int) -> Any:
    """Applies a jitted function to rows in equal batches, split over this host's devices.

    The last batch is filled up with copies of the last row, whose results are dropped.
    """
    mesh = make_mesh(jax.local_devices())
    count, size = len(jax.tree.leaves(rows)[0]), per_device * mesh.size
    results = []
    for start in range(0, count, size):
        batch = take(rows, np.minimum(np.arange(start, start + size), count - 1))
        results.append(take(jax.device_get(function(jax.device_put(batch, split_over(mesh)))), slice(count - start)))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *results)
