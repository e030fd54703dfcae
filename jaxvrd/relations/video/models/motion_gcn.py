"""The default: an ensemble of small graph networks over a segment's tracklets, with factorised predicates.

It reads the current segment only. Training tracks may exist only where they are labelled, so the neighbouring
segments would teach it that tracks are short. Association supplies the context in time.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array
from jaxvrd.core.settings import setting
from jaxvrd.knowledge.classes import ClassEncoder, ClassView
from jaxvrd.relations.layers import MLP, standardise
from jaxvrd.relations.video.inputs import CURRENT, Logits, SegmentModel, WindowInputs, of_pairs, rows_of
from jaxvrd.relations.video.motion import edge_features, fill_out, pair_features, tracklet_features

# Offsets to the logits, so that every predicate starts out rare, however many factors it has.
_PART_OFFSET = -2.0
_PREDICATE_OFFSETS = (-4.0, -2.0, 2.0)  # by a predicate's number of shared parts


def shared_parts(predicates: Sequence[str]) -> np.ndarray:
    """[parts, predicates]: which names share a first word, or the words after it.

    `walk_left` has a part in common with `walk_past`, and one with `stand_left` and `left`. There may be no parts.
    """
    names = [tuple(re.split(r"[\s_]+", name.lower())) for name in predicates]
    endings = {words[1:] for words in names}
    parts = [
        [("rest", words)] if words in endings or len(words) == 1 else [("first", words[:1]), ("rest", words[1:])]
        for words in names
    ]
    uses = Counter(part for name_parts in parts for part in name_parts)
    shared = sorted(part for part, count in uses.items() if count > 1)
    table = [[part in name_parts for name_parts in parts] for part in shared]
    return np.array(table, np.float32).reshape(len(shared), len(names))


class _SharedInputs(NamedTuple):
    """The inputs that all members of the ensemble share."""

    classes: ClassView  # [B, K, ...]
    vectors: Array | None  # [B, K, W]
    tracklets: Array  # [B, K, F]
    edges: Array  # [B, K, K, E]
    linked: Array  # [B, K, K], false for padding and for a tracklet with itself
    pairs: Array  # [B, P, 2]
    geometry: Array  # [B, P, G]


class GraphLayer(nn.Module):
    """Each tracklet takes the mean of its neighbours' messages, which depend on both ends and on the edge."""

    dropout: float

    @nn.compact
    def __call__(self, nodes: Array, edges: Array, linked: Array, train: bool) -> Array:
        width = nodes.shape[-1]
        targets, sources = jnp.split(nn.Dense(2 * width, name="ends")(nodes), 2, -1)
        messages = nn.relu(nn.Dense(width, name="edges")(edges) + targets[:, :, None] + sources[:, None])
        received = jnp.where(linked[..., None], messages, 0).sum(2) / jnp.maximum(linked.sum(2, keepdims=True), 1)
        received = nn.Dropout(self.dropout, deterministic=not train)(received)
        return nn.LayerNorm()(nodes + nn.Dense(width, name="update")(received))


class MotionGcn(SegmentModel):
    members: int = setting(3, "Networks that train side by side, and whose predictions are averaged.", 1)
    width: int = setting(256, "The width of the pair's hidden layers.", 1)
    layers: int = setting(2, "The number of those layers.", 1)
    class_width: int = setting(32, "The size of a class's vector.", 1)
    graph_layers: int = setting(1, "Rounds of message passing.", 0)
    graph_width: int = setting(32, "The size of a tracklet's vector.", 1)
    dropout: float = setting(0.3, "After each hidden layer.", 0, 0.95)
    feature_noise: float = setting(0.3, "Noise in training on the pair's features, whose spread is about 1.", 0)

    @nn.compact
    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        shared = _shared_inputs(inputs)
        ensemble = nn.vmap(
            lambda model: model._member(shared, train),
            variable_axes={"params": 0},
            split_rngs={"params": True, "dropout": True},
            in_axes=None,
            axis_size=self.members,
        )
        return Logits(ensemble(self))

    @nn.nowrap
    def _member(self, shared: _SharedInputs, train: bool) -> Array:
        def noisy(values: Array) -> Array:
            if not train:
                return values
            return values + self.feature_noise * jax.random.normal(self.make_rng("dropout"), values.shape)

        # The factors give the classes about as much weight at the start as the geometry has.
        classes = 3 * ClassEncoder(self.class_width, name="classes")(shared.classes)
        if shared.vectors is not None:
            classes = jnp.concatenate([classes, 2 * shared.vectors], -1)
        pair_classes = of_pairs(classes, shared.pairs)
        values = [noisy(shared.geometry), pair_classes]
        if self.graph_layers:
            features = jnp.concatenate([classes, shared.tracklets], -1)
            nodes: Array = nn.relu(nn.Dense(self.graph_width, name="nodes")(features))
            for _ in range(self.graph_layers):
                nodes = GraphLayer(self.dropout)(nodes, shared.edges, shared.linked, train)
            values.append(0.5 * of_pairs(nodes, shared.pairs))
        hidden = MLP(self.width, self.layers, self.dropout, name="hidden")(jnp.concatenate(values, -1), train)
        parts = shared_parts(self.vocabulary.predicates)
        # The classes also reach the output directly, as a prior over the predicates.
        output = nn.Dense(sum(parts.shape), kernel_init=nn.initializers.normal(0.02), name="factors")
        return _product_logits(output(jnp.concatenate([hidden, pair_classes], -1)), parts)


def _shared_inputs(inputs: WindowInputs) -> _SharedInputs:
    window = inputs.window
    track = window.track[:, CURRENT]
    tubes = fill_out(window.boxes[:, CURRENT], window.spans[:, CURRENT])
    classes, vectors = jax.tree.map(lambda field: field[:, CURRENT], (inputs.classes, inputs.vectors))
    tracklets = tracklet_features(tubes)
    if window.appearance is not None:
        tracklets = jnp.concatenate([tracklets, standardise(window.appearance[:, CURRENT])], -1)
    linked = (track[:, None] >= 0) & (track[:, :, None] != track[:, None])
    geometry = jnp.concatenate([pair_features(rows_of(tubes, window.pairs)), of_pairs(tracklets, window.pairs)], -1)
    return _SharedInputs(classes, vectors, tracklets, edge_features(tubes), linked, window.pairs, geometry)


def _product_logits(factors: Array, parts: np.ndarray) -> Array:
    """The logits of p(walk_left) = p(walk) * p(left) * p(walk_left | both), from factors [..., predicates + parts]."""
    of_predicates, of_parts = jnp.split(factors, [parts.shape[1]], -1)
    offsets = np.array(_PREDICATE_OFFSETS, np.float32)[parts.sum(0).astype(int)]
    logs = nn.log_sigmoid(of_predicates + offsets) + nn.log_sigmoid(of_parts + _PART_OFFSET) @ parts
    logs -= 1e-6  # keeps the probability below 1, so that its logit is finite
    return logs - jnp.log(-jnp.expm1(logs))
