"""Turns chains of tracklets into trajectories with a box in every frame. It runs on the host."""

import numpy as np

from jaxvrd.core.arrays import ranges
from jaxvrd.core.records import STRIDE


def join_tracklets(
    boxes: np.ndarray, segments: np.ndarray, tracklets: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Joins chains of tracklets into trajectories. Overlapping boxes are averaged, and gaps are interpolated.

    Args:
        boxes: [T, 30, 4], of all tracklets.
        segments: [N], the segment of each link of the chains, which lie end to end.
        tracklets: [N], its row of `boxes`.
        lengths: the length of each chain.

    Returns:
        A table of boxes [F, 4] and, for each chain, the row that frame 0 of the video would have.
    """
    # A block is 15 frames. A tracklet's first half lies in one block, and its second half in the next.
    firsts = np.cumsum(lengths) - lengths
    blocks = segments[firsts + lengths - 1] - segments[firsts] + 2
    origins = np.cumsum(blocks) - blocks - segments[firsts]
    first_block = origins.repeat(lengths) + segments
    halves = np.full((2, blocks.sum()), -1)
    halves[0, first_block] = 2 * tracklets
    halves[1, first_block + 1] = halves[0, first_block] + 1
    halves = np.where(halves < 0, halves[::-1], halves)  # a block with only one half averages it with itself

    # Chains share most of their blocks, so each distinct one is averaged once.
    half_boxes = boxes.reshape(-1, STRIDE, 4)
    codes = np.maximum(halves[0], 0) * len(half_boxes) + np.maximum(halves[1], 0)
    distinct, inverse = np.unique(codes, return_inverse=True)
    first, second = np.divmod(distinct, len(half_boxes))
    table = (np.add(half_boxes[first], half_boxes[second], dtype=np.float64) / 2).take(inverse, 0)

    # Fill each empty block from the nearest boxes before and after it.
    gaps, seen = np.flatnonzero(halves[0] < 0), np.flatnonzero(halves[0] >= 0)
    position = np.searchsorted(seen, gaps)
    before, after = seen[position - 1], seen[position]
    elapsed = STRIDE * (gaps - before - 1)[:, None] + np.arange(1, STRIDE + 1)
    shares = elapsed / (STRIDE * (after - before - 1) + 1)[:, None]
    table[gaps] = table[before, -1:] + shares[..., None] * (table[after, :1] - table[before, -1:])
    return table.reshape(-1, 4), origins * STRIDE


def covered_frames(spans: np.ndarray, segments: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Returns the frames [N, 2], begin and end, that both tracklets of `pairs` [N, 2] cover in `segments` [N]."""
    begins, ends = spans[pairs, 0], spans[pairs, 1]
    return STRIDE * segments[:, None] + np.column_stack([np.maximum(*begins.T), np.minimum(*ends.T)])


def path_durations(
    spans: np.ndarray, first: tuple[np.ndarray, np.ndarray], last: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Returns the begin and end [R, 2] of paths. Their first and last nodes are (segments [R], pairs [R, 2])."""
    return np.column_stack([covered_frames(spans, *first)[:, 0], covered_frames(spans, *last)[:, 1]])


def best_rows(scores: np.ndarray, durations: np.ndarray, top: int) -> np.ndarray:
    """Returns the best `top` rows, best first, or all if `top` is 0. Rows with an empty duration are left out."""
    order = np.argsort(-scores, kind="stable")
    return order[durations[order, 0] < durations[order, 1]][: top or None]


def join_distinct(
    boxes: np.ndarray, segments: np.ndarray, tracklets: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Works as `join_tracklets`, but joins equal chains only once. Many paths follow the same tracklets."""
    firsts = np.cumsum(lengths) - lengths
    packed = tracklets.astype(np.int32).tobytes()  # slices of bytes are fast dictionary keys
    byte_ranges = zip((4 * firsts).tolist(), (4 * (firsts + lengths)).tolist(), strict=True)
    numbers: dict[bytes, int] = {}
    chains = np.array([numbers.setdefault(packed[begin:end], len(numbers)) for begin, end in byte_ranges])
    distinct = np.unique(chains, return_index=True)[1]
    nodes = ranges(firsts[distinct], lengths[distinct])
    table, origins = join_tracklets(boxes, segments[nodes], tracklets[nodes], lengths[distinct])
    return table, origins[chains]
