"""How well a search finds the files that show a triplet."""

import numpy as np

SEARCH_SCORE = 0.3  # the least score that a search reports by default


def search_metrics(scores: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The mean AP over the triplets that some file shows, and the F1 of all that reaches the default score.

    Args:
        scores: [files, triplets], each file's best score for each triplet.
        truth: [files, triplets], whether the file shows it.
    """
    precisions = [_average_precision(scores[:, column], truth[:, column]) for column in np.flatnonzero(truth.any(0))]
    found = scores >= SEARCH_SCORE
    f1 = 2 * (found & truth).sum() / (found.sum() + truth.sum())
    return {"search/mAP": 100 * float(np.mean(precisions)), "search/F1": 100 * float(f1)}


def _average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """A file without a score is never found. Among equal scores, the wrong files come first."""
    order = np.lexsort((truth, -scores))
    ranks = np.flatnonzero(truth[order] & (scores[order] > 0))
    return float((np.arange(1, len(ranks) + 1) / (ranks + 1)).sum() / truth.sum())
