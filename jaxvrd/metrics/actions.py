"""Average precision and calibration of actions, where only some people were annotated, as in V-COCO."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.geometry import iou
from jaxvrd.core.records import ImageRelations
from jaxvrd.metrics.images import match_candidates
from jaxvrd.metrics.matching import MIN_OVERLAP, MISSED, match, precision_at_hits, ranking


class Verdicts(NamedTuple):
    """Whether each of n predictions is right. Each class, such as a predicate, has one average precision."""

    classes: np.ndarray  # [n]
    scores: np.ndarray  # [n]
    right: np.ndarray  # [n]
    rows: np.ndarray  # [R], the class of each ground-truth row

    @classmethod
    def joined(cls, parts: Iterable["Verdicts"]) -> "Verdicts":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def judge_actions(truth: ImageRelations, predicted: ImageRelations) -> Verdicts:
    """Judges one image. A prediction counts only if its subject is annotated and the truth knows its predicate."""
    ranked = predicted[ranking(predicted.scores)]
    predicates = truth.vocabulary.translate(ranked.triplets, ranked.vocabulary)[:, 1]
    annotated = (iou(ranked.boxes[:, None, 0], truth.boxes[:, 0]) >= MIN_OVERLAP).any(1)
    judged = annotated & (predicates < len(truth.vocabulary.predicates))
    ranks = match(*match_candidates(truth, ranked[judged]), len(truth))
    right = np.zeros(judged.sum(), bool)
    right[ranks[ranks != MISSED]] = True
    return Verdicts(predicates[judged], ranked.scores[judged], right, truth.triplets[:, 1])


def judge(truths: Sequence[ImageRelations], predictions: Sequence[ImageRelations]) -> Verdicts:
    """Judges the actions of many images. The truths share one vocabulary."""
    return Verdicts.joined(judge_actions(*image) for image in zip(truths, predictions, strict=True))


def action_ap(verdicts: Verdicts) -> float:
    """Each predicate's average precision over all images, weighted by its number of rows."""
    total = 0.0
    for predicate in np.unique(verdicts.rows):
        members = verdicts.classes == predicate
        right = verdicts.right[members][ranking(verdicts.scores[members])]
        total += precision_at_hits(np.flatnonzero(right)).sum()
    return 100 * float(total) / len(verdicts.rows)


def calibration(verdicts: Verdicts, bins: int = 5) -> list[tuple[int, float, float]]:
    """For each bin of scores that is not empty: the number of predictions, their mean score, and the share right."""
    bin_ids = np.minimum((verdicts.scores * bins).astype(int), bins - 1)
    masks = [bin_ids == bin_id for bin_id in np.unique(bin_ids)]
    return [
        (int(mask.sum()), float(verdicts.scores[mask].mean()), float(verdicts.right[mask].mean())) for mask in masks
    ]
