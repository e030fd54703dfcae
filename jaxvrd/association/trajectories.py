"""On the host: from chains of tracklets to relations with a box in every frame."""

import numpy as np

from jaxvrd.core.arrays import ranges
from jaxvrd.core.records import STRIDE


def join_tracklets(
    boxes: np.ndarray, segments: np.ndarray, tracklets: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Joins chains of tracklets of boxes [T, 30, 4]: averaged where they overlap, linear where there are none.

    The chains lie end to end in `segments` and `tracklets`. Returns a table of boxes [F, 4] and, for each
    chain, the row that frame 0 of the video would have.
    """
    firsts = np.cumsum(lengths) - lengths
    blocks = segments[firsts + lengths - 1] - segments[firsts] + 2  # of 15 frames
    origins = np.cumsum(blocks) - blocks - segments[firsts]
    opening = origins.repeat(lengths) + segments
    # A block is the mean of the half that opens in it and the half that closes in it; one alone counts twice.
    halves = np.full((2, blocks.sum()), -1)
    halves[0, opening] = 2 * tracklets
    halves[1, opening + 1] = halves[0, opening] + 1
    halves = np.where(halves < 0, halves[::-1], halves)
    source = boxes.reshape(-1, STRIDE, 4)
    # Chains share most of their blocks, so each distinct one is averaged once.
    distinct, block = np.unique(np.maximum(halves[0], 0) * len(source) + np.maximum(halves[1], 0), return_inverse=True)
    first, second = np.divmod(distinct, len(source))
    table = (np.add(source[first], source[second], dtype=np.float64) / 2).take(block, 0)

    gaps, seen = np.flatnonzero(halves[0] < 0), np.flatnonzero(halves[0] >= 0)
    position = np.searchsorted(seen, gaps)
    before, after = seen[position - 1], seen[position]
    elapsed = STRIDE * (gaps - before - 1)[:, None] + np.arange(1, STRIDE + 1)
    shares = elapsed / (STRIDE * (after - before - 1) + 1)[:, None]
    table[gaps] = table[before, -1:] + shares[..., None] * (table[after, :1] - table[before, -1:])
    return table.reshape(-1, 4), origins * STRIDE


def covered_frames(
    spans: np.ndarray, first: tuple[np.ndarray, np.ndarray], last: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """[R, 2]: the frames that both first and both last tracklets cover. Each end is (segment [R], tracklets [R, 2])."""
    begins, ends = spans[first[1], 0], spans[last[1], 1]
    return np.column_stack([STRIDE * first[0] + np.maximum(*begins.T), STRIDE * last[0] + np.minimum(*ends.T)])


def best_rows(scores: np.ndarray, durations: np.ndarray, top: int) -> np.ndarray:
    """Best first; all of them if `top` is 0. Two tracklets that share no frame make no relation."""
    order = np.argsort(-scores, kind="stable")
    return order[durations[order, 0] < durations[order, 1]][: top or None]


def join_distinct(
    boxes: np.ndarray, segments: np.ndarray, tracklets: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Many paths follow the same tracklets, so each distinct chain is joined once."""
    firsts = np.cumsum(lengths) - lengths
    cells = tracklets.astype(np.int32).tobytes()
    numbers: dict[bytes, int] = {}
    spans = zip((4 * firsts).tolist(), (4 * (firsts + lengths)).tolist(), strict=True)
    chains = np.array([numbers.setdefault(cells[begin:end], len(numbers)) for begin, end in spans])
    distinct = np.unique(chains, return_index=True)[1]
    nodes = ranges(firsts[distinct], lengths[distinct])
    table, origins = join_tracklets(boxes, segments[nodes], tracklets[nodes], lengths[distinct])
    return table, origins[chains]
