"""Recall of relations in images (Lu et al., ECCV 2016)."""

import numpy as np

from jaxvrd.core.geometry import enclosing, iou
from jaxvrd.core.records import ImageRelations
from jaxvrd.core.records.vocabulary import triplet_codes
from jaxvrd.metrics.matching import match, ranking

CUTS = (50, 100)


def image_ranks(truth: ImageRelations, predicted: ImageRelations, phrase: bool = False) -> np.ndarray:
    """For each ground-truth row of an image, the rank of the prediction that finds it."""
    return match(*candidates(truth, predicted[ranking(predicted.scores)[: max(CUTS)]], phrase), len(truth))


def candidates(
    truth: ImageRelations, best: ImageRelations, phrase: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arguments of `match`, for predictions that are in rank order."""
    codes = triplet_codes(truth.vocabulary.translate(best.triplets, best.vocabulary))
    ranks, rows = np.nonzero(codes[:, None] == triplet_codes(truth.triplets))
    ours, theirs = best.boxes[ranks], truth.boxes[rows]
    if phrase:
        overlaps = iou(enclosing(ours[:, 0], ours[:, 1]), enclosing(theirs[:, 0], theirs[:, 1]))
    else:
        overlaps = iou(ours, theirs).min(1)
    return ranks, rows, overlaps


def recall_by_predicate(found: np.ndarray, predicates: np.ndarray) -> dict[int, float]:
    return {int(predicate): 100 * float(found[predicates == predicate].mean()) for predicate in np.unique(predicates)}


def image_recalls(task: str, ranks: np.ndarray, predicates: np.ndarray, unseen: np.ndarray | None) -> dict[str, float]:
    """R@K and mR@K from the ranks of all a split's rows. `unseen` marks its zero-shot rows."""
    subsets = {"": np.ones(len(ranks), bool)} | ({} if unseen is None else {"zero_shot/": unseen})
    metrics = {}
    for prefix, rows in subsets.items():
        for cut in CUTS if rows.any() else ():
            found = ranks[rows] < cut
            metrics[f"{prefix}{task}/R@{cut}"] = 100 * float(found.mean())
            metrics[f"{prefix}{task}/mR@{cut}"] = float(
                np.mean([*recall_by_predicate(found, predicates[rows]).values()])
            )
    return metrics
