"""Why each missed relation was missed, and what mending each cause would gain."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import ImageRelations, VideoRelations
from jaxvrd.metrics.matching import MISSED, average_precision

CUT = 50  # a relation is missed unless it is among its example's best 50
# A missed relation has the first cause that applies.
CAUSES = {
    "rank": f"found, but below the best {CUT}",
    "repeated": "found, but a like annotation took the prediction",
    "span": "right but for its start or end",
    "predicate": "right objects, without this predicate",
    "class": "right boxes, under another class",
    "boxes": "no prediction is on both objects",
}
_RANK, *_, _BOXES = range(len(CAUSES))


class Miss(NamedTuple):
    """One missed relation, and the prediction that came nearest to it."""

    example: str
    row: int  # its place among the example's annotated relations, from 0
    subject: str
    predicate: str
    object: str
    cause: str
    nearest_rank: int | None  # from 1
    nearest_subject: str | None
    nearest_predicate: str | None
    nearest_object: str | None


class Errors(NamedTuple):
    """One example's G ground-truth rows."""

    ranks: np.ndarray  # [G], of the prediction that takes each
    causes: np.ndarray  # [G], NONE for a row that is found within the cut
    nearest: np.ndarray  # [G], the rank of the prediction that would be mended, or MISSED
    misses: list[Miss]  # without the example's name


class Gain(NamedTuple):
    """One cause: its missed relations, and the points that each measure would gain without it."""

    cause: str
    missed: int
    gains: dict[str, float]


class Diagnosis(NamedTuple):
    """The errors of one task."""

    task: str
    relations: int  # in the ground truth
    causes: list[Gain]
    misses: list[Miss]


def explain(
    truth: ImageRelations | VideoRelations,
    ranked: ImageRelations | VideoRelations,
    ranks: np.ndarray,
    on_objects: np.ndarray,
    overlapping: np.ndarray,
) -> Errors:
    """The causes, for R predictions in rank order.

    `on_objects` [R, G] says whether both boxes agree with a row's wherever both are there, and `overlapping` whether
    they also do as the benchmark asks. In an image the two are the same.
    """
    equal = truth.vocabulary.translate(ranked.triplets, ranked.vocabulary)[:, None] == truth.triplets
    classes, triplet = equal[..., 0] & equal[..., 2], equal.all(-1)
    taken = np.arange(len(ranked))[:, None] == ranks
    tests = np.stack([taken, overlapping & triplet, on_objects & triplet, on_objects & classes, on_objects])
    causes = np.vstack([tests.any(1), np.ones(len(truth), bool)]).argmax(0)
    causes[ranks < CUT] = NONE

    nearest, free, misses = ranks.copy(), ~taken.any(1), []
    for row in np.flatnonzero(causes != NONE).tolist():
        near: tuple = (None,) * 4
        if causes[row] != _BOXES:
            candidates = tests[causes[row], :, row]
            nearest[row] = np.argmax(candidates & free) if (candidates & free).any() else np.argmax(candidates)
            free[nearest[row]] = False
            near = int(nearest[row]) + 1, *ranked.vocabulary.names(ranked.triplets[nearest[row]])
        misses.append(Miss("", row, *truth.vocabulary.names(truth.triplets[row]), list(CAUSES)[causes[row]], *near))
    return Errors(ranks, causes, nearest, misses)


def mended(errors: Errors, cause: int) -> np.ndarray:
    """The rows' ranks, were one cause mended and all else as it is.

    For `rank`, every hit moves ahead of every false prediction. For `boxes` there is no prediction to mend, so those
    rows leave the ground truth. Otherwise the nearest prediction turns into a hit, or, if it is one already, a hit is
    added right after it.
    """
    ranks, rows = errors.ranks.copy(), np.flatnonzero(errors.causes == cause)
    if cause == _BOXES:
        return np.delete(ranks, rows)
    if cause == _RANK:
        return np.where(ranks == MISSED, MISSED, np.argsort(np.argsort(ranks)))
    ranks[rows] = errors.nearest[rows]
    # Rows that now share a rank line up behind the one that had it, and push the rest down.
    order = np.lexsort((errors.causes == cause, ranks))[: np.count_nonzero(ranks != MISSED)]
    ranks[order] += np.cumsum(np.diff(ranks[order], prepend=NONE) == 0)
    return ranks


def diagnose(task: str, names: Sequence[str], errors: Sequence[Errors], videos: bool) -> Diagnosis:
    """Sums up the examples' errors. Gains are in recall at the cut and, for videos, in mAP."""

    def scores(ranks: Sequence[np.ndarray]) -> dict[str, float]:
        if not (ranks := [own for own in ranks if len(own)]):
            return {}
        found = {f"R@{CUT}": np.mean(np.concatenate(ranks) < CUT)}
        found |= {"mAP": np.mean([average_precision(own) for own in ranks])} if videos else {}
        return {key: 100 * float(value) for key, value in found.items()}

    now, causes = scores([own.ranks for own in errors]), np.concatenate([own.causes for own in errors])
    gains = []
    for number, cause in enumerate(CAUSES):
        after = scores([mended(own, number) for own in errors])
        gained = {key: after.get(key, math.nan) - value for key, value in now.items()}  # NaN if no row is left
        gains.append(Gain(cause, int((causes == number).sum()), gained))
    gains = [gain for gain in gains if videos or gain.cause != "span"]
    misses = [miss._replace(example=name) for name, own in zip(names, errors, strict=True) for miss in own.misses]
    return Diagnosis(task, len(causes), gains, misses)
