"""Multiple Hypothesis Association (Su et al., ACM MM 2020).

Each candidate relation is a tree, each of its paths a hypothesis, scored by the mean of its nodes'

    (a_s + a_o + gamma * c_p) / (2 + gamma),   a = alpha * link + beta * confidence
"""

from functools import partial

import chex
import jax
import jax.numpy as jnp

from jaxvrd.association.indexing import single_precision
from jaxvrd.association.mha.advance import advance
from jaxvrd.association.mha.config import TreeConfig
from jaxvrd.association.mha.forest import Forest, empty_forest
from jaxvrd.association.paths import Paths, StepRecord
from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.errors import require
from jaxvrd.core.records import FRAMES, Segment


def mha_init(config: TreeConfig, segments: Segment) -> Forest:
    """Makes the empty forest that a video starts from.

    Args:
        config: an `MHAConfig`. Its `leaves`, `depth` and `misses` shape the state.
        segments: one or many, with any leading axes. Only their sizes `K`, `O` and `F` are read.

    Example:
        >>> int(mha_init(MHAConfig(), segment).step)
        0
    """
    return empty_forest(config.leaves, config.depth, config.misses, *segments.capacities, segments.feature_width)


@jax.jit
def mha_step(state: Forest, segment: Segment, config: TreeConfig) -> tuple[Forest, StepRecord]:
    """Advances every hypothesis tree by one video segment.

    Gates the segment's observations against each path, grows the trees, selects one conflict-free path for each,
    and prunes. It is jitted, and can be scanned over time and mapped over videos or settings. Scores have gradients
    in the config, the confidences, the boxes and the features; the choices are constants.

    Args:
        state: from `mha_init` or the previous step.
        segment: `K` tracklets and `O` observations, padded to the state's capacities.
        config: an `MHAConfig`. Its real-valued fields may be traced.

    Returns:
        The next state, and the decisions [C, O] that became final in this step.

    Example:
        >>> config = MHAConfig()
        >>> state, record = mha_step(mha_init(config, segment), segment, config)
        >>> int(state.step), record.root.shape
        (1, (1, 200))
    """
    _check_shapes(state, segment, config)
    return advance(state, *single_precision((segment, config)))


@jax.jit
def mha_finalize(state: Forest, records: StepRecord) -> Paths:
    """Assembles a video's paths.

    Args:
        state: after the last step.
        records: every step's, stacked over time [S, C, O].

    Example:
        >>> config, segments = MHAConfig(), observations.segments
        >>> state, records = jax.lax.scan(lambda s, x: mha_step(s, x, config), mha_init(config, segments), segments)
        >>> [len(nodes) for nodes, score in mha_finalize(state, records).tolist()]
        [6, 6]
    """
    window = len(state.pending.root)

    def by_segment(emitted: Array, pending: Array, blank: float) -> jax.Array:
        """Shifts each row of the records, so that its time axis counts segments instead of steps."""
        steps, rows, _ = emitted.shape
        shifted = []
        for row in range(rows):
            tail = pending if row == 0 else jnp.full_like(pending, blank)
            lag = window - row
            shifted.append(jnp.concatenate([emitted[:, row], tail])[lag : lag + steps])
        return jnp.stack(shifted, 1)

    return Paths.from_steps(
        by_segment(records.root, state.pending.root, NONE), by_segment(records.score, state.pending.score, 0)
    )


@jax.jit
def mha_paths(segments: Segment, config: TreeConfig) -> Paths:
    """Finds the paths of one video by scanning `mha_step` over it. It can be jitted, mapped and differentiated.

    Args:
        segments: stacked over time.
        config: as for `mha_step`.

    Example:
        >>> def total(config):
        ...     paths = mha_paths(observations.segments, config)
        ...     return paths.score.sum(where=paths.mask)
        >>> round(float(jax.grad(total)(MHAConfig()).alpha), 2)
        1.28
    """
    return mha_finalize(*jax.lax.scan(partial(mha_step, config=config), mha_init(config, segments), segments))


def _check_shapes(state: Forest, segment: Segment, config: TreeConfig) -> None:
    require(segment.mask.ndim == 1, "mha_step takes one segment. Use jax.lax.scan over time and jax.vmap over videos.")
    tracklets, width = segment.capacities
    chex.assert_shape(segment.boxes, (tracklets, FRAMES, 4))
    chex.assert_shape([segment.triplets, segment.scores], (width, 3))
    chex.assert_shape(segment.tracklets, (width, 2))
    reach = len(state.recent.triplets)
    state_capacities = len(state.recent.tracklets.ids) // reach, state.recent.triplets.shape[1]
    require(
        segment.capacities == state_capacities,
        f"The state holds {state_capacities} tracklets and observations, the segment {segment.capacities}. "
        "Pad them alike with Segment.padded.",
    )
    features = state.recent.tracklets.features.shape[1]
    require(
        segment.feature_width == features,
        f"The state holds {features} features for a tracklet, the segment {segment.feature_width}. "
        "Give every segment the same number of features.",
    )
    static = len(state.leaves.alive), len(state.leaves.nodes) + 1, reach - 1
    require(
        static == (config.leaves, config.depth, config.misses),
        "leaves, depth and misses must be those given to mha_init.",
    )
