"""How a class is described to a model, whether or not training has seen it.

A seen class is itself. Any class is also its WordNet concepts, and a mixture of the other seen
classes that resemble it. Training hides a class's identity now and then, so that models learn to
work from the last two alone.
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


class ClassTable(NamedTuple):
    """N classes in terms of a model's C classes and A concepts."""

    own: Array  # [N], the row of a seen class, or NONE
    concepts: Array  # [N, A], 1 / sqrt(their number) at its concepts
    relatives: Array  # [N, C], weights over the other seen classes; zero without WordNet


class ClassView(NamedTuple):
    """What a model is told of some objects' classes."""

    known: Array  # [...], false where the identity is unknown or hidden
    distribution: Array  # [..., C], one-hot if known, else the relatives
    concepts: Array  # [..., A]


def class_table(
    ontology: Ontology, rows: Sequence[int] | None = None, lineages: Sequence[Sequence[str]] | None = None
) -> ClassTable:
    """Describes classes by their rows in the vocabulary (NONE if outside it) and lineages; by default, its own."""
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
    relatives = (similarity / similarity.max(1, keepdims=True, initial=1e-6)) ** ontology.sharpness
    relatives /= np.maximum(relatives.sum(1, keepdims=True), 1e-6)

    concepts = np.column_stack([asked[:, uses >= 2], np.zeros(len(own))])  # Orbax stores no empty array
    concepts /= np.sqrt(np.maximum(concepts.sum(1, keepdims=True), 1))
    return ClassTable(own, concepts.astype(np.float32), relatives.astype(np.float32))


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
