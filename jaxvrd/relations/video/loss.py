"""The loss of a segment predictor. `earlier` holds TransE's parameters, if there is a graph."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxvrd.association.siamese import same_object_logits
from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.errors import require
from jaxvrd.core.records import FRAMES
from jaxvrd.knowledge.classes import ClassTable
from jaxvrd.relations.layers import trainable
from jaxvrd.relations.layout import jitter, mirror
from jaxvrd.relations.video.config import VideoConfig
from jaxvrd.relations.video.inputs import CURRENT, Logits, SegmentModel, Window, rows_of, window_inputs

_KNOTS = 5  # of the drift within a segment
Batch = tuple[Window, Array, Array]  # and its pairs' labels [B, P, predicates], and which pairs are real [B, P]


@dataclass(frozen=True, eq=False)
class PredictorLoss:
    config: VideoConfig
    model: SegmentModel
    table: ClassTable
    word_vectors: Array | None
    mirrored: Array  # [predicates], from `mirror_map`

    def init(self, key: jax.Array, earlier: Params, batch: Batch) -> Params:
        inputs = window_inputs(self.model, earlier, self.table, self.word_vectors, jax.tree.map(jnp.asarray, batch[0]))
        logits, variables = self.model.init_with_output(key, inputs)
        require(
            isinstance(logits, Logits) and logits.predicates.shape[1:] == batch[1].shape,
            f"The model must return Logits with predicates [n, B, P, self.predicates], here {(1, *batch[1].shape)}.",
        )
        return trainable(variables)

    def __call__(self, params: Params, earlier: Params, batch: Batch, key: jax.Array) -> dict[str, Array]:
        augment_key, hide_key, dropout_key = jax.random.split(key, 3)
        window, labels = self._augment(augment_key, *batch[:2])
        hidden = jax.random.bernoulli(hide_key, self.config.class_dropout, (len(labels), len(self.table.own)))
        inputs = window_inputs(
            self.model, earlier, self.table, self.word_vectors, window, rows_of(hidden, window.classes)
        )
        logits: Any = self.model.apply({"params": params}, inputs, True, rngs={"dropout": dropout_key})
        losses = optax.sigmoid_binary_cross_entropy(logits.predicates, labels).sum((0, -1))
        terms: dict[str, Array] = {"predicate": jnp.mean(losses, where=batch[2])}
        if logits.classes is not None:
            losses = optax.softmax_cross_entropy_with_integer_labels(logits.classes, window.classes[:, CURRENT])
            terms["class"] = jnp.mean(losses, where=window.track[:, CURRENT] >= 0)
        if logits.embeddings is not None:
            terms["identity"] = _identity_loss(logits.embeddings, window.track)
        return terms

    def _augment(self, key: jax.Array, window: Window, labels: Array) -> tuple[Window, Array]:
        """Makes some windows as unsteady as a tracker's, and mirrors half of them."""
        flip_key, noise_key = jax.random.split(key)
        boxes, count = window.boxes, len(labels)
        if self.config.jitter:
            boxes = _unsteady(noise_key, boxes, self.config.jitter)
        if self.config.mirror:
            named = self.mirrored >= 0
            flipped = jax.random.bernoulli(flip_key, 0.5, (count,)) & ~(labels & ~named).any((1, 2))
            boxes = jnp.where(flipped[:, None, None, None, None], mirror(boxes), boxes)
            labels = jnp.where(flipped[:, None, None], labels[..., jnp.maximum(self.mirrored, 0)] & named, labels)
        return window._replace(boxes=boxes), labels


def _identity_loss(embeddings: Array, tracks: Array) -> Array:
    """Whether a current tracklet and one of a neighbouring segment are one object. Both answers weigh alike."""
    earlier, later = embeddings[:, :-1], embeddings[:, 1:]
    same = tracks[:, :-1, :, None] == tracks[:, 1:, None]
    real = (tracks[:, :-1, :, None] >= 0) & (tracks[:, 1:, None] >= 0)
    losses = optax.sigmoid_binary_cross_entropy(same_object_logits(earlier, later), same)
    matched, apart = (losses.sum(where=rows) / jnp.maximum(rows.sum(), 1) for rows in (real & same, real & ~same))
    return matched + apart


def _unsteady(key: jax.Array, boxes: Array, noise: float) -> Array:
    """Gives boxes [B, ..., 30, 4] a detector's errors: an offset, a drift, and jitter from frame to frame.

    Most windows get little of it, so that clean boxes stay familiar.
    """
    level_key, error_key = jax.random.split(key)
    levels = noise * jnp.square(jax.random.uniform(level_key, (len(boxes),) + (1,) * (boxes.ndim - 1)))
    errors = jax.random.normal(error_key, (*boxes.shape[:-2], 1 + _KNOTS + FRAMES, 4))
    offset, knots, frames = jnp.split(errors, [1, 1 + _KNOTS], -2)
    between = np.maximum(1 - np.abs(np.linspace(0, _KNOTS - 1, FRAMES)[:, None] - np.arange(_KNOTS)), 0)
    return jitter(boxes, levels * (2.5 * offset + 1.5 * between @ knots + frames))
