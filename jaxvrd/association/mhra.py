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
    best: Array  # [S, O], for each observation the best one of its pair

    def select(self, segments: slice) -> "PairPaths":
        return PairPaths(self.pairs.select(segments), self.best[segments])

    def relations(self, video: Observations, top: int) -> VideoRelations:
        return self.split(video.table).relations(video, top)

    def split(self, table: SegmentTable) -> Paths:
        """Splits each pair's path into runs that have one predicate. A run scores its mean of c_s * c_p * c_o."""
        roots, node_segments, node_indices = self.pairs.nodes()
        segment, index = table.observation_places
        predicates = table.triplets[:, 1]

        # Give each observation the node of its pair. The nodes of a path are numbered in time order.
        nodes = np.full(len(segment), NONE)
        nodes[table.observation_bounds[node_segments] + node_indices] = np.arange(len(roots))
        rows = np.flatnonzero(table.mask)
        nodes[rows] = nodes[table.observation_bounds[segment[rows]] + self.best[segment[rows], index[rows]]]
        rows = rows[nodes[rows] != NONE]
        rows = rows[np.lexsort((nodes[rows], predicates[rows]))]

        skips_node = np.diff(nodes[rows], prepend=NONE - 1) != 1
        new_pair = np.diff(roots[nodes[rows]], prepend=NONE) != 0
        new_predicate = np.diff(predicates[rows], prepend=NONE) != 0
        starts = skips_node | new_pair | new_predicate
        runs = np.cumsum(starts) - 1

        cells = segment[rows] * self.best.shape[1] + index[rows]
        root = np.full(self.best.shape, NONE, np.int32)
        root.flat[cells] = cells[starts][runs]
        score = np.full(self.best.shape, -np.inf, np.float32)
        score.flat[cells[starts]] = np.bincount(runs, confidence(table.scores[rows])) / np.bincount(runs)
        return Paths(root[:, None], score)


@dataclass(frozen=True)
class MHRAConfig(TreeConfig):
    """Multiple-hypothesis relational association. It has MHA's settings, and its trees see every predicate as 0.

    Example:
        >>> relations = associate({"park": observations}, MHRAConfig())["park"]
        >>> [(relation.predicate, relation.end) for relation in relations]
        [('chase', 105), ('watch', 105)]
    """

    SEPARATES_VIDEOS: ClassVar[bool] = True

    def init(self, segments: Segment) -> Forest:
        return mha_init(self, segments)

    def step(self, state: Forest, segment: Segment) -> tuple[Forest, tuple[StepRecord, Array]]:
        segment = single_precision(segment)
        triplets = jnp.asarray(segment.triplets).at[:, 1].set(0)
        same_pair = same_triplet(triplets, triplets) & (segment.tracklets[:, None] == segment.tracklets).all(-1)
        scores = jnp.where(same_pair & segment.mask, confidence(segment.scores), -1)
        best = first_true(scores == scores.max(1, keepdims=True), 1)
        pairs = replace(segment, triplets=triplets, mask=segment.mask & (best == jnp.arange(len(best))))
        state, record = mha_step(state, pairs, self)
        return state, (record, best)

    def finalize(self, state: Forest, records: tuple[StepRecord, Array]) -> PairPaths:
        return PairPaths(mha_finalize(state, records[0]), records[1])
