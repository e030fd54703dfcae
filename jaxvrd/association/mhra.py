"""MHRA (Di et al., BigMM 2019): hypothesis trees over pairs of objects, which are then split into relations."""

from dataclasses import dataclass, replace
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.association.indexing import first_true, single_precision
from jaxvrd.association.links import confidence, same_triplet
from jaxvrd.association.mha.config import TreeConfig
from jaxvrd.association.mha.forest import Forest
from jaxvrd.association.mha.step import mha_finalize, mha_init, mha_step
from jaxvrd.association.paths import Paths, StepRecord
from jaxvrd.core.arrays import NONE, Array
from jaxvrd.core.records import Observations, Segment, SegmentTable, VideoRelations


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PairPaths:
    """The paths of pairs. In a segment, a pair's best observation stands for all of its others."""

    pairs: Paths
    best: Array  # [S, O], the observation that stands for each

    def select(self, segments: slice) -> "PairPaths":
        return PairPaths(self.pairs.select(segments), self.best[segments])

    def relations(self, video: Observations, top: int) -> VideoRelations:
        return self.split(video.table).relations(video, top)

    def split(self, table: SegmentTable) -> Paths:
        """A relation is a run of a pair's nodes that all have one predicate. It scores the mean of c_s * c_p * c_o."""
        roots, steps, indices = self.pairs.nodes()
        segment, index = table.observation_places
        nodes = np.full(len(segment), NONE)
        nodes[table.observation_bounds[steps] + indices] = np.arange(len(roots))  # in time order within each path
        rows = np.flatnonzero(table.mask)
        nodes[rows] = nodes[table.observation_bounds[segment[rows]] + self.best[segment[rows], index[rows]]]
        rows, predicates = rows[nodes[rows] != NONE], table.triplets[:, 1]
        rows = rows[np.lexsort((nodes[rows], predicates[rows]))]

        starts = np.diff(nodes[rows], prepend=NONE - 1) != 1
        starts |= (np.diff(roots[nodes[rows]], prepend=NONE) != 0) | (np.diff(predicates[rows], prepend=NONE) != 0)
        runs, cells = np.cumsum(starts) - 1, segment[rows] * self.best.shape[1] + index[rows]
        root, score = np.full(self.best.shape, NONE, np.int32), np.full(self.best.shape, -np.inf, np.float32)
        root.flat[cells] = cells[starts][runs]
        score.flat[cells[starts]] = np.bincount(runs, confidence(table.scores[rows])) / np.bincount(runs)
        return Paths(root[:, None], score)


@dataclass(frozen=True)
class MHRAConfig(TreeConfig):
    """Multiple-hypothesis relational association. It has MHA's settings, and its trees see every predicate as 0.

    Example:
        >>> [(own.predicate, own.end) for own in associate({"park": observations}, MHRAConfig())["park"]]
        [('chase', 105), ('watch', 105)]
    """

    SEPARATES_VIDEOS: ClassVar[bool] = True

    def init(self, segments: Segment) -> Forest:
        return mha_init(self, segments)

    def step(self, state: Forest, segment: Segment) -> tuple[Forest, tuple[StepRecord, Array]]:
        segment = single_precision(segment)
        triplets = jnp.asarray(segment.triplets).at[:, 1].set(0)
        same = same_triplet(triplets, triplets) & (segment.tracklets[:, None] == segment.tracklets).all(-1)
        scores = jnp.where(same & segment.mask, confidence(segment.scores), -1)
        best = first_true(scores == scores.max(1, keepdims=True), 1)
        pairs = replace(segment, triplets=triplets, mask=segment.mask & (best == jnp.arange(len(best))))
        state, record = mha_step(state, pairs, self)
        return state, (record, best)

    def finalize(self, state: Forest, records: tuple[StepRecord, Array]) -> PairPaths:
        return PairPaths(mha_finalize(state, records[0]), records[1])
