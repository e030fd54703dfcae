"""An image model's modules joined into one function of all its stages' parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax.numpy as jnp

from jaxvrd.geometry import Array
from jaxvrd.knowledge.classes import ClassTable, view_classes
from jaxvrd.records import Vocabulary
from jaxvrd.relations.image.inputs import ImageModel, PairInputs, Pairs, visual_inputs
from jaxvrd.relations.image.mapping import Mapping, nearest_class
from jaxvrd.relations.layers import find_model
from jaxvrd.tasks.configs import ImageConfig
from jaxvrd.tasks.knowledge import trained_embedding
from jaxvrd.training.stage import Params

MAPPING, HEAD = "mapping", "head"


@dataclass(frozen=True)
class Network:
    config: ImageConfig
    vocabulary: Vocabulary

    @cached_property
    def model(self) -> ImageModel:
        kind = find_model("jaxvrd.relations.image.models", self.config.model.name)
        return kind(self.config.model, len(self.vocabulary.predicates))

    @property
    def mapping(self) -> Mapping:
        return Mapping(self.config.knowledge.dimension)

    @property
    def names_objects(self) -> bool:
        return self.model.NAMES_OBJECTS and self.config.appearance != "none"

    def inputs(self, params: Params, table: ClassTable, pairs: Pairs, hidden: Array = False) -> PairInputs:
        inputs = visual_inputs(pairs, view_classes(table, pairs.classes, hidden))
        projected = self.mapping.apply({"params": params[MAPPING]}, inputs.features) if MAPPING in params else None
        return inputs._replace(embedding=trained_embedding(params, self.vocabulary), projected=projected)

    def predict(self, params: Params, table: ClassTable, pairs: Pairs) -> tuple[Array, Array]:
        """Logits [B, predicates + 1], and classes [B, 2]: those given, unless the model names objects itself."""
        inputs: Any = self.inputs(params, table, pairs)
        logits = self.model.apply({"params": params.get(HEAD, {})}, inputs)
        named = nearest_class(inputs.projected, inputs.embedding.entities) if self.names_objects else pairs.classes
        return logits, jnp.asarray(named)
