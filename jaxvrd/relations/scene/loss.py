"""The losses of a scene model: from scratch, and when a trained one is taught more."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxvrd.core.arrays import NONE, Array, Params
from jaxvrd.core.errors import require
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.loss import NEW_PREDICATE_REHEARSAL_WEIGHT
from jaxvrd.relations.layers import trainable
from jaxvrd.relations.layout import jitter
from jaxvrd.relations.scene.inputs import NameTable, SceneInputs, SceneModel, Scenes, scene_inputs

CANDIDATE = 2  # a label: one of the pairs that have it shows the predicate, but the annotation does not say which


class SceneBatch(NamedTuple):
    scenes: Scenes
    labels: Array  # [B, M, Q]: 1, 0, CANDIDATE, or NONE if not judged
    weights: Array  # [B, M, Q]: how many relations of its picture each stands for; 0 in padding
    rehearsed: Array  # [B], whether a scene is made up


def settled(labels: Array, logits: Array, pairs: Array) -> Array:
    """Resolves CANDIDATE in labels [B, M, Q]: 1 for the best pair, 0 for its subject's other pairs, else NONE."""
    xp = logits.__array_namespace__()
    candidates = labels == CANDIDATE
    best = xp.where(candidates, logits, -np.inf).argmax(1, keepdims=True)
    subjects = pairs[..., :1]
    same_subject = subjects == xp.take_along_axis(xp.broadcast_to(subjects, labels.shape), best, axis=1)
    is_best = xp.arange(labels.shape[1])[:, None] == best
    resolved = xp.where(same_subject, is_best, NONE)
    return xp.where(candidates, resolved, labels)


@dataclass(frozen=True, eq=False)
class SceneLoss:
    """Binary cross-entropy on whatever was judged."""

    config: ImageConfig
    model: SceneModel
    table: NameTable

    def init(self, key: jax.Array, earlier: Params, batch: SceneBatch) -> Params:
        logits, variables = self.model.init_with_output(key, scene_inputs(self.table, batch.scenes))
        wanted = batch.labels.shape
        given = getattr(logits, "shape", logits)
        require(given == wanted, f"The model must return logits [B, M, Q], here {wanted}, not {given}.")
        return trainable(variables)

    def __call__(self, params: Params, earlier: Params, batch: SceneBatch, key: jax.Array) -> dict[str, Array]:
        input_key, dropout_key = jax.random.split(key)
        inputs = self._augmented(batch.scenes, input_key)
        logits: Any = self.model.apply({"params": params}, inputs, True, rngs={"dropout": dropout_key})
        labels = settled(batch.labels, logits, inputs.pairs)
        losses = optax.sigmoid_binary_cross_entropy(logits, labels == 1) * batch.weights
        return {"predicate": jnp.where(labels == NONE, 0, losses).sum(-1).mean()}

    def _augmented(self, scenes: Scenes, key: jax.Array) -> SceneInputs:
        noise_key, class_key, predicate_key = jax.random.split(key, 3)
        boxes = jitter(scenes.boxes, self.config.jitter * jax.random.normal(noise_key, scenes.boxes.shape))
        hidden_classes = jax.random.bernoulli(class_key, self.config.class_dropout, scenes.labels.shape)
        hidden_predicates = jax.random.bernoulli(predicate_key, self.config.predicate_dropout, scenes.predicates.shape)
        return scene_inputs(self.table, scenes._replace(boxes=boxes), hidden_classes, hidden_predicates)


@dataclass(frozen=True, eq=False)
class TeachingLoss(SceneLoss):
    """Cross-entropy against the labels where there are any, and elsewhere against the starting model's answers."""

    start: Params
    new: np.ndarray  # [P], the taught predicates that it had no weights for

    def __call__(self, params: Params, earlier: Params, batch: SceneBatch, key: jax.Array) -> dict[str, Array]:
        inputs = self._augmented(batch.scenes, key)
        logits: Any = self.model.apply({"params": params}, inputs)
        before: Any = self.model.apply({"params": self.start}, inputs._replace(judged=inputs.judged & ~self.new))
        labels = settled(batch.labels, logits, inputs.pairs)
        new = jnp.asarray(self.new)[batch.scenes.predicates][:, None]
        targets = jnp.where(labels == NONE, jax.nn.sigmoid(before) * ~new, labels)
        weights = batch.weights * jnp.where((labels == NONE) & new, NEW_PREDICATE_REHEARSAL_WEIGHT, 1)
        losses = (optax.sigmoid_binary_cross_entropy(logits, targets) * weights).sum((1, 2))
        pairs = batch.weights.max(-1).sum(-1)

        def mean(scenes: Array) -> Array:
            return (losses * scenes).sum() / jnp.maximum((pairs * scenes).sum(), 1)

        return {"labelled": mean(~batch.rehearsed), "rehearsed": mean(batch.rehearsed)}
