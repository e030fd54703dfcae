"""What the methods share: links between tracklets, and comparisons of observations."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax.numpy as jnp

from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.geometry import area, shared_area
from jaxvrd.core.records import FRAMES, STRIDE, Segment

MIN_LINK = 0.5  # the vIoU at which two tracklets without ids show one object, where there is no setting for it


class TrackletSet(NamedTuple):
    """One side of a link: N tracklets, of which some are padding."""

    boxes: Array  # [N, 30, 4]
    spans: Array  # [N, 2], the frames that each covers; 0, 0 in padding
    ids: Array  # [N], NONE if unknown
    features: Array  # [N, F], where F is 0 if the segments have none; ones in padding
    age: Array  # [N], how many segments before the newest each lies

    @classmethod
    def of(cls, segment: Segment) -> "TrackletSet":
        """Takes the tracklets of the newest segment."""
        features = jnp.zeros((len(segment.ids), 0), jnp.float32) if segment.features is None else segment.features
        # Zeros would turn the gradient of a cosine into NaN.
        features = jnp.where(segment.spans[:, 1:] > 0, features, 1)
        return cls(segment.boxes, segment.spans, segment.ids, features, jnp.zeros_like(segment.ids))

    @classmethod
    def blank(cls, count: int, features: int) -> "TrackletSet":
        """Makes a set that holds only padding."""
        return cls(
            boxes=jnp.zeros((count, FRAMES, 4), jnp.float32),
            spans=jnp.zeros((count, 2), jnp.int32),
            ids=jnp.full(count, NONE, jnp.int32),
            features=jnp.ones((count, features), jnp.float32),
            age=jnp.ones(count, jnp.int32),
        )

    def aged(self) -> "TrackletSet":
        """Returns these tracklets, one segment older."""
        return self._replace(age=self.age + 1)


Link: TypeAlias = Callable[[TrackletSet, TrackletSet, Any], Array]  # (earlier [A], later [B], config) -> [A, B]


def viou_link(earlier: TrackletSet, later: TrackletSet, config: Any = None) -> Array:
    """The published link [A, B]: the vIoU of each earlier tracklet's last 15 boxes with each later one's first 15.

    Args:
        earlier: [A] tracklets of past segments.
        later: [B] tracklets of the newest one.
        config: not used.

    Example:
        >>> def link(earlier, later, config):
        ...     return viou_link(earlier, later) * 0.9 ** (earlier.age[:, None] - 1)
        >>> len(mha_paths(observations.segments, MHAConfig(link=link)).tolist())
        2
    """
    return pairwise_viou(tails(earlier.boxes), heads(later.boxes))


def pairwise_viou(earlier: Array, later: Array) -> Array:
    """Returns the vIoU [A, B] of each of the tubes [A, F, 4] with each of the tubes [B, F, 4]."""
    # Frame by frame, as XLA vectorises additions on a CPU far better than it does a reduction.
    shared = sum(shared_area(earlier[:, frame], later[:, None, frame]) for frame in range(later.shape[1]))
    return (shared / (area(earlier).sum(1) + area(later).sum(1)[:, None] - shared)).T


def tails(boxes: Array) -> Array:
    return boxes[..., STRIDE:, :]


def heads(boxes: Array) -> Array:
    return boxes[..., :STRIDE, :]


def same_triplet(a: Array, b: Array) -> Array:
    """Tells [A, B] which of the triplets [A, 3] equal which of the triplets [B, 3]."""
    return (a[:, None, 0] == b[:, 0]) & (a[:, None, 1] == b[:, 1]) & (a[:, None, 2] == b[:, 2])


def confidence(scores: Array) -> Array:
    """Returns c_s * c_p * c_o. In this order, swapping subject and object gives exactly the same float."""
    return scores[..., 0] * scores[..., 2] * scores[..., 1]
