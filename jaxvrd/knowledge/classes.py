"""How a class is described to a model, whether or not training has seen it.

A seen class is itself. Any class is also its WordNet concepts, the vector of its name, and a mixture
of the other seen classes that resemble it by those two. Training hides a class's identity now and
then, so that models learn to work from the rest alone.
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

# Chosen by how well a class's relatives predict its rows in VRD's training split.
TEXT_SHARPNESS, _TEXT_SHARE = 12, 0.7
_TEXT_LENGTH = 4  # of a name's vector. A long one is learned faster than the class's own, and so comes to carry more.


class ClassTable(NamedTuple):
    """N classes in terms of a model's C classes and A concepts."""

    own: Array  # [N], the row of a seen class, or NONE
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
    """Describes classes by their rows in the vocabulary (or NONE), lineages and vectors; by default, its own."""
    seen = np.array(ontology.seen)
    counts = Counter(synset for row in np.flatnonzero(seen).tolist() for synset in ontology.lineages[row])
    synsets = sorted(counts)
    uses = np.array([counts[synset] for synset in synsets], np.float32)
    asked, trained = (_membership(group, synsets) for group in (lineages or ontology.lineages, ontology.lineages))
    own = np.array([row if row != NONE and seen[row] else NONE for row in rows or range(len(seen))], np.int32)

    # A synset that few classes share says most about which of them are alike.
    rarity = np.log(max(int(seen.sum()), 1) / uses)
    others = seen & (own[:, None] != np.arange(len(seen)))
    similarity = np.where(others, (asked * rarity) @ trained.T, 0)
    relatives = _shares((similarity / similarity.max(1, keepdims=True, initial=1e-6)) ** ontology.sharpness)

    concepts = np.column_stack([asked[:, uses >= 2], np.zeros(len(own))])  # Orbax stores no empty array
    concepts /= np.sqrt(np.maximum(concepts.sum(1, keepdims=True), 1))
    if len(ontology.vectors):
        known = np.array(ontology.vectors, np.float32)
        mean = known[seen].mean(0)
        names, known = centred(known if vectors is None else vectors, mean), centred(known, mean)
        by_text = others * np.exp(TEXT_SHARPNESS * names @ known.T)
        relatives = _shares(_TEXT_SHARE * _shares(by_text) + (1 - _TEXT_SHARE) * relatives)
        concepts = np.column_stack([concepts, _TEXT_LENGTH * names])
    return ClassTable(own, concepts.astype(np.float32), relatives.astype(np.float32))


def centred(vectors: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Unit vectors, less what all names have in common."""
    return (vectors - mean) / np.maximum(np.linalg.norm(vectors - mean, axis=-1, keepdims=True), 1e-6)


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(1, keepdims=True), 1e-6)


def _membership(lineages: Sequence[Sequence[str]], synsets: Sequence[str]) -> np.ndarray:
    rows = [[synset in lineage for synset in synsets] for lineage in map(set, lineages)]
    return np.array(rows, np.float32).reshape(len(lineages), len(synsets))


def view_classes(table: ClassTable, classes: Array, hidden: Array | bool = False) -> ClassView:
    """The descriptions of classes [...]. Where `hidden` is true, a class is described as if it were unseen."""
    own, concepts, relatives = (jnp.asarray(field)[classes] for field in table)
    known = (own != NONE) & ~jnp.asarray(hidden)
    return ClassView(known, jnp.where(known[..., None], jax.nn.one_hot(own, relatives.shape[-1]), relatives), concepts)


class ClassEncoder(nn.Module):
    """A class's own vector, or the shared unknown one and its relatives', plus its concepts' vectors."""

    dimension: int

    @nn.compact
    def __call__(self, view: ClassView) -> Array:
        parts = jnp.concatenate([view.distribution, view.concepts, ~view.known[..., None]], -1)
        return nn.Dense(self.dimension, use_bias=False, kernel_init=nn.initializers.normal(0.1))(parts)
