"""The default: a head over both objects' embeddings and the geometry of the pair."""

import flax.linen as nn
import jax.numpy as jnp

from jaxvrd.geometry import Array
from jaxvrd.knowledge.classes import ClassEncoder
from jaxvrd.relations.image.inputs import ImageModel, PairInputs
from jaxvrd.relations.layers import Perceptron
from jaxvrd.relations.layout import pair_layout


class Model(ImageModel):
    @nn.compact
    def __call__(self, inputs: PairInputs, train: bool = False) -> Array:
        config = self.config
        objects = ClassEncoder(config.class_width, name="classes")(inputs.classes)
        if inputs.embedding is not None and inputs.projected is not None:
            graph = jnp.concatenate([inputs.classes.distribution @ inputs.embedding.entities, inputs.projected], -1)
            objects += nn.Dense(config.class_width, use_bias=False, name="graph")(graph)
        if inputs.appearance is not None:
            looks = Perceptron(config.class_width, 1, config.dropout, name="looks")(inputs.appearance, train)
            objects = jnp.concatenate([objects, looks], -1)
        layout = Perceptron(config.width // 2, 1, name="layout")(pair_layout(inputs.boxes[:, 0], inputs.boxes[:, 1]))
        joined = jnp.concatenate([objects[:, 0], objects[:, 1], objects[:, 0] * objects[:, 1], layout], -1)
        hidden = Perceptron(config.width, config.layers, config.dropout, name="hidden")(joined, train)
        return nn.Dense(self.predicates + 1, name="logits")(hidden)
