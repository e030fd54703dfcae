"""HICO-DET's mean average precision (Chao et al., WACV 2018). Each triplet is a class."""

import numpy as np

from jaxvrd.core.records import ImageRelations
from jaxvrd.core.records.vocabulary import triplet_codes
from jaxvrd.metrics.actions import Verdicts
from jaxvrd.metrics.images import match_candidates
from jaxvrd.metrics.matching import MIN_OVERLAP, precision_at_hits, ranking

_RECALL_STEPS = 10


def judge_interactions(truth: ImageRelations, predicted: ImageRelations) -> Verdicts:
    """Judges one image. A prediction can take only the annotated pair that it overlaps most, even if that is taken."""
    ranked = predicted[ranking(predicted.scores)]
    ranks, rows, overlaps = match_candidates(truth, ranked)
    by_overlap = np.lexsort((rows, -overlaps, ranks))
    nearest = by_overlap[np.unique(ranks[by_overlap], return_index=True)[1]]
    nearest = nearest[overlaps[nearest] >= MIN_OVERLAP]
    first_to_take = nearest[np.unique(rows[nearest], return_index=True)[1]]
    right = np.isin(np.arange(len(ranked)), ranks[first_to_take])
    classes = triplet_codes(truth.vocabulary.translate(ranked.triplets, ranked.vocabulary))
    return Verdicts(classes, ranked.scores, right, triplet_codes(truth.triplets))


def interaction_maps(verdicts: Verdicts, rare: np.ndarray) -> dict[str, float]:
    """The mean AP over all annotated classes. Given `rare` triplets [n, 3], also over those and over the rest."""
    classes, counts = np.unique(verdicts.rows, return_counts=True)
    order = np.lexsort((-verdicts.scores, verdicts.classes))
    bounds = np.searchsorted(verdicts.classes[order], [classes, classes + 1]).T
    right = verdicts.right[order]
    aps = np.array(
        [_eleven_point_ap(right[begin:end], count) for (begin, end), count in zip(bounds, counts, strict=True)]
    )
    subsets = {"full": np.ones(len(classes), bool)}
    if len(rare):
        is_rare = np.isin(classes, triplet_codes(rare))
        subsets |= {"rare": is_rare, "non_rare": ~is_rare}
    return {f"hico/mAP/{name}": 100 * float(aps[members].mean()) for name, members in subsets.items() if members.any()}


def _eleven_point_ap(right: np.ndarray, rows: int) -> float:
    """The mean, over the recalls 0, 0.1 ... 1, of the highest precision at that recall or above."""
    precisions = precision_at_hits(np.flatnonzero(right))
    hits = np.arange(1, len(precisions) + 1)
    # Whole numbers are compared, since 3 * 0.1 is more than 3 / 10 in floating point.
    reaches = _RECALL_STEPS * hits >= rows * np.arange(_RECALL_STEPS + 1)[:, None]
    return float((precisions * reaches).max(1, initial=0).mean())
