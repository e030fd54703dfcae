"""The greedy matching of ranked predictions to ground truth that every benchmark here uses."""

import numpy as np

MISSED = np.iinfo(np.int32).max  # the rank of a ground-truth row that no prediction takes
MIN_OVERLAP = 0.5  # the least IoU or vIoU at which a prediction matches


def ranking(scores: np.ndarray) -> np.ndarray:
    """The indices from the highest score to the lowest. Equal scores keep their order."""
    return np.argsort(-scores, kind="stable")


def match(ranks: np.ndarray, rows: np.ndarray, overlaps: np.ndarray, truths: int) -> np.ndarray:
    """For each ground-truth row, the rank of the prediction that takes it.

    The arguments list the candidates: pairs of a prediction and a row with the same label. In rank
    order, a prediction takes the free row that it overlaps most, the first on a tie.
    """
    order = np.lexsort((rows, -overlaps, ranks))
    order = order[overlaps[order] >= MIN_OVERLAP]
    taken = [MISSED] * truths
    last_hit = -1
    for rank, row in zip(ranks[order].tolist(), rows[order].tolist(), strict=True):
        if rank != last_hit and taken[row] == MISSED:
            taken[row] = last_hit = rank
    return np.array(taken, np.int64)


def precision_at_hits(hits: np.ndarray) -> np.ndarray:
    """The precision at each right prediction. `hits` are their ranks, ascending and counted from 0."""
    return np.arange(1, len(hits) + 1) / (hits + 1)


def average_precision(ranks: np.ndarray) -> float:
    """The area under the precision envelope, from each ground-truth row's rank."""
    precisions = precision_at_hits(np.sort(ranks[ranks != MISSED]))
    return float(np.maximum.accumulate(precisions[::-1]).sum() / len(ranks))
