"""Recall of relations in images (Lu et al., ECCV 2016)."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.geometry import enclosing, iou
from jaxvrd.core.records import ImageRelations
from jaxvrd.core.records.vocabulary import triplet_codes
from jaxvrd.metrics.causes import Errors, explain
from jaxvrd.metrics.matching import MIN_OVERLAP, match, ranking
from jaxvrd.metrics.samples import Sample

CUTS = (50, 100)
_SCENE_GRAPH_CUTS = (20, *CUTS)  # of Xu et al., CVPR 2017


def image_ranks(truth: ImageRelations, predicted: ImageRelations, phrase: bool = False) -> np.ndarray:
    """For each ground-truth row of an image, the rank of the prediction that finds it."""
    ranked = predicted[ranking(predicted.scores)[: max(CUTS)]]
    return match(*match_candidates(truth, ranked, phrase), len(truth))


def match_candidates(
    truth: ImageRelations, ranked: ImageRelations, phrase: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ranks, rows and overlaps for `match`: each prediction with each true row that has its triplet."""
    codes = triplet_codes(truth.vocabulary.translate(ranked.triplets, ranked.vocabulary))
    ranks, rows = np.nonzero(codes[:, None] == triplet_codes(truth.triplets))
    boxes, true_boxes = ranked.boxes[ranks], truth.boxes[rows]
    if phrase:
        overlaps = iou(enclosing(boxes[:, 0], boxes[:, 1]), enclosing(true_boxes[:, 0], true_boxes[:, 1]))
    else:
        overlaps = iou(boxes, true_boxes).min(1)
    return ranks, rows, overlaps


def recall_by_predicate(found: np.ndarray, predicates: np.ndarray) -> dict[int, float]:
    return {int(predicate): 100 * float(found[predicates == predicate].mean()) for predicate in np.unique(predicates)}


def image_errors(truth: ImageRelations, predicted: ImageRelations) -> Errors:
    """Why an image's relations were missed. All the predictions count, however low."""
    ranked = predicted[ranking(predicted.scores)]
    on_objects = iou(ranked.boxes[:, None], truth.boxes).min(-1) >= MIN_OVERLAP
    return explain(truth, ranked, match(*match_candidates(truth, ranked), len(truth)), on_objects, on_objects)


def image_samples(
    task: str, ranks: Sequence[np.ndarray], predicates: np.ndarray, unseen: np.ndarray | None
) -> dict[str, Sample]:
    """R@K and mR@K from each image's ranks. `predicates` and `unseen` describe all a split's rows, in that order."""
    images = np.arange(len(ranks)).repeat(list(map(len, ranks)))
    all_ranks = np.concatenate(ranks)
    subsets = {"": np.ones(len(all_ranks), bool)}
    if unseen is not None:
        subsets["zero_shot/"] = unseen
    cuts = _SCENE_GRAPH_CUTS if task.startswith(("predcls", "sgcls")) else CUTS
    samples = {}
    for prefix, rows in subsets.items():
        if not rows.any():
            continue
        for cut in cuts:
            found = all_ranks[rows] < cut
            samples[f"{prefix}{task}/R@{cut}"] = Sample.of(found, images[rows])
            samples[f"{prefix}{task}/mR@{cut}"] = Sample.of(found, images[rows], predicates[rows])
    return samples
