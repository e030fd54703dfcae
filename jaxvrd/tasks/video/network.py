"""A segment predictor's modules joined into one function of all its stages' parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import flax.linen as nn
import jax.numpy as jnp

from jaxvrd.geometry import Array
from jaxvrd.knowledge.classes import ClassTable, view_classes
from jaxvrd.records import Vocabulary
from jaxvrd.relations.layers import find_model, standardise
from jaxvrd.relations.video.inputs import SegmentModel, Window, WindowInputs
from jaxvrd.tasks.configs import VideoConfig
from jaxvrd.tasks.knowledge import trained_embedding
from jaxvrd.training.stage import Params

PREDICTOR = "predictor"


@dataclass(frozen=True, eq=False)
class Network:
    config: VideoConfig
    vocabulary: Vocabulary
    word_vectors: Array | None = None  # [C, W]

    @cached_property
    def model(self) -> SegmentModel:
        kind = find_model("jaxvrd.relations.video.models", self.config.model.name)
        return kind(self.config.model, len(self.vocabulary.predicates))

    def inputs(self, params: Params, table: ClassTable, window: Window, hidden: Array = False) -> WindowInputs:
        classes = view_classes(table, window.classes, hidden)
        looks = [] if window.appearance is None else [standardise(window.appearance)]
        embedding = trained_embedding(params, self.vocabulary)
        vectors = self.word_vectors if self.word_vectors is not None else embedding and embedding.entities
        features = jnp.concatenate([classes.distribution, *looks], -1)
        return WindowInputs(window, classes, features, None if vectors is None else classes.distribution @ vectors)

    def predict(self, params: Params, table: ClassTable, window: Window) -> tuple[Array, Array | None]:
        """Probabilities of the predicates [B, P, predicates] and, if the model gives them, of the classes [B, K, C]."""
        logits: Any = self.model.apply({"params": params[PREDICTOR]}, self.inputs(params, table, window))
        return nn.sigmoid(logits.predicates).mean(0), None if logits.classes is None else nn.softmax(logits.classes)
