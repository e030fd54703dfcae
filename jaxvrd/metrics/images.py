"""Recall of relations in images (Lu et al., ECCV 2016)."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.geometry import enclosing, iou
from jaxvrd.core.records import ImageRelations
from jaxvrd.core.records.vocabulary import triplet_codes
from jaxvrd.metrics.causes import Errors, explain
from jaxvrd.metrics.matching import LEAST_OVERLAP, match, ranking
from jaxvrd.metrics.samples import Sample

CUTS = (50, 100)
_SCENE_GRAPH_CUTS = (20, *CUTS)  # of Xu et al., CVPR 2017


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


def image_errors(truth: ImageRelations, predicted: ImageRelations) -> Errors:
    """Why an image's relations were missed. All the predictions count, however low."""
    ranked = predicted[ranking(predicted.scores)]
    on_objects = iou(ranked.boxes[:, None], truth.boxes).min(-1) >= LEAST_OVERLAP
    return explain(truth, ranked, match(*candidates(truth, ranked), len(truth)), on_objects, on_objects)


def image_samples(
    task: str, ranks: Sequence[np.ndarray], predicates: np.ndarray, unseen: np.ndarray | None
) -> dict[str, Sample]:
    """R@K and mR@K from each image's ranks. `predicates` and `unseen` describe all a split's rows, in that order."""
    images, joined = np.arange(len(ranks)).repeat([len(own) for own in ranks]), np.concatenate(ranks)
    subsets = {"": np.ones(len(joined), bool)} | ({} if unseen is None else {"zero_shot/": unseen})
    cuts = _SCENE_GRAPH_CUTS if task.startswith(("predcls", "sgcls")) else CUTS
    samples = {}
    for prefix, rows in subsets.items():
        for cut in cuts if rows.any() else ():
            found = joined[rows] < cut
            samples[f"{prefix}{task}/R@{cut}"] = Sample.of(found, images[rows])
            samples[f"{prefix}{task}/mR@{cut}"] = Sample.of(found, images[rows], predicates[rows])
    return samples
