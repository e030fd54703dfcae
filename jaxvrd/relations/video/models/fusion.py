"""Sun et al., ACM MM 2019: one network on the relativity feature, one on the classes' word vectors.

Each has its own loss and shares nothing with the other, so they train separately. Their predictions are averaged.
"""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp

from jaxvrd.relations.layers import Perceptron
from jaxvrd.relations.video.inputs import CURRENT, Logits, SegmentModel, WindowInputs, of_pairs
from jaxvrd.relations.video.relativity import pair_tubes, relativity


class Model(SegmentModel):
    NEEDS_VECTORS: ClassVar[bool] = True

    @nn.compact
    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        assert inputs.vectors is not None
        views = {
            "motion": relativity(pair_tubes(inputs.window)[0]),
            "words": of_pairs(inputs.vectors[:, CURRENT], inputs.window.pairs),
        }
        hidden = {name: Perceptron(self.config.width, 1, name=f"{name}_hidden")(view) for name, view in views.items()}
        return Logits(jnp.stack([nn.Dense(self.predicates, name=name)(values) for name, values in hidden.items()]))
