"""Turns a box's evidence into the chance that it is right. benchmarks/detector_calibration.py fits the weights."""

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
        """[n]: the chance that each candidate is right."""
        logits = evidence.found @ self.found
        with_detr = candidates.by_detr | queries.known_to_detr[candidates.classes]
        logits = np.where(with_detr, detr_features(candidates, logits) @ self.detr, logits)
        # A user's DETR keeps its scores: the weights were not fitted on it, and OWL-ViT may not know its names.
        logits = np.where(candidates.custom, candidates.detr_logits, logits)
        shares = np.where(queries.narrow[candidates.classes] == NONE, 1, sigmoid(evidence.narrow @ self.narrow))
        return sigmoid(logits) * shares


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
        return scores * (1 - _taught_rival_scores(candidates, scores, queries))


def detr_features(candidates: Candidates, logits: np.ndarray) -> np.ndarray:
    """[n, 6]: four features that are set if DETR found the box, and two that are set if it did not."""
    found = np.column_stack([candidates.detr_logits, logits, np.log(candidates.overlaps + 1e-3), np.ones(len(logits))])
    missed = np.column_stack([logits, np.ones(len(logits))])
    return np.hstack([found * candidates.by_detr[:, None], missed * ~candidates.by_detr[:, None]])


def _taught_rival_scores(candidates: Candidates, scores: np.ndarray, queries: Queries) -> np.ndarray:
    """[n]: for each untaught candidate, the best score of a taught rival class on the same box; otherwise 0.

    DETR cannot be taught, and would go on calling a helmet a `sports ball`.
    """
    is_taught = queries.taught[candidates.classes]
    taught_names = queries.members[candidates.classes[is_taught]].argmax(1)
    rules_out = queries.rivals[candidates.classes][:, taught_names]
    same_box = candidates.rows[:, None] == candidates.rows[is_taught]
    return (scores[is_taught] * (rules_out & same_box)).max(1, initial=0) * ~is_taught


@cache
def shipped_calibration() -> Calibration:
    content = read_json(CALIBRATION)
    return Calibration(Weights(**content["checked"]), Weights(**content["unchecked"]), content["box_weight"])
