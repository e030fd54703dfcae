"""Multiple Hypothesis Association (Su et al., ACM MM 2020).

Each candidate relation is a tree, each of its paths a hypothesis, scored by the mean of its nodes'

    (a_s + a_o + gamma * c_p) / (2 + gamma),   a = alpha * link + beta * confidence

    state = mha_init(config, segments)
    state, records = jax.lax.scan(lambda state, segment: mha_step(state, segment, config), state, segments)
    paths = mha_finalize(state, records)
"""

import jax
import jax.numpy as jnp

from jaxvrd.association.config import MHAConfig
from jaxvrd.association.forest import Forest, Leaves, Recent, StepRecord, Trees
from jaxvrd.association.growth import gate, grow
from jaxvrd.association.links import NONE, confidence, single_precision, tails
from jaxvrd.association.paths import Paths, assemble
from jaxvrd.association.pruning import prune
from jaxvrd.association.selection import select_global_hypothesis
from jaxvrd.errors import require
from jaxvrd.records import STRIDE, Segment


def mha_init(config: MHAConfig, segments: Segment) -> Forest:
    """An empty forest. It takes only the capacities from the segments, which may have any leading axes."""
    tracklets, width = segments.capacities
    reach, window = config.misses + 1, config.depth - 1
    slots, paths = max(reach, window) * width, (config.leaves, window * width)

    def none(*shape: int) -> jax.Array:
        return jnp.full(shape, NONE, jnp.int32)

    def zeros(*shape: int) -> jax.Array:
        return jnp.zeros(shape, jnp.float32)

    return Forest(
        step=jnp.zeros((), jnp.int32),
        recent=Recent(zeros(reach, tracklets, STRIDE, 4), none(reach, width, 3), none(reach, width, 2)),
        trees=Trees(none(slots), zeros(slots), jnp.zeros(slots, jnp.int32), none(slots)),
        leaves=Leaves(none(window, *paths), zeros(window, *paths), jnp.zeros(paths, bool)),
        pending=StepRecord(none(window, width), zeros(window, width)),
    )


@jax.jit
def mha_step(state: Forest, segment: Segment, config: MHAConfig) -> tuple[Forest, StepRecord]:
    """Advances every hypothesis tree by one video segment."""
    _check_shapes(state, segment, config)
    segment, config = single_precision((segment, config))
    children = gate(state, segment, config)
    leaves, scores = grow(state, children)
    choice = select_global_hypothesis(state.trees, leaves, scores, len(segment.mask))
    seeds = jnp.where(segment.mask & ~children.gated, confidence(segment.scores) * 10**-config.scale, jnp.nan)
    trees, leaves, pending, record = prune(state, leaves, choice, seeds, config)
    return Forest(state.step + 1, _remember(state.recent, segment), trees, leaves, pending), record


@jax.jit
def mha_finalize(state: Forest, records: StepRecord) -> Paths:
    """Assembles the paths from the last state and every step's record, stacked over time."""
    window = len(state.pending.root)

    def by_segment(emitted: jax.Array, pending: jax.Array, blank: float) -> jax.Array:
        after = jnp.full_like(pending, blank)
        rows = [jnp.concatenate([emitted[:, row], after if row else pending]) for row in range(emitted.shape[1])]
        return jnp.stack([values[window - row : window - row + len(emitted)] for row, values in enumerate(rows)], 1)

    return assemble(
        by_segment(records.root, state.pending.root, NONE), by_segment(records.score, state.pending.score, 0)
    )


def _remember(recent: Recent, segment: Segment) -> Recent:
    newest = Recent(tails(segment.boxes), jnp.where(segment.mask[:, None], segment.triplets, NONE), segment.tracklets)
    return jax.tree.map(lambda new, old: jnp.concatenate([new[None], old[:-1]]), newest, recent)


def _check_shapes(state: Forest, segment: Segment, config: MHAConfig) -> None:
    require(segment.mask.ndim == 1, "mha_step takes one segment. Use jax.lax.scan over time and jax.vmap over videos.")
    built = state.recent.tails.shape[1], state.recent.triplets.shape[1]
    require(
        segment.capacities == built,
        f"The state holds {built} tracklets and observations, the segment {segment.capacities}. "
        "Pad them alike with Segment.padded.",
    )
    static = len(state.leaves.alive), len(state.leaves.nodes) + 1, len(state.recent.tails) - 1
    require(
        static == (config.leaves, config.depth, config.misses),
        "leaves, depth and misses must be those given to mha_init.",
    )
