"""Array types, and the padding that keeps compilations few."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Union

import numpy as np

if TYPE_CHECKING:
    import jax

Array: TypeAlias = Union["jax.Array", np.ndarray]  # on a device or being traced, or on the host
Params: TypeAlias = dict[str, Any]  # a tree of arrays
Item = TypeVar("Item")
NONE = -1  # no row, no node, no id


def round_up(count: int, multiple: int) -> int:
    """The smallest multiple of `multiple` that is at least `count`."""
    return -(-count // multiple) * multiple


def capacity(count: int, least: int) -> int:
    """The smallest of least, 2 * least, 4 * least ... that is at least `count`."""
    return least << (max(count - 1, 0) // least).bit_length()


def pad_to(array: np.ndarray, shape: Sequence[int], value: float = 0) -> np.ndarray:
    """Extends the leading axes to a shape."""
    if array.shape[: len(shape)] == tuple(shape):
        return array
    padded = np.full((*shape, *array.shape[len(shape) :]), value, array.dtype)
    padded[tuple(slice(size) for size in array.shape)] = array
    return padded


def stack(trees: Sequence[Item]) -> Item:
    """Stacks trees of one structure into one tree, whose leaves have a new leading axis."""
    import jax

    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def take(tree: Item, index: Any) -> Item:
    """Indexes every leaf of a tree."""
    import jax

    return jax.tree.map(lambda leaf: leaf[index], tree)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges [start, start + length), joined end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items; the last may be shorter."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch
