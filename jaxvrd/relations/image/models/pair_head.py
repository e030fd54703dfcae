"""The default: a head over both objects' embeddings and the geometry of the pair."""

import flax.linen as nn
import jax.numpy as jnp

from jaxvrd.core.arrays import Array
from jaxvrd.core.settings import setting
from jaxvrd.knowledge.classes import ClassEncoder
from jaxvrd.relations.image.inputs import ImageModel, PairInputs
from jaxvrd.relations.layers import MLP
from jaxvrd.relations.layout import pair_layout


class PairHead(ImageModel):
    width: int = setting(256, "The width of the hidden layers.", 2)
    layers: int = setting(2, "The number of hidden layers.", 1)
    class_width: int = setting(64, "The size of a class's vector.", 1)
    dropout: float = setting(0.2, "After each hidden layer.", 0, 0.95)

    @nn.compact
    def __call__(self, inputs: PairInputs, train: bool = False) -> Array:
        objects = ClassEncoder(self.class_width, name="classes")(inputs.classes)
        if inputs.embedding is not None and inputs.projected is not None:
            graph = jnp.concatenate([inputs.classes.distribution @ inputs.embedding.entities, inputs.projected], -1)
            objects += nn.Dense(self.class_width, use_bias=False, name="graph")(graph)
        if inputs.appearance is not None:
            appearance = MLP(self.class_width, 1, self.dropout, name="looks")(inputs.appearance, train)
            objects = jnp.concatenate([objects, appearance], -1)
        layout = MLP(self.width // 2, 1, name="layout")(pair_layout(inputs.boxes[:, 0], inputs.boxes[:, 1]))
        joined = jnp.concatenate([objects[:, 0], objects[:, 1], objects[:, 0] * objects[:, 1], layout], -1)
        hidden = MLP(self.width, self.layers, self.dropout, name="hidden")(joined, train)
        return nn.Dense(self.predicates + 1, name="logits")(hidden)
