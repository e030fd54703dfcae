"""The default: a graph network with pair geometry on its edges, knowledge embeddings for classes, and a deep head."""

import flax.linen as nn
import jax.numpy as jnp

from jaxvrd.geometry import Array, iou
from jaxvrd.knowledge.classes import ClassEncoder
from jaxvrd.relations.layers import Perceptron, standardise
from jaxvrd.relations.layout import box_offsets, coin
from jaxvrd.relations.video.inputs import (
    CURRENT,
    NEXT,
    PREVIOUS,
    Logits,
    SegmentModel,
    Window,
    WindowInputs,
    nodes,
    of_pairs,
)
from jaxvrd.relations.video.relativity import own_motion, pair_motion, pair_tubes

_HEADS = 4
_EDGE_WIDTH = 16
_CONTEXT_DROPOUT = 0.3  # so that the head stays good on a pair alone, and uses context only where it helps


class Messages(nn.Module):
    """The current segment's tracklets attend to those of all three, guided by the edges between them."""

    @nn.compact
    def __call__(self, targets: Array, sources: Array, edges: Array, real: Array) -> Array:
        width = targets.shape[-1]

        def heads(values: Array) -> Array:
            return nn.Dense(width // _HEADS * _HEADS)(values).reshape(*values.shape[:2], _HEADS, -1)

        logits = jnp.einsum("bthd,bshd->bhts", heads(targets), heads(sources)) * (width / _HEADS) ** -0.5
        weights = nn.softmax(
            jnp.where(real[:, None, None], logits + jnp.moveaxis(nn.Dense(_HEADS)(edges), -1, 1), -1e9)
        )
        heard = [jnp.einsum("bhts,bshd->bthd", weights, heads(sources)), jnp.einsum("bhts,btsd->bthd", weights, edges)]
        message = jnp.concatenate([part.reshape(*targets.shape[:2], -1) for part in heard], -1)
        return nn.LayerNorm()(targets + nn.Dense(width)(nn.relu(nn.Dense(width)(message))))


class Model(SegmentModel):
    @nn.compact
    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        config, window = self.config, inputs.window
        own = [ClassEncoder(config.class_width, name="classes")(inputs.classes), own_motion(window.boxes, window.spans)]
        own += [] if inputs.vectors is None else [inputs.vectors]
        own += [] if window.appearance is None else [standardise(window.appearance)]
        values = nn.relu(nn.Dense(config.graph_width, name="embedding")(jnp.concatenate(own, -1)))
        if config.graph_layers:
            edges = nn.relu(nn.Dense(_EDGE_WIDTH, name="edges")(_edge_features(window)))
            for _ in range(config.graph_layers):
                values = values.at[:, CURRENT].set(
                    Messages()(values[:, CURRENT], nodes(values), edges, nodes(window.track) >= 0)
                )

        describe = nn.Dense(config.width, name="pair")
        context = [of_pairs(values[:, CURRENT], window.pairs)]
        neighbour = Perceptron(config.graph_width, 1, name="neighbour")
        for segment in (PREVIOUS, NEXT):
            tubes, spans, there = pair_tubes(window, segment)
            context.append(neighbour(pair_motion(tubes, spans)) * there[..., None])
        hidden = describe(pair_motion(*pair_tubes(window)[:2]))
        kept = ~coin(self.make_rng("dropout"), (*hidden.shape[:2], 1), _CONTEXT_DROPOUT) if train else True
        hidden += kept * nn.Dense(config.width, use_bias=False, kernel_init=nn.initializers.zeros, name="context")(
            jnp.concatenate(context, -1)
        )
        hidden = Perceptron(config.width, config.layers - 1, config.dropout, name="hidden")(nn.relu(hidden), train)
        return Logits(
            nn.Dense(self.predicates, bias_init=nn.initializers.constant(-2), name="predicates")(hidden)[None]
        )


def _edge_features(window: Window) -> Array:
    """[B, K, 3 * K, 9]: where each source lies from each target, in which segment, and whether it is the same track."""
    typical, tracks = window.boxes.mean(-2), window.track
    targets, sources = typical[:, CURRENT, :, None], nodes(typical)[:, None]
    same = tracks[:, CURRENT, :, None] == nodes(tracks)[:, None]
    segments = jnp.broadcast_to(jnp.eye(3).repeat(tracks.shape[-1], 0), (*same.shape, 3))
    return jnp.concatenate(
        [box_offsets(sources, targets), 2 * iou(sources, targets)[..., None], same[..., None], segments], -1
    )
