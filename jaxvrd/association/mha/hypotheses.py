"""Records every hypothesis that MHA considers in a video, for plots."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxvrd.association.indexing import single_precision
from jaxvrd.association.mha.associator import MHAConfig
from jaxvrd.association.mha.forest import Forest, last_nodes
from jaxvrd.association.mha.gating import gate
from jaxvrd.association.mha.growth import grow
from jaxvrd.association.mha.step import mha_finalize, mha_init, mha_step
from jaxvrd.association.paths import Paths
from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.records import Segment


class Branches(NamedTuple):
    """The newest edge of every path at every segment, before pruning."""

    root: Array  # [S, L, T], its tree; NONE for no path
    parent: Array  # [S, L, T], the node id of the path's last observation before this segment
    node: Array  # [S, L, T], the observation that it takes, or NONE for a miss


@jax.jit
def trace_hypotheses(segments: Segment, config: MHAConfig) -> tuple[Paths, Branches]:
    """Runs MHA, and returns its paths with all the branches that it considered."""
    segments, config = single_precision((segments, config))

    def step(state: Forest, segment: Segment) -> tuple[Forest, tuple]:
        leaves, _ = grow(state, gate(state, segment, config))
        parent = last_nodes(state.trees.last, leaves.nodes[:-1], state.step - 1, len(segment.mask))
        branches = Branches(
            jnp.where(leaves.alive, state.trees.root, NONE),
            jnp.broadcast_to(parent, leaves.alive.shape),
            leaves.nodes[-1],
        )
        state, record = mha_step(state, segment, config)
        return state, (record, branches)

    state, (records, branches) = jax.lax.scan(step, mha_init(config, segments), segments)
    return mha_finalize(state, records), branches
