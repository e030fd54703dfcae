"""A graph network over three segments, for densely labelled videos. Its edges carry the pairs' geometry."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import Array
from jaxvrd.core.geometry import iou
from jaxvrd.core.settings import setting
from jaxvrd.knowledge.classes import ClassEncoder
from jaxvrd.relations.layers import MLP, standardise
from jaxvrd.relations.layout import box_offsets
from jaxvrd.relations.video.features import pair_motion, pair_tubes, tracklet_motion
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
        logits += jnp.moveaxis(nn.Dense(_HEADS)(edges), -1, 1)
        weights = nn.softmax(jnp.where(real[:, None, None], logits, -1e9))
        attended = [
            jnp.einsum("bhts,bshd->bthd", weights, heads(sources)),
            jnp.einsum("bhts,btsd->bthd", weights, edges),
        ]
        message = jnp.concatenate([part.reshape(*targets.shape[:2], -1) for part in attended], -1)
        return nn.LayerNorm()(targets + nn.Dense(width)(nn.relu(nn.Dense(width)(message))))


class Gcn(SegmentModel):
    width: int = setting(256, "The width of the pair's hidden layers.", 1)
    layers: int = setting(3, "The number of those layers.", 1)
    class_width: int = setting(16, "The size of a class's vector.", 1)
    dropout: float = setting(0.1, "After each hidden layer.", 0, 0.95)
    graph_layers: int = setting(2, "Rounds of message passing.", 0)
    graph_width: int = setting(32, "The size of a tracklet's vector.", 1)

    @nn.compact
    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        window = inputs.window
        features = [ClassEncoder(self.class_width, name="classes")(inputs.classes)]
        features.append(tracklet_motion(window.boxes, window.spans))
        if inputs.vectors is not None:
            features.append(inputs.vectors)
        if window.appearance is not None:
            features.append(standardise(window.appearance))
        values = nn.relu(nn.Dense(self.graph_width, name="embedding")(jnp.concatenate(features, -1)))
        if self.graph_layers:
            edges = nn.relu(nn.Dense(_EDGE_WIDTH, name="edges")(_edge_features(window)))
            for _ in range(self.graph_layers):
                updated = Messages()(values[:, CURRENT], nodes(values), edges, nodes(window.track) >= 0)
                values = values.at[:, CURRENT].set(updated)

        context = [of_pairs(values[:, CURRENT], window.pairs)]
        neighbour = MLP(self.graph_width, 1, name="neighbour")
        for segment in (PREVIOUS, NEXT):
            tubes, spans, present = pair_tubes(window, segment)
            context.append(neighbour(pair_motion(tubes, spans)) * present[..., None])
        tubes, spans, _ = pair_tubes(window)
        hidden = nn.Dense(self.width, name="pair")(pair_motion(tubes, spans))
        project = nn.Dense(self.width, use_bias=False, kernel_init=nn.initializers.zeros, name="context")
        from_context = project(jnp.concatenate(context, -1))
        if train:
            from_context *= ~jax.random.bernoulli(self.make_rng("dropout"), _CONTEXT_DROPOUT, (*hidden.shape[:2], 1))
        hidden = MLP(self.width, self.layers - 1, self.dropout, name="hidden")(nn.relu(hidden + from_context), train)
        logits = nn.Dense(self.predicates, bias_init=nn.initializers.constant(-2), name="predicates")(hidden)
        return Logits(logits[None])


def _edge_features(window: Window) -> Array:
    """[B, K, 3 * K, 9]: where each source lies from each target, in which segment, and whether it is the same track."""
    mean_boxes = window.boxes.mean(-2)
    tracks = window.track
    targets, sources = mean_boxes[:, CURRENT, :, None], nodes(mean_boxes)[:, None]
    same = tracks[:, CURRENT, :, None] == nodes(tracks)[:, None]
    segments = jnp.broadcast_to(jnp.eye(3).repeat(tracks.shape[-1], 0), (*same.shape, 3))
    return jnp.concatenate(
        [box_offsets(sources, targets), 2 * iou(sources, targets)[..., None], same[..., None], segments], -1
    )
