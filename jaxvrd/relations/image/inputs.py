"""What every image model is given, and the interface that it offers."""

from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxvrd.geometry import Array
from jaxvrd.knowledge.classes import ClassView
from jaxvrd.knowledge.transe import Embedding
from jaxvrd.relations.layers import ModelConfig, standardise
from jaxvrd.relations.layout import box_offsets, coin, jitter, mirror

NEVER = -1e9  # the logit of "no relation" in a model that has no such outcome


class Pairs(NamedTuple):
    """A batch of (subject, object) pairs."""

    classes: Array  # [B, 2]
    boxes: Array  # [B, 2, 4]
    appearance: Array | None  # [B, 2, D]


class PairInputs(NamedTuple):
    classes: ClassView  # [B, 2, ...]
    boxes: Array  # [B, 2, 4]
    appearance: Array | None  # [B, 2, D], standardised
    features: Array  # [B, 2, F], the visual module's output
    embedding: Embedding | None  # None without a graph
    projected: Array | None  # [B, 2, dimension], the mapping module's output


class ImageModel(nn.Module):
    """Maps `PairInputs` to logits [B, predicates + 1]. The last outcome is "no relation"."""

    config: ModelConfig
    predicates: int
    HAS_HEAD: ClassVar[bool] = True  # false if the graph and the mapping are all that it learns
    NAMES_OBJECTS: ClassVar[bool] = False  # true if, given pixels, an object's class is its nearest class node

    def __call__(self, inputs: PairInputs, train: bool = False) -> Array:
        raise NotImplementedError


def without_no_relation(logits: Array) -> Array:
    return jnp.pad(logits, ((0, 0), (0, 1)), constant_values=NEVER)


def visual_inputs(pairs: Pairs, classes: ClassView) -> PairInputs:
    """An object's feature: its pooled region, or else its class distribution, and its box against its partner's."""
    appearance = None if pairs.appearance is None else standardise(pairs.appearance)
    offsets = box_offsets(pairs.boxes, pairs.boxes[:, ::-1])
    features = jnp.concatenate([classes.distribution if appearance is None else appearance, offsets], -1)
    return PairInputs(classes, pairs.boxes, appearance, features, None, None)


def augment(key: Array, pairs: Pairs, predicates: Array, twins: Array | None, noise: float) -> tuple[Pairs, Array]:
    """Jitters the boxes, and with `twins` mirrors half the pairs, swapping left and right."""
    flip_key, noise_key = jax.random.split(key)
    boxes = jitter(pairs.boxes, noise * jax.random.normal(noise_key, pairs.boxes.shape))
    if twins is not None:
        mirrored = jnp.append(twins, len(twins))[predicates]
        flipped = coin(flip_key, predicates.shape, 0.5) & (mirrored >= 0)
        boxes, predicates = (
            jnp.where(flipped[:, None, None], mirror(boxes), boxes),
            jnp.where(flipped, mirrored, predicates),
        )
    return pairs._replace(boxes=boxes), predicates
