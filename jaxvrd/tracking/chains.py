"""The dynamic programme of Seq-NMS: the best-scoring chains of boxes through neighbouring frames, for one class."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxvrd.core.geometry import iou, size


class Chain(NamedTuple):
    frames: np.ndarray  # [n]
    boxes: np.ndarray  # [n, 4]
    scores: np.ndarray  # [n]
    rows: np.ndarray  # [n], among its frame's boxes of that class


def widened(boxes: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Boxes grown on every side by a share of their size, so that IoU forgives that much motion."""
    return boxes + np.tile(size(boxes), 2) * [-1, -1, 1, 1] * share


def link_greedily(count: int, links: Iterable[tuple[float, int, int]]) -> list[list[int]]:
    """Joins `count` parts into sequences, best link first. A link is (priority, earlier part, later part)."""
    following: dict[int, int] = {}
    continued = set()
    for _, earlier, later in sorted(links, key=lambda link: -link[0]):
        if earlier not in following and later not in continued:
            following[earlier] = later
            continued.add(later)
    sequences = [[first] for first in range(count) if first not in continued]
    for members in sequences:
        while members[-1] in following:
            members.append(following[members[-1]])
    return sequences


def find_chains(
    frames: np.ndarray,
    boxes: list[np.ndarray],
    scores: list[np.ndarray],
    slack: np.ndarray,
    link: float,
    suppress: float,
) -> list[Chain]:
    """Takes the chain with the highest total score, removes it and the boxes that it covers, and repeats.

    `slack` [frames] widens the boxes compared between each frame and the one before it.
    """
    fits = [np.zeros((0, len(boxes[0])))]
    fits += [iou(widened(boxes[t - 1], slack[t])[:, None], widened(boxes[t], slack[t])) for t in range(1, len(frames))]
    # A link also scores its overlap, so that among equally sure boxes the nearest is followed.
    gains = [np.where(fit >= link, fit - 1, -np.inf) for fit in fits]
    free_scores = [frame_scores.astype(float) for frame_scores in scores]  # -inf once a box is taken or covered
    totals = [frame_scores.copy() for frame_scores in free_scores]  # of the best chain that ends in each box
    parents = [np.full(len(frame_scores), -1) for frame_scores in scores]  # that chain's row in the frame before
    queue: list[tuple[float, int, int]] = []

    def update(first: int, last: int) -> None:
        """Recomputes the totals from frame `first` to `last`, and further for as long as they change."""
        for t in range(first, len(frames)):
            total = free_scores[t].copy()
            parent = np.full(len(scores[t]), -1)
            if gains[t].size:
                reached = totals[t - 1][:, None] + gains[t] * np.minimum(scores[t - 1][:, None], 1)
                continues = reached.max(0) > 0
                total += np.where(continues, reached.max(0), 0)
                parent = np.where(continues, reached.argmax(0), -1)
            if t > last and np.array_equal(total, totals[t]):
                parents[t] = parent
                return
            totals[t], parents[t] = total, parent
            if total.size and total.max() > -np.inf:
                heapq.heappush(queue, (-total.max(), t, int(total.argmax())))

    update(0, len(frames))
    chains = []
    while queue:
        total, end, row = heapq.heappop(queue)
        if totals[end][row] != -total:
            continue
        rows = []
        t = end
        while row >= 0:
            rows.append((t, row))
            free_scores[t][iou(boxes[t], boxes[t][row]) >= suppress] = -np.inf
            t, row = t - 1, parents[t][row]
        rows.reverse()
        chains.append(
            Chain(
                frames[t + 1 : end + 1],
                np.array([boxes[t][i] for t, i in rows]),
                np.array([scores[t][i] for t, i in rows]),
                np.array([i for _, i in rows]),
            )
        )
        update(t + 1, end)
    return chains
