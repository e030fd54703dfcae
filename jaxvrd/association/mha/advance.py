"""One segment's work: gate, grow, select and prune, on inputs that `mha_step` has checked."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap

from jaxvrd.association.links import TrackletSet
from jaxvrd.association.mha.config import TreeConfig
from jaxvrd.association.mha.forest import Forest, Leaves, Recent, Trees
from jaxvrd.association.mha.gating import gate
from jaxvrd.association.mha.growth import grow
from jaxvrd.association.mha.pruning import prune
from jaxvrd.association.mha.selection import select_global_hypothesis
from jaxvrd.association.paths import StepRecord
from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import require
from jaxvrd.core.records import Segment

_Result = tuple[Trees, Leaves, StepRecord, StepRecord]  # the next trees, leaves and pending nodes, and the record


def advance(state: Forest, segment: Segment, config: TreeConfig) -> tuple[Forest, StepRecord]:
    """Returns the next state and the step's record."""
    state = _enter_video(state, segment)
    # A user's function may close over a traced value, which custom rules for `vmap` and `grad` cannot follow.
    update = _update_or_age if config.has_custom_functions else _update_sequentially
    trees, leaves, pending, record = update(state, segment, config)
    return _remember(replace(state, trees=trees, leaves=leaves, pending=pending), segment), record


@jax.jit
def _update_trees(state: Forest, segment: Segment, config: TreeConfig) -> _Result:
    children = gate(state, segment, config)
    leaves, scores = grow(state, children)
    choice = select_global_hypothesis(*jax.lax.stop_gradient((state.trees, leaves, scores)), len(segment.mask))
    roots = config.root_score(segment, config)
    require(jnp.shape(roots) == segment.mask.shape, f"root_score must return [O], not {jnp.shape(roots)}.")
    root_scores = jnp.where(segment.mask & ~children.gated, roots.astype(jnp.float32), jnp.nan)
    return prune(state, leaves, choice, root_scores, config)


def _age_trees(state: Forest, segment: Segment, config: TreeConfig) -> _Result:
    """Moves every tree to the slots of the next older segment. The oldest trees retire."""
    width = len(segment.mask)
    trees = jax.tree.map(lambda field: jnp.pad(field[:-width], (width, 0), constant_values=NONE), state.trees)
    return trees, state.leaves, state.pending, StepRecord.blank(config.record_rows, width)


def _update_or_age(state: Forest, segment: Segment, config: TreeConfig) -> _Result:
    """Updates the trees. If the segment is empty and no decision is open, they only age, which is much faster."""
    open_slots = max(config.depth - 1, 1) * len(segment.mask)  # the trees that end in the window, or are new
    busy = segment.mask.any() | (state.trees.root[:open_slots] != NONE).any()
    return jax.lax.cond(busy, _update_trees, _age_trees, state, segment, config)


@jax.custom_jvp
def _update_sequentially(state: Forest, segment: Segment, config: TreeConfig) -> _Result:
    """Updates a batch's members one by one on a CPU. Under plain `vmap`, each would loop as long as the slowest."""
    on_cpu = sequential_vmap(_update_or_age)
    return jax.lax.platform_dependent(state, segment, config, cpu=on_cpu, default=_update_trees)


# Reverse derivatives need a transpose, which neither `sequential_vmap` nor a mapped `cond` has here.
_update_sequentially.defjvp(partial(jax.jvp, _update_trees))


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
