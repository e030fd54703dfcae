"""VRD-GCN (Qian et al., ACM MM 2019): messages over a geometry graph and an appearance graph.

The layer's details are recalled, not checked against that paper.
"""

import flax.linen as nn
import jax.numpy as jnp

from jaxvrd.core.geometry import viou
from jaxvrd.core.settings import setting
from jaxvrd.relations.video.features import pair_tubes, relativity
from jaxvrd.relations.video.inputs import Logits, SegmentModel, WindowInputs, current, nodes, of_pairs


class VrdGcn(SegmentModel):
    graph_layers: int = setting(3, "Rounds of message passing.", 0)
    graph_width: int = setting(128, "The size of a tracklet's vector.", 1)

    @nn.compact
    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        window = inputs.window
        width = self.graph_width
        real = nodes(window.track)[:, None] >= 0
        tubes = nodes(window.boxes)
        overlaps = viou(tubes[:, :, None], tubes[:, None]) * real
        geometry = overlaps / jnp.maximum(overlaps.sum(-1, keepdims=True), 1e-6)
        values = nn.Dense(width, name="embedding")(nodes(inputs.features))
        for _ in range(self.graph_layers):
            affinities = nn.Dense(width)(values) @ nn.Dense(width)(values).swapaxes(1, 2) / width**0.5
            appearance = nn.softmax(jnp.where(real, affinities, -1e9))
            messages = geometry @ nn.Dense(width, use_bias=False)(values)
            messages += appearance @ nn.Dense(width, use_bias=False)(values)
            values = nn.LayerNorm()(nn.relu(values + messages))
        pairs = jnp.concatenate([of_pairs(current(values), window.pairs), relativity(pair_tubes(window)[0])], -1)
        classes = nn.Dense(inputs.classes.distribution.shape[-1], name="classes")(current(values))
        return Logits(nn.Dense(self.predicates, name="predicates")(pairs)[None], classes)
