"""What the methods share: links between tracklets, and small operations on padded arrays."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.geometry import viou
from jaxvrd.core.records import FRAMES, STRIDE, Segment

Tree = TypeVar("Tree")
_PREDICATE_BITS = 20


class TrackletSet(NamedTuple):
    """One side of a link: N tracklets, of which some are padding."""

    boxes: Array  # [N, 30, 4]
    spans: Array  # [N, 2], the frames that each covers; 0, 0 in padding
    ids: Array  # [N], NONE if unknown
    features: Array  # [N, F], where F is 0 if the segments have none; ones in padding
    age: Array  # [N], how many segments before the newest each lies

    @classmethod
    def of(cls, segment: Segment) -> "TrackletSet":
        """The newest segment's."""
        features = jnp.zeros((len(segment.ids), 0), jnp.float32) if segment.features is None else segment.features
        # Zeros would turn the gradient of a cosine into NaN.
        features = jnp.where(segment.spans[:, 1:] > 0, features, 1)
        return cls(segment.boxes, segment.spans, segment.ids, features, jnp.zeros_like(segment.ids))

    @classmethod
    def blank(cls, count: int, features: int) -> "TrackletSet":
        """Padding only."""
        return cls(
            boxes=jnp.zeros((count, FRAMES, 4), jnp.float32),
            spans=jnp.zeros((count, 2), jnp.int32),
            ids=jnp.full(count, NONE, jnp.int32),
            features=jnp.ones((count, features), jnp.float32),
            age=jnp.ones(count, jnp.int32),
        )

    def aged(self) -> "TrackletSet":
        """The same, one segment later."""
        return self._replace(age=self.age + 1)


Link: TypeAlias = Callable[[TrackletSet, TrackletSet, Any], Array]  # (earlier [A], later [B], config) -> [A, B]


def viou_link(earlier: TrackletSet, later: TrackletSet, config: Any = None) -> Array:
    """The published link [A, B]: the vIoU of each earlier tracklet's last 15 boxes with each later one's first 15.

    Args:
        earlier: A tracklets of past segments.
        later: B tracklets of the newest one.
        config: not used.

    Example:
        >>> def link(earlier, later, config):
        ...     return viou_link(earlier, later) * 0.9 ** (earlier.age[:, None] - 1)
        >>> len(mha_paths(observations.segments, MHAConfig(link=link)).tolist())
        2
    """
    return overlaps(tails(earlier.boxes), heads(later.boxes))


def single_precision(tree: Tree) -> Tree:
    """Association computes in 32 bits, whatever the caller's arrays or `jax_enable_x64` say."""
    kinds = {"f": jnp.float32, "i": jnp.int32, "u": jnp.int32, "b": jnp.bool_}
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, kinds[jnp.result_type(leaf).kind]), tree)


def with_own_predicates(segment: Segment) -> Segment:
    """Gives each video of a pack its own predicate ids. No path then crosses from one video to the next."""
    if segment.video is None:
        return segment
    return replace(segment, triplets=jnp.asarray(segment.triplets).at[:, 1].add(segment.video << _PREDICATE_BITS))


def overlaps(earlier: Array, later: Array) -> Array:
    """[A, B]: the vIoU of tubes [A, F, 4] with tubes [B, F, 4]."""
    # A sum over the leading axis vectorises best.
    return viou(earlier.swapaxes(0, 1)[:, :, None], later.swapaxes(0, 1)[:, None], axis=0)


def tails(boxes: Array) -> Array:
    return boxes[..., STRIDE:, :]


def heads(boxes: Array) -> Array:
    return boxes[..., :STRIDE, :]


def same_triplet(a: Array, b: Array) -> Array:
    """[A, B] from triplets [A, 3] and [B, 3]."""
    return (a[:, None, 0] == b[:, 0]) & (a[:, None, 1] == b[:, 1]) & (a[:, None, 2] == b[:, 2])


def confidence(scores: Array) -> Array:
    """c_s * c_p * c_o, multiplied so that swapping subject and object gives the very same float."""
    return scores[..., 0] * scores[..., 2] * scores[..., 1]


def first_true(flags: Array, axis: int) -> Array:
    """The first true index along an axis, or its length. Faster than argmax on a CPU."""
    count = flags.shape[axis]
    shape = [count if dimension == axis % flags.ndim else 1 for dimension in range(flags.ndim)]
    return jnp.where(flags, jnp.arange(count, dtype=jnp.int32).reshape(shape), count).min(axis)


def pick(values: Array, index: Array) -> Array:
    """values[..., index[t], t] for a short second-last axis, by selection rather than by gathering."""
    picked = values[..., 0, :]
    for row in range(1, values.shape[-2]):
        picked = jnp.where(index == row, values[..., row, :], picked)
    return picked


def lookup(table: Array, index: Array) -> Array:
    """table[index] along the first axis; an index out of range reads the nearest row."""
    return jnp.asarray(table).at[index].get(mode="clip", wrap_negative_indices=False)


def fixed_point(update: Callable[[Tree], Tree], start: Tree) -> Tree:
    """Applies `update` to a pytree until it changes nothing."""

    def step(carry: tuple[Tree, jax.Array]) -> tuple[Tree, jax.Array]:
        new = update(carry[0])
        return new, jnp.any(jnp.stack(jax.tree.leaves(jax.tree.map(jnp.not_equal, new, carry[0]))))

    return jax.lax.while_loop(lambda carry: carry[1], step, (start, jnp.array(True)))[0]
