"""The result of MHA and of greedy association: which observations form which path."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.association.trajectories import best_rows, join_distinct, path_durations
from jaxvrd.core.arrays import NONE, Array, ranges
from jaxvrd.core.errors import require
from jaxvrd.core.records import Observations, VideoRelations


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class StepRecord:
    """Observations and the paths that hold them. A step emits one for the decisions that it made final.

    O is a segment's capacity for observations. Row c of step k is about segment k - lag + c, where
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
            running: shaped alike, the path's score so far. The value at its last observation is its score.

        Example:
            >>> Paths.from_steps(np.array([[0, -1], [-1, 0]]), np.array([[0.25, 0], [0, 0.5]])).tolist()
            [([(0, 0), (1, 1)], 0.5)]
        """
        if root.ndim == 2:
            root, running = root[:, None], running[:, None]
        segments, _, width = root.shape
        no_path = segments * width
        target = jnp.where(root != NONE, root, no_path)
        segment = jnp.broadcast_to(jnp.arange(segments, dtype=jnp.int32)[:, None, None], root.shape)
        last_segment = jnp.zeros(no_path + 1, jnp.int32).at[target].max(segment)
        ends = jnp.where(last_segment[target] == segment, target, no_path)
        score = jnp.full(no_path, -jnp.inf, jnp.float32).at[ends].set(running, mode="drop")
        return cls(root, score.reshape(segments, width))

    @property
    def mask(self) -> Array:
        """[S, O]: true where a path has its root, and so a score."""
        return self.score > -np.inf

    def __getitem__(self, index: int) -> Self:
        """One video's or one setting's paths, out of those that `vmap` gave."""
        require(self.root.ndim > 3, "These are one video's paths, not a batch. tolist() lists them.")
        index = range(len(self.root))[index]  # raises the IndexError that ends a loop, which JAX arrays never do
        return type(self)(self.root[index], self.score[index])

    def nodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the host: the root, segment and index of every node, path after path in time order."""
        root = np.asarray(self.root)
        require(root.ndim == 3, "These are the paths of a batch. Take one video's, as paths[0].")
        cells = np.flatnonzero(root != NONE)
        # One sort of combined keys is several times as fast as a stable argsort.
        keys = root.ravel()[cells].astype(np.int64) * root.size + cells
        roots, cells = np.divmod(np.sort(keys), root.size)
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
            return [member.tolist() for member in jax.device_get(self)]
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
        """Returns the roots of the best `top` paths, and their relations."""
        roots, segments, indices = self.nodes()
        table = video.table
        observed = table.observation_bounds[segments] + indices
        firsts = np.flatnonzero(np.diff(roots, prepend=-1))
        lengths = np.diff(firsts, append=len(roots))
        lasts = firsts + lengths - 1
        ends = [(segments[nodes], table.pairs[observed[nodes]]) for nodes in (firsts, lasts)]
        durations = path_durations(table.spans, *ends)
        scores = np.asarray(self.score)[segments[firsts], indices[firsts]].astype(np.float64)
        rows = best_rows(scores, durations, top)
        if not len(rows):
            return roots[:0], VideoRelations.empty(video.vocabulary)

        firsts, lengths = firsts[rows], lengths[rows]
        nodes = ranges(firsts, lengths)
        pairs = table.pairs[observed[nodes]]
        # The subjects' chains come first, then the objects'.
        boxes, origins = join_distinct(table.boxes, np.tile(segments[nodes], 2), pairs.T.ravel(), np.tile(lengths, 2))
        starts = origins.reshape(2, -1).T + durations[rows, :1]
        triplets = table.triplets[observed[firsts]]
        ids = _common_ids(table.ids[pairs], lengths)
        relations = VideoRelations(video.vocabulary, triplets, scores[rows], durations[rows], starts, boxes, ids)
        return roots[firsts], relations


def _common_ids(ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Returns each path's subject and object id [R, 2] from its nodes' ids [N, 2], or NONE where those differ."""
    firsts = np.cumsum(lengths) - lengths
    lowest, highest = np.minimum.reduceat(ids, firsts), np.maximum.reduceat(ids, firsts)
    return np.where(lowest == highest, lowest, NONE)
