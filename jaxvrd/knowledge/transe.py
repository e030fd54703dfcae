"""TransE (Bordes et al., NeurIPS 2013): a relation is a translation from head to tail."""

from typing import NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.records import Vocabulary

TRANSE = "transe"  # the name of its training stage, and the key of its parameters


class Embedding(NamedTuple):
    entities: Array  # [nodes, D], at unit length
    relations: Array  # [relations, D]


def unit(vectors: Array) -> Array:
    """Scales vectors to unit length."""
    return vectors / optax.safe_norm(vectors, 1e-6, axis=-1, keepdims=True)


def energy(head: Array, relation: Array, tail: Array, norm: str = "squared") -> Array:
    """The distance from head + relation to tail. It is low for a true edge."""
    difference = head + relation - tail
    return (jnp.abs(difference) if norm == "l1" else jnp.square(difference)).sum(-1)


class TransE(nn.Module):
    """Maps edges [..., 3] to their energy. Entities are normalised as they are read, so they stay at unit length."""

    nodes: int
    relations: int
    dimension: int
    norm: str = "squared"

    def setup(self) -> None:
        init = nn.initializers.normal(self.dimension**-0.5)
        self.entity = self.param("entity", init, (self.nodes, self.dimension))
        self.relation = self.param("relation", init, (self.relations, self.dimension))

    def __call__(self, edges: Array) -> Array:
        ends = unit(self.entity[edges[..., ::2]])
        return energy(ends[..., 0, :], self.relation[edges[..., 1]], ends[..., 1, :], self.norm)


def trained_embedding(params: Params, vocabulary: Vocabulary) -> Embedding | None:
    """The part of a trained TransE that stands for the vocabulary; None if the stages' parameters have no graph."""
    if TRANSE not in params:
        return None
    entities, relations = params[TRANSE]["entity"], params[TRANSE]["relation"]
    return Embedding(unit(entities[: len(vocabulary.objects)]), relations[: len(vocabulary.predicates)])


def corrupt(key: Array, edges: Array, nodes: int, predicates: int = 0) -> Array:
    """Replaces the head or the tail of each edge, never both. With `predicates`, half get another predicate instead."""
    chex.assert_shape(edges, (None, 3))
    side, kind, node, predicate = jax.random.uniform(key, (len(edges), 4)).T
    on_predicate = (kind < 0.5) & (edges[:, 1] < predicates)
    column = jnp.where(on_predicate, 1, 2 * (side < 0.5))
    value = jnp.where(on_predicate, predicate * predicates, node * nodes).astype(edges.dtype)
    return jnp.where(column[:, None] == jnp.arange(3), value[:, None], edges)


def transe_loss(model: TransE, params: Params, edges: Array, corrupted: Array, margin: float) -> Array:
    """The mean of max(0, margin + energy(edge) - energy(corrupted))."""
    true_energy, corrupted_energy = jnp.asarray(model.apply({"params": params}, jnp.stack([edges, corrupted])))
    return nn.relu(margin + true_energy - corrupted_energy).mean()
