"""Average precision and calibration of actions, where only some people were annotated, as in V-COCO."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.geometry import iou
from jaxvrd.core.records import ImageRelations
from jaxvrd.metrics.images import candidates
from jaxvrd.metrics.matching import LEAST_OVERLAP, MISSED, match, ranking


class Verdicts(NamedTuple):
    """The predictions that can be judged: those of the annotated predicates about an annotated subject."""

    predicates: np.ndarray  # [n], in the truth's vocabulary
    scores: np.ndarray  # [n]
    right: np.ndarray  # [n]
    rows: np.ndarray  # [R], the predicate of each ground-truth row


def judge(truths: Sequence[ImageRelations], predictions: Sequence[ImageRelations]) -> Verdicts:
    """Judges each image's predictions. The truths share one vocabulary."""
    parts = []
    for truth, predicted in zip(truths, predictions, strict=True):
        best = predicted[ranking(predicted.scores)]
        predicates = truth.vocabulary.translate(best.triplets, best.vocabulary)[:, 1]
        annotated = (iou(best.boxes[:, None, 0], truth.boxes[:, 0]) >= LEAST_OVERLAP).any(1)
        judged = annotated & (predicates < len(truth.vocabulary.predicates))
        ranks = match(*candidates(truth, best[judged]), len(truth))
        right = np.isin(np.arange(judged.sum()), ranks[ranks != MISSED])
        parts.append((predicates[judged], best.scores[judged], right, truth.triplets[:, 1]))
    return Verdicts(*map(np.concatenate, zip(*parts, strict=True)))


def action_ap(verdicts: Verdicts) -> float:
    """Each predicate's average precision over all images, weighted by its number of rows."""
    total = 0.0
    for predicate in np.unique(verdicts.rows):
        own = verdicts.predicates == predicate
        right = verdicts.right[own][ranking(verdicts.scores[own])]
        total += (np.cumsum(right) / np.arange(1, len(right) + 1))[right].sum()
    return 100 * float(total) / len(verdicts.rows)


def calibration(verdicts: Verdicts, bins: int = 5) -> list[tuple[int, float, float]]:
    """For each equal part of the range that has scores: their number, their mean, and the share that is right."""
    places = np.minimum((verdicts.scores * bins).astype(int), bins - 1)
    members = (places == place for place in np.unique(places))
    return [(int(own.sum()), float(verdicts.scores[own].mean()), float(verdicts.right[own].mean())) for own in members]
