"""Sun et al., ACM MM 2019: one network on the relativity feature, one on the classes' word vectors.

Each has its own loss and shares nothing with the other, so they train separately. Their predictions are averaged.
"""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp

from jaxvrd.core.settings import setting
from jaxvrd.relations.layers import MLP
from jaxvrd.relations.video.features import pair_tubes, relativity
from jaxvrd.relations.video.inputs import CURRENT, Logits, SegmentModel, WindowInputs, of_pairs


class Fusion(SegmentModel):
    NEEDS_VECTORS: ClassVar[bool] = True

    width: int = setting(128, "The width of each network's hidden layer.", 1)

    @nn.compact
    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        assert inputs.vectors is not None
        views = {
            "motion": relativity(pair_tubes(inputs.window)[0]),
            "words": of_pairs(inputs.vectors[:, CURRENT], inputs.window.pairs),
        }
        hidden = {name: MLP(self.width, 1, name=f"{name}_hidden")(view) for name, view in views.items()}
        return Logits(jnp.stack([nn.Dense(self.predicates, name=name)(values) for name, values in hidden.items()]))
