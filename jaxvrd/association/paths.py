"""The result of MHA and of greedy association: which observations form which path."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.association.links import NONE
from jaxvrd.geometry import Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Paths:
    """A path is named by its root, the observation that it starts with: segment * O + index.

    C is 1 unless MHA's depth > misses + 2. There a tree can retire while another still weighs its
    observations, so that one observation can end in two paths.
    """

    root: Array  # [S, C, O], the path that holds each observation, or NONE
    score: Array  # [S, O], at its root each path's score; -inf elsewhere

    def nodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the host: the root, segment and index of every node, path after path in time order."""
        root = np.asarray(self.root)
        cells = np.flatnonzero(root != NONE)
        cells = cells[np.argsort(root.ravel()[cells], kind="stable")]
        return root.ravel()[cells], cells // (root.shape[1] * root.shape[2]), cells % root.shape[2]

    def tolist(self) -> list[tuple[list[tuple[int, int]], float]]:
        """One video's paths in order of their roots, each as its (segment, observation) nodes and its score."""
        paths: dict[int, list[tuple[int, int]]] = {}
        for root, segment, index in zip(*(field.tolist() for field in self.nodes()), strict=True):
            paths.setdefault(root, []).append((segment, index))
        scores = np.asarray(self.score).ravel()
        return [(nodes, float(scores[root])) for root, nodes in paths.items()]


def assemble(root: Array, running: Array) -> Paths:
    """From each node's root and running score [S, C, O]: a path's score is that at its last node."""
    segments, _, width = root.shape
    nowhere = segments * width
    target = jnp.where(root != NONE, root, nowhere)
    segment = jnp.broadcast_to(jnp.arange(segments, dtype=jnp.int32)[:, None, None], root.shape)
    last = jnp.zeros(nowhere + 1, jnp.int32).at[target].max(segment)
    score = (
        jnp.full(nowhere, -jnp.inf, jnp.float32)
        .at[jnp.where(last[target] == segment, target, nowhere)]
        .set(running, mode="drop")
    )
    return Paths(root, score.reshape(segments, width))
