"""What every segment predictor is given, and the interface that it offers."""

from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxvrd.geometry import Array
from jaxvrd.knowledge.classes import ClassView
from jaxvrd.relations.layers import ModelConfig

PREVIOUS, CURRENT, NEXT = range(3)


class Window(NamedTuple):
    """A batch of segments, each with its two neighbours, and some of its pairs of tracklets."""

    track: Array  # [B, 3, K], alike for one track's tracklets; -1 in padding
    boxes: Array  # [B, 3, K, 30, 4]
    spans: Array  # [B, 3, K, 2]
    classes: Array  # [B, 3, K]
    appearance: Array | None  # [B, 3, K, D]
    pairs: Array  # [B, P, 2], the subject's and the object's place in the current segment


class WindowInputs(NamedTuple):
    window: Window
    classes: ClassView  # [B, 3, K, ...]
    features: Array  # [B, 3, K, F]: the class distribution and, if there is any, the appearance
    vectors: Array | None  # [B, 3, K, W], the class's word vector or its node in the graph


class Logits(NamedTuple):
    predicates: Array  # [members, B, P, predicates]; the members' sigmoids are averaged
    classes: Array | None = None  # [B, K, C], if the model reconsiders the tracklets' classes


class SegmentModel(nn.Module):
    config: ModelConfig
    predicates: int
    NEEDS_VECTORS: ClassVar[bool] = False

    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        raise NotImplementedError


def rows_of(values: Array, rows: Array) -> Array:
    """values [B, K, ...] at rows [B, ...]."""
    return jax.vmap(lambda own, wanted: own[wanted])(values, rows)


def of_pairs(values: Array, pairs: Array) -> Array:
    """[B, P, 2 * F]: the subject's and the object's values [B, K, F], side by side."""
    return rows_of(values, pairs).reshape(*pairs.shape[:2], -1)


def nodes(values: Array) -> Array:
    """[B, 3 * K, ...]: the three segments' tracklets as the nodes of one graph."""
    return values.reshape(len(values), -1, *values.shape[3:])


def current(values: Array) -> Array:
    return jnp.split(values, 3, 1)[CURRENT]
