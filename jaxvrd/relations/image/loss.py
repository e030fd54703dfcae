"""The losses of an image model's stages after TransE. `earlier` holds the finished stages' parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxvrd.core.arrays import NONE, Array, Params
from jaxvrd.core.errors import require
from jaxvrd.knowledge.classes import ClassTable
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.inputs import MAPPING, ImageModel, Pairs, independent_logits, pair_inputs
from jaxvrd.relations.image.mapping import Mapping, triplet_losses
from jaxvrd.relations.layers import trainable
from jaxvrd.relations.layout import jitter, mirror

NEW_PREDICATE_REHEARSAL_WEIGHT = 0.1  # the weight of "a new predicate is false" on a made-up pair, where it may be true
Batch = tuple[Pairs, Array]  # the pairs, and their predicates [B]


@dataclass(frozen=True, eq=False)
class MappingLoss:
    config: ImageConfig
    model: ImageModel
    table: ClassTable

    def init(self, key: jax.Array, earlier: Params, batch: Batch) -> Params:
        features = pair_inputs(self.model, earlier, self.table, batch[0]).features
        return Mapping(self.config.knowledge.dimension).init(key, features)["params"]

    def __call__(self, params: Params, earlier: Params, batch: Batch, key: jax.Array) -> dict[str, Array]:
        inputs = pair_inputs(self.model, earlier | {MAPPING: params}, self.table, batch[0])
        assert inputs.embedding is not None and inputs.projected is not None
        classes = batch[0].classes.ravel()
        projected = inputs.projected.reshape(len(classes), -1)
        to_classes, to_objects = triplet_losses(
            projected, classes, inputs.embedding.entities, self.config.mapping.margin
        )
        return {"to_classes": to_classes, "to_objects": to_objects}


@dataclass(frozen=True, eq=False)
class HeadLoss:
    config: ImageConfig
    model: ImageModel
    table: ClassTable
    mirrored: Array  # [predicates], from `mirror_map`

    def init(self, key: jax.Array, earlier: Params, batch: Batch) -> Params:
        pairs, labels = batch
        logits, variables = self.model.init_with_output(key, pair_inputs(self.model, earlier, self.table, pairs))
        wanted = (len(labels), self.model.predicates + 1)
        given = getattr(logits, "shape", logits)
        require(given == wanted, f"The model must return logits [B, self.predicates + 1], here {wanted}, not {given}.")
        return trainable(variables)

    def __call__(self, params: Params, earlier: Params, batch: Batch, key: jax.Array) -> dict[str, Array]:
        augment_key, hide_key, dropout_key = jax.random.split(key, 3)
        flip_key, noise_key = jax.random.split(augment_key)
        pairs, labels = batch
        boxes = jitter(pairs.boxes, self.config.jitter * jax.random.normal(noise_key, pairs.boxes.shape))
        if self.config.mirror:
            flipped, labels = self._mirror(jax.random.bernoulli(flip_key, 0.5, (len(boxes),)), labels)
            boxes = jnp.where(flipped[:, None, None], mirror(boxes), boxes)
        hidden = jax.random.bernoulli(hide_key, self.config.class_dropout, pairs.classes.shape)
        inputs = pair_inputs(self.model, earlier, self.table, pairs._replace(boxes=boxes), hidden)
        return self._terms(partial(self.model.apply, {"params": params}, inputs, rngs={"dropout": dropout_key}), labels)

    def _mirror(self, wanted: Array, predicates: Array) -> tuple[Array, Array]:
        """Which of the wanted pairs can be mirrored, and the labels after that."""
        mirrored = jnp.append(self.mirrored, len(self.mirrored))[predicates]
        flipped = wanted & (mirrored >= 0)
        return flipped, jnp.where(flipped, mirrored, predicates)

    def _terms(self, apply: Callable[..., Any], predicates: Array) -> dict[str, Array]:
        return apply(predicates, method="losses")


class MultiLabelLoss(HeadLoss):
    """Its labels are [B, predicates]: 1 where one holds, 0 where it does not, and NONE where nobody judged it."""

    def _mirror(self, wanted: Array, predicates: Array) -> tuple[Array, Array]:
        mirrored = jnp.where(self.mirrored >= 0, predicates[:, self.mirrored], NONE)
        return wanted, jnp.where(wanted[:, None], mirrored, predicates)

    def _terms(self, apply: Callable[..., Any], predicates: Array) -> dict[str, Array]:
        losses = optax.sigmoid_binary_cross_entropy(independent_logits(apply(True)), predicates == 1)
        return {"predicate": jnp.where(predicates == NONE, 0, losses).sum(1).mean()}


class RetrainingBatch(NamedTuple):
    pairs: Pairs
    labels: np.ndarray  # [B, P]: 1, 0, or NONE where the starting model's answer is the target
    rehearsed: np.ndarray  # [B]


@dataclass(frozen=True, eq=False)
class RetrainingLoss:
    """Cross-entropy against the labels where there are any, and elsewhere against the starting model's own answers."""

    config: ImageConfig
    model: ImageModel
    table: ClassTable
    start: Params  # the starting model's head
    new: np.ndarray  # [P], true for the predicates that the starting model lacks

    def __call__(self, params: Params, earlier: Params, batch: RetrainingBatch, key: jax.Array) -> dict[str, Array]:
        pairs, labels, rehearsed = batch
        boxes = jitter(pairs.boxes, self.config.jitter * jax.random.normal(key, pairs.boxes.shape))
        inputs = pair_inputs(self.model, earlier, self.table, pairs._replace(boxes=boxes))
        logits = cast(Array, self.model.apply({"params": params}, inputs))
        before = cast(Array, self.model.apply({"params": self.start}, inputs))
        if self.config.multi_label:
            targets = jnp.where(labels == NONE, jax.nn.sigmoid(independent_logits(before)) * ~self.new, labels)
            weights = jnp.where(rehearsed[:, None] & self.new, NEW_PREDICATE_REHEARSAL_WEIGHT, 1)
            losses = (weights * optax.sigmoid_binary_cross_entropy(independent_logits(logits), targets)).sum(1)
        else:
            outcomes = jnp.pad(labels, ((0, 0), (0, 1)), constant_values=NONE)  # "no relation" is never ruled out
            from_start = jax.nn.softmax(before, where=(outcomes == NONE) & ~np.append(self.new, False))
            from_labels = (outcomes == 1) / jnp.maximum((outcomes == 1).sum(1, keepdims=True), 1)
            targets = jnp.where(from_labels.any(1, keepdims=True), from_labels, from_start)
            losses = optax.softmax_cross_entropy(logits, targets)
        return {"labelled": (losses * ~rehearsed).mean(), "rehearsed": (losses * rehearsed).mean()}
