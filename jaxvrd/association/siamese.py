"""Siamese association (Qian et al., ACM MM 2019): greedy association that also compares appearance."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxvrd.association.greedy import GreedyConfig, GreedyState
from jaxvrd.association.links import TrackletSet, viou_link
from jaxvrd.core.arrays import Array
from jaxvrd.core.errors import require
from jaxvrd.core.records import Segment
from jaxvrd.core.settings import setting

_LOGIT_SLOPE = 10
_COSINE_AT_ZERO_LOGIT = 0.5


def same_object_logits(earlier: Array, later: Array) -> Array:
    """Returns the log odds [..., A, B] that tracklets with embeddings [..., A, E] and [..., B, E] are one object."""
    cosines = jnp.einsum("...ae,...be->...ab", _normalize(earlier), _normalize(later), precision="highest")
    return _LOGIT_SLOPE * (cosines - _COSINE_AT_ZERO_LOGIT)


def _normalize(vectors: Array) -> Array:
    return vectors * jax.lax.rsqrt(jnp.square(vectors).sum(-1, keepdims=True) + 1e-12)


@dataclass(frozen=True)
class SiameseConfig(GreedyConfig):
    """Greedy association whose link is vIoU + weight * (2 * P(one object) - 1).

    The probability comes from the cosine of the tracklets' features, which the `gcn_siamese` model learns.

    Example:
        >>> from dataclasses import replace
        >>> described = replace(observations.segments, features=np.ones((6, 20, 8)))
        >>> len(greedy_paths(described, SiameseConfig()).tolist())
        2
    """

    weight: float = setting(0.3, "How far appearance moves a link, up or down.", 0)

    def init(self, segments: Segment) -> GreedyState:
        require(
            segments.feature_width,
            "Siamese association needs each tracklet's features. Use a model trained with vidvrd_gcn_siamese, "
            "or give the segments your own features. Make an empty segment with Segment.empty(F).",
        )
        return super().init(segments)

    def link(self, earlier: TrackletSet, later: TrackletSet) -> Array:
        similarity = 2 * jax.nn.sigmoid(same_object_logits(earlier.features, later.features)) - 1
        return viou_link(earlier, later) + self.weight * similarity
