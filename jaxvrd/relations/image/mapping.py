"""The mapping module: it projects what is seen of an object into the knowledge space."""

import chex
import flax.linen as nn
import jax.numpy as jnp

from jaxvrd.core.arrays import Array
from jaxvrd.knowledge.transe import unit


class Mapping(nn.Module):
    """v = W x, at unit length."""

    dimension: int

    @nn.compact
    def __call__(self, features: Array) -> Array:
        return unit(nn.Dense(self.dimension, use_bias=False)(features))


def triplet_losses(projected: Array, classes: Array, entities: Array, margin: float) -> tuple[Array, Array]:
    """The two directions of the triplet loss, for unit vectors v [N, D] with class vectors e.

    max(0, m - cos(v, e) + cos(v, e')) over the other classes' vectors e', and
    max(0, m - cos(v, e) + cos(v', e)) over the projections v' of objects of other classes.
    """
    chex.assert_shape(projected, (len(classes), entities.shape[1]))
    cosines = projected @ entities.T  # [N, C]
    positives = jnp.take_along_axis(cosines, classes[:, None], 1)

    def hinge(negatives: Array, valid: Array) -> Array:
        return (nn.relu(margin - positives + negatives) * valid).sum() / jnp.maximum(valid.sum(), 1)

    other_classes = classes[:, None] != jnp.arange(len(entities))
    other_objects = classes[:, None] != classes
    return hinge(cosines, other_classes), hinge(entities[classes] @ projected.T, other_objects)


def nearest_class(projected: Array, entities: Array) -> Array:
    """[...]: the class node nearest to each projection [..., D]."""
    return jnp.argmax(projected @ entities.T, -1)
