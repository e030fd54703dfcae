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

_DRIFT_KNOTS = 5  # the points in a segment between which the simulated drift is interpolated
Batch = tuple[Window, Array, Array]  # the windows, their labels [B, P, predicates], and a mask of real pairs [B, P]


@dataclass(frozen=True, eq=False)
class PredictorLoss:
    config: VideoConfig
    model: SegmentModel
    table: ClassTable
    word_vectors: Array | None
    mirrored: Array  # [predicates], from `mirror_map`

    def init(self, key: jax.Array, earlier: Params, batch: Batch) -> Params:
        window, labels, _ = batch
        inputs = window_inputs(self.model, earlier, self.table, self.word_vectors, jax.tree.map(jnp.asarray, window))
        logits, variables = self.model.init_with_output(key, inputs)
        require(
            isinstance(logits, Logits) and logits.predicates.shape[1:] == labels.shape,
            f"The model must return Logits with predicates [n, B, P, self.predicates], here {(1, *labels.shape)}.",
        )
        return trainable(variables)

    def __call__(self, params: Params, earlier: Params, batch: Batch, key: jax.Array) -> dict[str, Array]:
        augment_key, hide_key, dropout_key = jax.random.split(key, 3)
        window, labels, pair_mask = batch
        window, labels = self._augment(augment_key, window, labels)
        class_count = len(self.table.seen_rows)
        hidden_classes = jax.random.bernoulli(hide_key, self.config.class_dropout, (len(labels), class_count))
        hidden = rows_of(hidden_classes, window.classes)
        inputs = window_inputs(self.model, earlier, self.table, self.word_vectors, window, hidden)
        logits: Any = self.model.apply({"params": params}, inputs, True, rngs={"dropout": dropout_key})
        losses = optax.sigmoid_binary_cross_entropy(logits.predicates, labels).sum((0, -1))
        terms: dict[str, Array] = {"predicate": jnp.mean(losses, where=pair_mask)}
        if logits.classes is not None:
            losses = optax.softmax_cross_entropy_with_integer_labels(logits.classes, window.classes[:, CURRENT])
            terms["class"] = jnp.mean(losses, where=window.track[:, CURRENT] >= 0)
        if logits.embeddings is not None:
            terms["identity"] = _identity_loss(logits.embeddings, window.track)
        return terms

    def _augment(self, key: jax.Array, window: Window, labels: Array) -> tuple[Window, Array]:
        """Adds a tracker's noise to the boxes and mirrors half of the windows, as the config says."""
        flip_key, noise_key = jax.random.split(key)
        boxes = window.boxes
        if self.config.jitter:
            boxes = _add_tracker_noise(noise_key, boxes, self.config.jitter)
        if self.config.mirror:
            has_mirror = self.mirrored >= 0
            can_flip = ~(labels & ~has_mirror).any((1, 2))
            flipped = jax.random.bernoulli(flip_key, 0.5, (len(labels),)) & can_flip
            boxes = jnp.where(flipped[:, None, None, None, None], mirror(boxes), boxes)
            mirrored_labels = labels[..., jnp.maximum(self.mirrored, 0)] & has_mirror
            labels = jnp.where(flipped[:, None, None], mirrored_labels, labels)
        return window._replace(boxes=boxes), labels


def _identity_loss(embeddings: Array, tracks: Array) -> Array:
    """Cross-entropy on whether two tracklets of adjacent segments are one object. Both answers get equal weight."""
    earlier, later = embeddings[:, :-1], embeddings[:, 1:]
    same = tracks[:, :-1, :, None] == tracks[:, 1:, None]
    real = (tracks[:, :-1, :, None] >= 0) & (tracks[:, 1:, None] >= 0)
    losses = optax.sigmoid_binary_cross_entropy(same_object_logits(earlier, later), same)
    matched, apart = (losses.sum(where=rows) / jnp.maximum(rows.sum(), 1) for rows in (real & same, real & ~same))
    return matched + apart


def _add_tracker_noise(key: jax.Array, boxes: Array, noise: float) -> Array:
    """Gives boxes [B, ..., 30, 4] a detector's errors: an offset, a drift, and jitter from frame to frame.

    Most windows get little of it, so that clean boxes stay familiar.
    """
    level_key, error_key = jax.random.split(key)
    levels = noise * jnp.square(jax.random.uniform(level_key, (len(boxes),) + (1,) * (boxes.ndim - 1)))
    errors = jax.random.normal(error_key, (*boxes.shape[:-2], 1 + _DRIFT_KNOTS + FRAMES, 4))
    offset, knots, frames = jnp.split(errors, [1, 1 + _DRIFT_KNOTS], -2)
    frame_places = np.linspace(0, _DRIFT_KNOTS - 1, FRAMES)
    interpolation = np.maximum(1 - np.abs(frame_places[:, None] - np.arange(_DRIFT_KNOTS)), 0)  # [frames, knots]
    return jitter(boxes, levels * (2.5 * offset + 1.5 * interpolation @ knots + frames))
