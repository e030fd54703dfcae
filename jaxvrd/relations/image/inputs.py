"""What every image model is given, and the interface that it offers."""

from typing import ClassVar, NamedTuple

import chex
import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.geometry import enclosing
from jaxvrd.knowledge.classes import ClassTable, ClassView, view_classes
from jaxvrd.knowledge.transe import Embedding, trained_embedding
from jaxvrd.relations.image.mapping import Mapping
from jaxvrd.relations.layers import RelationModel, standardise
from jaxvrd.relations.layout import box_offsets

MAPPING, HEAD = "mapping", "head"  # the stages after TransE
WORDS = "words"  # the fixed word vectors, among the stages' parameters
_IMPOSSIBLE_LOGIT = -1e9  # for "no relation", in a model that has no such outcome


class Pairs(NamedTuple):
    """A batch of (subject, object) pairs."""

    classes: Array  # [B, 2]
    boxes: Array  # [B, 2, 4]
    appearance: Array | None  # [B, 2, D]
    union: Array | None = None  # [B, D], the features of the box around both


class PairInputs(NamedTuple):
    """The argument of an `ImageModel`."""

    classes: ClassView  # [B, 2, ...]
    boxes: Array  # [B, 2, 4]
    appearance: Array | None  # [B, 2, D], standardised
    features: Array  # [B, 2, F]: the appearance, or else the class distribution, and the box against its partner's
    embedding: Embedding | None  # None without a graph
    projected: Array | None  # [B, 2, dimension], the mapping's output
    union: Array | None = None  # [B, D], standardised, for a model that `SEES_UNION`
    words: Embedding | None = None  # unit vectors of the classes' and predicates' names, for one that `NEEDS_WORDS`


class ImageModel(RelationModel):
    """The base of an image model, which maps `PairInputs` to logits [B, predicates + 1]. The last is "no relation".

    Its fields are its settings.

    Example:
        >>> from jaxvrd.relations.layout import pair_layout
        >>> class LayoutOnly(ImageModel):
        ...     width: int = 64
        ...
        ...     @nn.compact
        ...     def __call__(self, inputs, train=False):
        ...         hidden = nn.relu(nn.Dense(self.width)(pair_layout(inputs.boxes[:, 0], inputs.boxes[:, 1])))
        ...         return nn.Dense(self.predicates + 1)(hidden)
        >>> load_config("demo", {"model.name": LayoutOnly, "model.width": 32}).model.width
        32
    """

    KIND: ClassVar[str] = "image"
    HAS_HEAD: ClassVar[bool] = True  # false if the graph and the mapping are all that it learns
    NAMES_OBJECTS: ClassVar[bool] = False  # true if, given pixels, an object's class is its nearest class node
    SEES_UNION: ClassVar[bool] = False  # true if it takes the features of the box around a pair, not of each object
    NEEDS_WORDS: ClassVar[bool] = False

    def __call__(self, inputs: PairInputs, train: bool = False) -> Array:
        raise NotImplementedError

    def losses(self, inputs: PairInputs, predicates: Array) -> dict[str, Array]:
        """The terms of its loss on pairs with these predicates [B]. A model may have its own."""
        return {"predicate": optax.softmax_cross_entropy_with_integer_labels(self(inputs, True), predicates).mean()}

    @nn.nowrap
    def scores(self, logits: Array) -> tuple[Array, Array]:
        """Each predicate's probability [B, predicates] if a pair is related, and the probability [B] that it is."""
        return nn.softmax(logits[:, :-1]), nn.sigmoid(nn.logsumexp(logits[:, :-1], 1) - logits[:, -1])


def independent_logits(logits: Array) -> Array:
    """[B, predicates]: in a multi-label model, each predicate competes with "no relation" alone."""
    return logits[:, :-1] - logits[:, -1:]


def without_no_relation(logits: Array) -> Array:
    """Appends an impossible "no relation" to logits [B, predicates], for a model that takes all pairs as related."""
    return jnp.pad(logits, ((0, 0), (0, 1)), constant_values=_IMPOSSIBLE_LOGIT)


def union_boxes(boxes: np.ndarray) -> np.ndarray:
    """[n, 4]: the whole pixels around pairs of boxes [n, 2, 4]."""
    return enclosing(boxes[:, 0], boxes[:, 1]).round() + 0.0  # no -0.0, whose bytes would differ in a cache's key


def pair_inputs(
    model: ImageModel, params: Params, table: ClassTable, pairs: Pairs, hidden: Array | bool = False
) -> PairInputs:
    """Runs the stages before the head. `params` are by stage, and `hidden` marks the classes to treat as unseen."""
    chex.assert_shape(pairs.classes, (None, 2))
    chex.assert_shape(pairs.boxes, (len(pairs.classes), 2, 4))
    classes = view_classes(table, pairs.classes, hidden)
    appearance = None if pairs.appearance is None else standardise(pairs.appearance)
    offsets = box_offsets(pairs.boxes, pairs.boxes[:, ::-1])
    features = jnp.concatenate([classes.distribution if appearance is None else appearance, offsets], -1)
    embedding = trained_embedding(params, model.vocabulary)
    projected = None
    if embedding and MAPPING in params:
        projected = jnp.asarray(Mapping(embedding.entities.shape[1]).apply({"params": params[MAPPING]}, features))
    union = None if pairs.union is None else standardise(pairs.union)
    words = Embedding(**params[WORDS]) if WORDS in params else None
    return PairInputs(classes, pairs.boxes, appearance, features, embedding, projected, union, words)
