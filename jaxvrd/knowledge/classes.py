"""How a class is described to a model, whether or not training has seen it.

A class that training has seen has an identity. Every class also has its WordNet concepts, the vector
of its name, and a mixture of the seen classes that resemble it (its relatives). Training sometimes
hides a class's identity, so that models learn to handle unseen classes.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.records import Ontology
from jaxvrd.core.threads import dot_rows

# Chosen by how well a class's relatives predict its rows in VRD's training split.
TEXT_SHARPNESS = 12
_TEXT_SHARE = 0.7
_NAME_VECTOR_NORM = 4  # a long input is learned faster, so models rely on the name more than on the identity


class ClassTable(NamedTuple):
    """N classes in terms of a model's C classes and A concepts."""

    seen_rows: Array  # [N], the class's row in the model's vocabulary, or NONE if training never saw it
    concepts: Array  # [N, A], 1 / sqrt(their number) at its concepts, then its name's vector if the model has those
    relatives: Array  # [N, C], weights over the other seen classes; zero without WordNet and text


class ClassView(NamedTuple):
    """What a model is told of some objects' classes."""

    known: Array  # [...], false where the identity is unknown or hidden
    distribution: Array  # [..., C], one-hot if known, else the relatives
    concepts: Array  # [..., A]


def class_table(
    ontology: Ontology,
    rows: Sequence[int] | None = None,
    lineages: Sequence[Sequence[str]] | None = None,
    vectors: np.ndarray | None = None,
) -> ClassTable:
    """Describes classes by their rows in the vocabulary (or NONE), lineages and vectors; by default, the ontology's."""
    seen = np.array(ontology.seen)
    counts = Counter(synset for row in np.flatnonzero(seen).tolist() for synset in ontology.lineages[row])
    synsets = sorted(counts)
    uses = np.array([counts[synset] for synset in synsets], np.float32)
    asked = _membership(lineages or ontology.lineages, synsets)
    trained = _membership(ontology.lineages, synsets)
    seen_rows = np.array([row if row != NONE and seen[row] else NONE for row in rows or range(len(seen))], np.int32)

    # A synset that few classes share says most about which of them are alike.
    rarity = np.log(max(int(seen.sum()), 1) / uses)
    others = seen & (seen_rows[:, None] != np.arange(len(seen)))
    similarity = np.where(others, dot_rows(asked * rarity, trained), 0)
    relatives = _normalise_rows((similarity / similarity.max(1, keepdims=True, initial=1e-6)) ** ontology.sharpness)

    concepts = np.column_stack([asked[:, uses >= 2], np.zeros(len(seen_rows))])  # Orbax stores no empty array
    concepts /= np.sqrt(np.maximum(concepts.sum(1, keepdims=True), 1))
    if len(ontology.vectors):
        known = np.array(ontology.vectors, np.float32)
        mean = known[seen].mean(0)
        names = centred(known if vectors is None else vectors, mean)
        by_text = others * np.exp(dot_rows(TEXT_SHARPNESS * names, centred(known, mean)))
        relatives = _normalise_rows(_TEXT_SHARE * _normalise_rows(by_text) + (1 - _TEXT_SHARE) * relatives)
        concepts = np.column_stack([concepts, _NAME_VECTOR_NORM * names])
    return ClassTable(seen_rows, concepts.astype(np.float32), relatives.astype(np.float32))


def centred(vectors: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Subtracts the mean from the vectors, and scales them to unit length."""
    return (vectors - mean) / np.maximum(np.linalg.norm(vectors - mean, axis=-1, keepdims=True), 1e-6)


def _normalise_rows(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-6)


def _membership(lineages: Sequence[Sequence[str]], synsets: Sequence[str]) -> np.ndarray:
    """[lineages, synsets]: 1 where a lineage contains a synset."""
    rows = [[synset in lineage for synset in synsets] for lineage in map(set, lineages)]
    return np.array(rows, np.float32).reshape(len(lineages), len(synsets))


def view_classes(table: ClassTable, classes: Array, hidden: Array | bool = False) -> ClassView:
    """The descriptions of classes [...]. Where `hidden` is true, a class is described as if it were unseen."""
    seen_rows, concepts, relatives = (jnp.asarray(field)[classes] for field in table)
    known = (seen_rows != NONE) & ~jnp.asarray(hidden)
    one_hot = jax.nn.one_hot(seen_rows, relatives.shape[-1])
    return ClassView(known, jnp.where(known[..., None], one_hot, relatives), concepts)


class ClassEncoder(nn.Module):
    """Embeds a class as the sum of learned vectors for its identity (or "unknown" and its relatives) and concepts."""

    dimension: int

    @nn.compact
    def __call__(self, view: ClassView) -> Array:
        parts = jnp.concatenate([view.distribution, view.concepts, ~view.known[..., None]], -1)
        return nn.Dense(self.dimension, use_bias=False, kernel_init=nn.initializers.normal(0.1))(parts)
