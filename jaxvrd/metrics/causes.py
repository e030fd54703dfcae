"""Why each missed relation was missed, and how much the scores would rise if each cause were fixed."""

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
_RANK = list(CAUSES).index("rank")
_BOXES = list(CAUSES).index("boxes")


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
    """What became of each of one example's G ground-truth rows."""

    ranks: np.ndarray  # [G], of the prediction that takes each
    causes: np.ndarray  # [G], NONE for a row that is found within the cut
    nearest: np.ndarray  # [G], the rank of the prediction that came nearest, or MISSED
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
    """Finds the cause of each miss in one example.

    Args:
        truth: G rows.
        ranked: R predictions, best first.
        ranks: [G], the result of `match`.
        on_objects: [R, G], whether both boxes agree with the row's, in the frames that the two share.
        overlapping: [R, G], whether they overlap as the benchmark asks. In an image this equals `on_objects`.
    """
    equal = truth.vocabulary.translate(ranked.triplets, ranked.vocabulary)[:, None] == truth.triplets
    same_classes = equal[..., 0] & equal[..., 2]
    same_triplet = equal.all(-1)
    taken = np.arange(len(ranked))[:, None] == ranks
    # [5, R, G]: one test for each cause but the last, which always applies.
    tests = np.stack(
        [taken, overlapping & same_triplet, on_objects & same_triplet, on_objects & same_classes, on_objects]
    )
    causes = np.vstack([tests.any(1), np.ones(len(truth), bool)]).argmax(0)
    causes[ranks < CUT] = NONE

    nearest = ranks.copy()
    free = ~taken.any(1)
    misses = []
    for row in np.flatnonzero(causes != NONE).tolist():
        near: tuple = (None,) * 4
        if causes[row] != _BOXES:
            candidates = tests[causes[row], :, row]
            nearest[row] = np.argmax(candidates & free) if (candidates & free).any() else np.argmax(candidates)
            free[nearest[row]] = False
            near = int(nearest[row]) + 1, *ranked.vocabulary.names(ranked.triplets[nearest[row]])
        misses.append(Miss("", row, *truth.vocabulary.names(truth.triplets[row]), list(CAUSES)[causes[row]], *near))
    return Errors(ranks, causes, nearest, misses)


def _ranks_if_fixed(errors: Errors, cause: int) -> np.ndarray:
    """The ranks that the rows would have if one cause were fixed and nothing else changed.

    For `rank`, every hit moves ahead of every false prediction. For `boxes` there is no prediction to fix, so those
    rows leave the ground truth. Otherwise the nearest prediction turns into a hit, or, if it is one already, a hit is
    added right after it.
    """
    ranks = errors.ranks.copy()
    rows = np.flatnonzero(errors.causes == cause)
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

    def scores(ranks_by_example: Sequence[np.ndarray]) -> dict[str, float]:
        annotated = [ranks for ranks in ranks_by_example if len(ranks)]
        if not annotated:
            return {}
        shares = {f"R@{CUT}": np.mean(np.concatenate(annotated) < CUT)}
        if videos:
            shares["mAP"] = np.mean([average_precision(ranks) for ranks in annotated])
        return {key: 100 * float(share) for key, share in shares.items()}

    before = scores([example.ranks for example in errors])
    causes = np.concatenate([example.causes for example in errors])
    gains = []
    for number, cause in enumerate(CAUSES):
        if cause == "span" and not videos:
            continue
        after = scores([_ranks_if_fixed(example, number) for example in errors])
        gained = {key: after.get(key, math.nan) - value for key, value in before.items()}  # NaN if no row is left
        gains.append(Gain(cause, int((causes == number).sum()), gained))
    misses = [miss._replace(example=name) for name, found in zip(names, errors, strict=True) for miss in found.misses]
    return Diagnosis(task, len(causes), gains, misses)
