"""How a class is described to a model, whether or not training has seen it.

A seen class is itself. Any class is also its WordNet concepts, and a mixture of the other seen
classes that resemble it. Training hides a class's identity now and then, so that models learn to
work from the last two alone.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.geometry import Array

UNKNOWN = -1


class ClassTable(NamedTuple):
    own: Array  # [N], the row of a seen class, or UNKNOWN
    concepts: Array  # [N, A], 1 / sqrt(their number) at its concepts
    relatives: Array  # [N, C], weights over the other seen classes; zero without WordNet


class ClassView(NamedTuple):
    known: Array  # [...], false where the identity is unknown or hidden
    distribution: Array  # [..., C], one-hot if known, else the relatives
    concepts: Array  # [..., A]


@dataclass(frozen=True)
class Ontology:
    """What a model knows of its classes. It is stored in the workdir."""

    seen: Sequence[bool]  # [C], whether a class has training rows
    lineages: Sequence[Sequence[str]]  # [C], its synset and hypernyms
    sharpness: float  # the power of similarity that weighs relatives

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(
            synset for seen, lineage in zip(self.seen, self.lineages, strict=True) if seen for synset in lineage
        )

    def table(self, rows: Sequence[int], lineages: Sequence[Sequence[str]]) -> ClassTable:
        """Describes classes by their rows in the vocabulary (UNKNOWN if outside it) and their lineages."""
        synsets = sorted(self._uses)
        uses = np.array([self._uses[synset] for synset in synsets], np.float32)
        asked, trained = (_membership(group, synsets) for group in (lineages, self.lineages))
        own = np.array([row if row != UNKNOWN and self.seen[row] else UNKNOWN for row in rows], np.int32)

        # A synset that few classes share says most about which of them are alike.
        rarity = np.log(max(sum(self.seen), 1) / uses)
        shared = (asked * rarity) @ trained.T
        others = np.array(self.seen) & (own[:, None] != np.arange(len(self.seen)))
        similarity = np.where(others, shared, 0)
        relatives = (similarity / similarity.max(1, keepdims=True, initial=1e-6)) ** self.sharpness
        relatives /= np.maximum(relatives.sum(1, keepdims=True), 1e-6)

        concepts = np.column_stack([asked[:, uses >= 2], np.zeros(len(own))])  # Orbax stores no empty array
        concepts /= np.sqrt(np.maximum(concepts.sum(1, keepdims=True), 1))
        return ClassTable(own, concepts.astype(np.float32), relatives.astype(np.float32))

    def own_table(self) -> ClassTable:
        return self.table(range(len(self.seen)), self.lineages)


def _membership(lineages: Sequence[Sequence[str]], synsets: Sequence[str]) -> np.ndarray:
    rows = [[synset in lineage for synset in synsets] for lineage in map(set, lineages)]
    return np.array(rows, np.float32).reshape(len(lineages), len(synsets))


def view_classes(table: ClassTable, classes: Array, hidden: Array = False) -> ClassView:
    own, concepts, relatives = (jnp.asarray(field)[classes] for field in table)
    known = (own != UNKNOWN) & ~jnp.asarray(hidden)
    return ClassView(known, jnp.where(known[..., None], jax.nn.one_hot(own, relatives.shape[-1]), relatives), concepts)


class ClassEncoder(nn.Module):
    """A class's own vector, or the shared unknown one and its relatives', plus its concepts' vectors."""

    dimension: int

    @nn.compact
    def __call__(self, view: ClassView) -> Array:
        parts = jnp.concatenate([view.distribution, view.concepts, ~view.known[..., None]], -1)
        return nn.Dense(self.dimension, use_bias=False, kernel_init=nn.initializers.normal(0.1))(parts)
