"""Average precision and calibration of actions, where only some people were annotated, as in V-COCO."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.geometry import iou
from jaxvrd.core.records import ImageRelations
from jaxvrd.metrics.images import candidates
from jaxvrd.metrics.matching import LEAST_OVERLAP, MISSED, match, ranking


class Verdicts(NamedTuple):
    """The predictions that can be judged. A class is what one average precision is taken of, such as a predicate."""

    classes: np.ndarray  # [n]
    scores: np.ndarray  # [n]
    right: np.ndarray  # [n]
    rows: np.ndarray  # [R], the class of each ground-truth row

    @classmethod
    def joined(cls, parts: Iterable["Verdicts"]) -> "Verdicts":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def judge_actions(truth: ImageRelations, predicted: ImageRelations) -> Verdicts:
    """Judges those of an image's predictions that have one of the truth's predicates and an annotated subject."""
    best = predicted[ranking(predicted.scores)]
    predicates = truth.vocabulary.translate(best.triplets, best.vocabulary)[:, 1]
    annotated = (iou(best.boxes[:, None, 0], truth.boxes[:, 0]) >= LEAST_OVERLAP).any(1)
    judged = annotated & (predicates < len(truth.vocabulary.predicates))
    ranks = match(*candidates(truth, best[judged]), len(truth))
    right = np.zeros(judged.sum(), bool)
    right[ranks[ranks != MISSED]] = True
    return Verdicts(predicates[judged], best.scores[judged], right, truth.triplets[:, 1])


def judge(truths: Sequence[ImageRelations], predictions: Sequence[ImageRelations]) -> Verdicts:
    """Judges the actions of many images. The truths share one vocabulary."""
    return Verdicts.joined(judge_actions(*image) for image in zip(truths, predictions, strict=True))


def action_ap(verdicts: Verdicts) -> float:
    """Each predicate's average precision over all images, weighted by its number of rows."""
    total = 0.0
    for predicate in np.unique(verdicts.rows):
        members = verdicts.classes == predicate
        right = verdicts.right[members][ranking(verdicts.scores[members])]
        total += (np.cumsum(right) / np.arange(1, len(right) + 1))[right].sum()
    return 100 * float(total) / len(verdicts.rows)


def calibration(verdicts: Verdicts, bins: int = 5) -> list[tuple[int, float, float]]:
    """For each equal part of the range that has scores: their number, their mean, and the share that is right."""
    places = np.minimum((verdicts.scores * bins).astype(int), bins - 1)
    parts = (places == place for place in np.unique(places))
    return [(int(at.sum()), float(verdicts.scores[at].mean()), float(verdicts.right[at].mean())) for at in parts]
