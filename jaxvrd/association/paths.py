"""The result of MHA and of greedy association: which observations form which path."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.association.trajectories import best_rows, covered_frames, join_distinct
from jaxvrd.core.arrays import NONE, Array, ranges
from jaxvrd.core.errors import require
from jaxvrd.core.records import Observations, VideoRelations


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class StepRecord:
    """Observations and the paths that hold them. A step emits one for the decisions that it made final.

    O is a segment's capacity for observations. Row c is about segment k - lag + c, where k is the step's own, and
    MHA's lag is depth - 1. There are C rows: 1, unless depth > misses + 2, where a tree can retire with nodes that
    are not yet settled.
    """

    root: Array  # [C, O], the root of the path that holds each observation, or -1
    score: Array  # [C, O], the path's score up to that observation

    @classmethod
    def blank(cls, rows: int, width: int) -> Self:
        """A record [rows, width] in which no path holds anything."""
        return cls(jnp.full((rows, width), NONE, jnp.int32), jnp.zeros((rows, width), jnp.float32))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Paths:
    """Chains of observations. A path is named by its root, the observation that it starts with: segment * O + index.

    The video has S segments, each with room for O observations. C is 1 unless MHA's depth > misses + 2. There a tree
    can retire while another still weighs its observations, so that one observation can end in two paths.
    """

    root: Array  # [S, C, O], the path that holds each observation, or -1
    score: Array  # [S, O], at its root each path's score; -inf elsewhere

    @classmethod
    def from_steps(cls, root: Array, running: Array) -> Self:
        """Assembles paths from what an associator recorded at each step.

        Args:
            root: [S, O] or [S, C, O], the path that holds each observation, or -1.
            running: shaped alike, the path's score so far. That at its last observation counts.

        Example:
            >>> Paths.from_steps(np.array([[0, -1], [-1, 0]]), np.array([[0.25, 0], [0, 0.5]])).tolist()
            [([(0, 0), (1, 1)], 0.5)]
        """
        if root.ndim == 2:
            root, running = root[:, None], running[:, None]
        segments, _, width = root.shape
        nowhere = segments * width
        target = jnp.where(root != NONE, root, nowhere)
        segment = jnp.broadcast_to(jnp.arange(segments, dtype=jnp.int32)[:, None, None], root.shape)
        last = jnp.zeros(nowhere + 1, jnp.int32).at[target].max(segment)
        ends = jnp.where(last[target] == segment, target, nowhere)
        score = jnp.full(nowhere, -jnp.inf, jnp.float32).at[ends].set(running, mode="drop")
        return cls(root, score.reshape(segments, width))

    @property
    def mask(self) -> Array:
        """[S, O]: true where a path has its root, and so a score."""
        return self.score > -np.inf

    def __getitem__(self, index: int) -> Self:
        """One video's or one setting's paths, out of those that `vmap` gave."""
        require(self.root.ndim > 3, "These are one video's paths, not a batch. tolist() lists them.")
        return type(self)(self.root[range(len(self.root))[index]], self.score[index])

    def nodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the host: the root, segment and index of every node, path after path in time order."""
        root = np.asarray(self.root)
        require(root.ndim == 3, "These are the paths of a batch. Take one video's, as paths[0].")
        cells = np.flatnonzero(root != NONE)
        # One sort of combined keys is several times as fast as a stable argsort.
        roots, cells = np.divmod(np.sort(root.ravel()[cells].astype(np.int64) * root.size + cells), root.size)
        return roots, cells // (root.shape[1] * root.shape[2]), cells % root.shape[2]

    def tolist(self) -> list[Any]:
        """One video's paths in order of their roots, each as its (segment, observation) nodes and its score.

        A batch gives one such list for each member, nested as its axes are.

        Example:
            >>> nodes, score = find_paths({"park": observations}, MHAConfig())["park"].tolist()[0]
            >>> nodes[:2]
            [(0, 0), (1, 0)]
        """
        if self.root.ndim > 3:
            return [own.tolist() for own in jax.device_get(self)]
        paths: dict[int, list[tuple[int, int]]] = {}
        for root, segment, index in zip(*(field.tolist() for field in self.nodes()), strict=True):
            paths.setdefault(root, []).append((segment, index))
        scores = np.asarray(self.score).ravel()
        return [(nodes, float(scores[root])) for root, nodes in paths.items()]

    def select(self, segments: slice) -> Self:
        root = self.root[segments]
        return type(self)(np.where(root != NONE, root - segments.start * root.shape[-1], NONE), self.score[segments])

    def relations(self, video: Observations, top: int) -> VideoRelations:
        return self.ranked(video, top)[1]

    def ranked(self, video: Observations, top: int) -> tuple[np.ndarray, VideoRelations]:
        """The best paths' roots, and their relations. One has its objects' ids if all its tracklets agree on them."""
        roots, segments, indices = self.nodes()
        table = video.table
        observed = table.observation_bounds[segments] + indices
        firsts = np.flatnonzero(np.diff(roots, prepend=-1))
        lengths = np.diff(firsts, append=len(roots))
        ends = [(segments[at], table.pairs[observed[at]]) for at in (firsts, firsts + lengths - 1)]
        durations = covered_frames(table.spans, *ends)
        scores = np.asarray(self.score)[segments[firsts], indices[firsts]].astype(np.float64)
        rows = best_rows(scores, durations, top)
        if not len(rows):
            return roots[:0], VideoRelations.empty(video.vocabulary)

        firsts, lengths = firsts[rows], lengths[rows]
        nodes = ranges(firsts, lengths)
        pairs = table.pairs[observed[nodes]]
        boxes, origins = join_distinct(table.boxes, np.tile(segments[nodes], 2), pairs.T.ravel(), np.tile(lengths, 2))
        starts = origins.reshape(2, -1).T + durations[rows, :1]
        triplets = table.triplets[observed[firsts]]
        ids = table.ids[pairs]
        lowest, highest = (bound.reduceat(ids, np.cumsum(lengths) - lengths) for bound in (np.minimum, np.maximum))
        ids = np.where(lowest == highest, lowest, NONE)
        return roots[firsts], VideoRelations(
            video.vocabulary, triplets, scores[rows], durations[rows], starts, boxes, ids
        )
