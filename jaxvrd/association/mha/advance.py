"""One segment's work: gate, grow, select and prune, on inputs that `mha_step` has checked."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap

from jaxvrd.association.links import TrackletSet
from jaxvrd.association.mha.config import TreeConfig
from jaxvrd.association.mha.forest import Forest, Recent
from jaxvrd.association.mha.gating import gate
from jaxvrd.association.mha.growth import grow
from jaxvrd.association.mha.pruning import prune
from jaxvrd.association.mha.selection import select_global_hypothesis
from jaxvrd.association.paths import StepRecord
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import require
from jaxvrd.core.records import Segment


def advance(state: Forest, segment: Segment, config: TreeConfig) -> tuple[Forest, StepRecord]:
    """Returns the next state and the step's record."""
    if config.has_custom_functions:
        # A user's function may close over a traced value, which custom rules for `vmap` and `grad` cannot follow.
        return _advance_or_skip(state, segment, config)
    return _advance_sequentially(state, segment, config)


@jax.jit
def _advance(state: Forest, segment: Segment, config: TreeConfig) -> tuple[Forest, StepRecord]:
    state = _enter_video(state, segment)
    children = gate(state, segment, config)
    leaves, scores = grow(state, children)
    choice = select_global_hypothesis(*jax.lax.stop_gradient((state.trees, leaves, scores)), len(segment.mask))
    roots = config.root_score(segment, config)
    require(jnp.shape(roots) == segment.mask.shape, f"root_score must return [O], not {jnp.shape(roots)}.")
    root_scores = jnp.where(segment.mask & ~children.gated, roots.astype(jnp.float32), jnp.nan)
    trees, leaves, pending, record = prune(state, leaves, choice, root_scores, config)
    return _remember(replace(state, trees=trees, leaves=leaves, pending=pending), segment), record


def _advance_or_skip(state: Forest, segment: Segment, config: TreeConfig) -> tuple[Forest, StepRecord]:
    """Advances, but skips nearly all the work if the segment is empty and no tree is left."""

    def skip(state: Forest, segment: Segment, config: TreeConfig) -> tuple[Forest, StepRecord]:
        return _remember(_enter_video(state, segment), segment), StepRecord.blank(config.record_rows, len(segment.mask))

    busy = segment.mask.any() | (state.trees.root != NONE).any()
    return jax.lax.cond(busy, _advance, skip, state, segment, config)


@jax.custom_jvp
def _advance_sequentially(state: Forest, segment: Segment, config: TreeConfig) -> tuple[Forest, StepRecord]:
    """Advances a batch's members one by one on a CPU. Under plain `vmap`, each would loop as long as the slowest."""
    return jax.lax.platform_dependent(state, segment, config, cpu=sequential_vmap(_advance_or_skip), default=_advance)


# Reverse derivatives need a transpose, which neither `sequential_vmap` nor a mapped `cond` has here.
_advance_sequentially.defjvp(partial(jax.jvp, _advance))


def _enter_video(state: Forest, segment: Segment) -> Forest:
    """Forgets the recent segments where a new video begins, so that nothing links to the previous video."""
    if segment.video is None:
        return state
    blank = partial(Recent.blank, len(state.recent.triplets), *segment.capacities, segment.feature_width)
    # A `where` would be fused into the links, and repeated for every pair of tracklets.
    recent = jax.lax.cond(segment.video == state.video, lambda: state.recent, blank)
    return replace(state, video=segment.video, recent=recent)


def _remember(state: Forest, segment: Segment) -> Forest:
    """Counts the segment, and makes it the newest of the recent ones."""
    triplets = jnp.where(segment.mask[:, None], segment.triplets, NONE)
    newest = Recent(TrackletSet.of(segment), triplets[None], segment.tracklets[None])
    joined = jax.tree.map(lambda new, old: jnp.concatenate([new, old[: len(old) - len(new)]]), newest, state.recent)
    return replace(state, step=state.step + 1, recent=replace(joined, tracklets=joined.tracklets.aged()))
