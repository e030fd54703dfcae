"""Shang et al., ACM MM 2017: linear classifiers for the classes and the predicate, trained jointly."""

import flax.linen as nn
import jax.numpy as jnp

from jaxvrd.relations.video.features import pair_tubes, relativity
from jaxvrd.relations.video.inputs import CURRENT, Logits, SegmentModel, WindowInputs, of_pairs


class Linear(SegmentModel):
    @nn.compact
    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        window = inputs.window
        features = inputs.features[:, CURRENT]
        pairs = jnp.concatenate([of_pairs(features, window.pairs), relativity(pair_tubes(window)[0])], -1)
        classes = nn.Dense(inputs.classes.distribution.shape[-1], name="classes")(features)
        return Logits(nn.Dense(self.predicates, name="predicates")(pairs)[None], classes)
