"""GSTEG (Tsai et al., CVPR 2019): a conditional random field over a pair's subject, predicate and object in time.

Its nodes are those three in each of three segments, and all are joined. The energy between the labels of two nodes is
a product A B of rank r, whose factors a network makes from the earlier node's features. Mean field is unrolled:

    logits_j = unary_j + weight * sum over i of closeness(t_i, t_j) * q_i A B
"""

from itertools import product
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import Array
from jaxvrd.core.settings import setting
from jaxvrd.relations.layers import MLP
from jaxvrd.relations.video.features import pair_rows, pair_tubes, relativity
from jaxvrd.relations.video.inputs import CURRENT, Logits, SegmentModel, WindowInputs, of_pairs

_SUBJECT, _PREDICATE, _OBJECT = _ROLES = range(3)
_SEGMENTS = range(3)
_WITHIN = [(_SUBJECT, _OBJECT), (_OBJECT, _PREDICATE), (_PREDICATE, _SUBJECT)]  # the edges inside a segment
_ACROSS = list(product(_ROLES, _ROLES))  # from a node to one of a later segment


class _Edge(NamedTuple):
    """The energies between two roles, for every two segments."""

    first: int
    second: int
    closeness: Array  # [3, 3], from the first's segment to the second's
    left: Array  # [B, P, 3, r, the first's labels]
    right: Array  # [B, P, 3, r, the second's labels]


class Gsteg(SegmentModel):
    width: int = setting(64, "The width of the network that gates the energies.", 1)
    rank: int = setting(5, "The rank of a pairwise energy.", 1)
    rounds: int = setting(3, "Steps of mean field.", 0)
    weight: float = setting(0.1, "The weight of a message.", 0)
    bandwidth: float = setting(2.0, "The width, in segments, of the Gaussian by which an energy falls with time.", 0.1)
    dropout: float = setting(0.3, "After that network's hidden layer.", 0, 0.95)

    @nn.compact
    def __call__(self, inputs: WindowInputs, train: bool = False) -> Logits:
        window = inputs.window
        classes = inputs.classes.distribution.shape[-1]
        rows, is_present = zip(*(pair_rows(window, segment) for segment in _SEGMENTS), strict=True)
        present = jnp.stack(is_present, 2)[..., None]  # [B, P, 3, 1]

        def by_segment(values: Array) -> Array:
            """[B, P, 3, 2 * F] from the tracklets' values [B, 3, K, F]."""
            return jnp.stack([of_pairs(values[:, segment], rows[segment]) for segment in _SEGMENTS], 2)

        motion = jnp.stack([relativity(pair_tubes(window, segment)[0]) for segment in _SEGMENTS], 2)
        features = jnp.concatenate([by_segment(inputs.features), motion], -1)
        class_logits = nn.Dense(classes, name="classes")(inputs.features)
        subject, object_ = jnp.split(by_segment(class_logits), 2, -1)
        unaries = [subject, nn.Dense(self.predicates, name="predicates")(features), object_]

        gate = MLP(self.width, 1, self.dropout, name="gate")(features, train)
        apart = np.arange(3) - np.arange(3)[:, None]
        later: Array = (apart > 0) * np.exp(-(apart**2) / (2 * self.bandwidth**2))
        edges = []
        for (first, second), closeness in [*product(_WITHIN, [np.eye(3)]), *product(_ACROSS, [later])]:
            factors = (nn.Dense(self.rank * unaries[role].shape[-1])(gate) for role in (first, second))
            left, right = (factor.reshape(*gate.shape[:3], self.rank, -1) for factor in factors)
            edges.append(_Edge(first, second, self.weight * jnp.asarray(closeness), left, right))

        logits = jax.lax.fori_loop(0, self.rounds, lambda _, last: _mean_field(unaries, edges, last, present), unaries)
        ends = jnp.stack([logits[_SUBJECT], logits[_OBJECT]], 2)[:, :, :, CURRENT]
        by_tracklet = _by_tracklet(ends, window.pairs, class_logits[:, CURRENT])
        return Logits(logits[_PREDICATE][None, :, :, CURRENT], by_tracklet)


def _mean_field(unaries: list[Array], edges: list[_Edge], logits: list[Array], present: Array) -> list[Array]:
    """One step, on each role's logits [B, P, 3, labels]. A pair sends nothing from a segment where it is absent."""
    beliefs = [(nn.sigmoid if role == _PREDICATE else nn.softmax)(logits[role]) * present for role in _ROLES]
    logits = list(unaries)
    for first, second, closeness, left, right in edges:
        logits[second] += jnp.einsum("st,bpsl->bptl", closeness, _low_rank_message(beliefs[first], left, right))
        logits[first] += _low_rank_message(jnp.einsum("st,bptl->bpsl", closeness, beliefs[second]), right, left)
    return logits


def _low_rank_message(beliefs: Array, near: Array, far: Array) -> Array:
    """Computes q A B without forming A B."""
    return jnp.einsum("...r,...rl->...l", jnp.einsum("...rl,...l->...r", near, beliefs), far)


def _by_tracklet(logits: Array, pairs: Array, alone: Array) -> Array:
    """[B, K, C]: the mean of the class logits [B, P, 2, C] that a tracklet has in its pairs; `alone` if it has none."""
    member = jax.nn.one_hot(pairs, alone.shape[1]) * (pairs[..., 0] != pairs[..., 1])[..., None, None]
    counts = member.sum((1, 2))[..., None]
    return jnp.where(counts > 0, jnp.einsum("bpek,bpec->bkc", member, logits) / jnp.maximum(counts, 1), alone)
