"""How well a search finds the files that show a triplet."""

import numpy as np

from jaxvrd.metrics.matching import precision_at_hits

SEARCH_SCORE = 0.3  # the least score that a search reports by default


def search_metrics(scores: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The mean AP over the triplets that some file shows, and the F1 at the default least score.

    Args:
        scores: [files, triplets], each file's best score for each triplet.
        truth: [files, triplets], whether the file shows it.
    """
    precisions = [_average_precision(scores[:, column], truth[:, column]) for column in np.flatnonzero(truth.any(0))]
    found = scores >= SEARCH_SCORE
    f1 = 2 * (found & truth).sum() / (found.sum() + truth.sum())
    return {"search/mAP": 100 * float(np.mean(precisions)), "search/F1": 100 * float(f1)}


def _average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """AP without interpolation. A file without a score is never found. In a tie, the wrong files come first."""
    order = np.lexsort((truth, -scores))
    hits = np.flatnonzero(truth[order] & (scores[order] > 0))
    return float(precision_at_hits(hits).sum() / truth.sum())
