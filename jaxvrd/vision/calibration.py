"""From the evidence for a box to the chance that it is right. benchmarks/detector_calibration.py fits the weights."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.logistic import sigmoid
from jaxvrd.formats.files import PACKAGE_DATA, read_json
from jaxvrd.vision.queries import Queries
from jaxvrd.vision.sightings import Candidates, Check, Evidence, Sighting, gather_evidence

CALIBRATION = PACKAGE_DATA / "calibration.json"


class Weights(NamedTuple):
    """Three logistic regressions. None knows a class's name, so a score means the same for every name."""

    found: Sequence[float]  # for `Evidence.found`
    detr: Sequence[float]  # for `detr_features`
    narrow: Sequence[float]  # for `Evidence.narrow`

    def scores(self, candidates: Candidates, evidence: Evidence, queries: Queries) -> np.ndarray:
        odds = evidence.found @ self.found
        with_detr = candidates.by_detr | queries.known_to_detr[candidates.classes]
        odds = np.where(with_detr, detr_features(candidates, odds) @ self.detr, odds)
        # Nothing was fitted on the user's own DETR, and OWL-ViT may not know its names.
        odds = np.where(candidates.custom, candidates.detr_logits, odds)
        shares = np.where(queries.narrow[candidates.classes] == NONE, 1, sigmoid(evidence.narrow @ self.narrow))
        return sigmoid(odds) * shares


class Calibration(NamedTuple):
    checked: Weights  # if SigLIP has looked at the picture
    unchecked: Weights
    box_weight: float  # OWL-ViT's share in a box that both networks have found

    def scores(self, candidates: Candidates, seen: Sighting, queries: Queries, check: Check | None) -> np.ndarray:
        """[n]: the chance that each box and its name are right."""
        evidence = gather_evidence(candidates, seen, queries, check)
        scores = self.unchecked.scores(candidates, evidence, queries)
        if check:
            # SigLIP knows a taught class only by its name, which may mean nothing to it.
            is_taught = queries.taught[candidates.classes]
            scores = np.where(is_taught, scores, self.checked.scores(candidates, evidence, queries))
        return scores * (1 - _taken_by_taught(candidates, scores, queries))


def detr_features(candidates: Candidates, odds: np.ndarray) -> np.ndarray:
    """[n, 6]: four for a box that DETR has found, and two for one of its classes that it has not."""
    found = np.column_stack([candidates.detr_logits, odds, np.log(candidates.overlaps + 1e-3), np.ones(len(odds))])
    missed = np.column_stack([odds, np.ones(len(odds))])
    return np.hstack([found * candidates.by_detr[:, None], missed * ~candidates.by_detr[:, None]])


def _taken_by_taught(candidates: Candidates, scores: np.ndarray, queries: Queries) -> np.ndarray:
    """[n]: the best score of a taught class on the same box, if that rules the candidate's untaught class out.

    DETR cannot be taught, and would go on calling a helmet a `sports ball`.
    """
    is_taught = queries.taught[candidates.classes]
    rows, classes = candidates.rows[is_taught], candidates.classes[is_taught]
    rules_out = queries.rivals[candidates.classes][:, queries.members[classes].argmax(1)]
    same_box = candidates.rows[:, None] == rows
    return (scores[is_taught] * (rules_out & same_box)).max(1, initial=0) * ~is_taught


@cache
def shipped_calibration() -> Calibration:
    content = read_json(CALIBRATION)
    return Calibration(Weights(**content["checked"]), Weights(**content["unchecked"]), content["box_weight"])
