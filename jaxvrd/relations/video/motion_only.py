"""A video model that reports only predicates of motion. It runs beside an image model."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import label_key
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.knowledge.model_classes import Classes
from jaxvrd.knowledge.predicates import active_form, predicate_rows
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.observations import SegmentScores
from jaxvrd.relations.video.predict import SegmentPredictor
from jaxvrd.vision.text import TextEncoder

_MOTION = re.compile(r"toward|away|past|chase|follow|(walk|run|move|fly|swim|creep|jump) with")


class MotionPredictor(SegmentPredictor):
    """Reports motions only. A thing of an unseen class can `move`, but cannot `walk`, `chase` and so on."""

    def __init__(self, trained: TrainedModel[Any], named: Sequence[str] = (), text: TextEncoder | None = None) -> None:
        """Keeps those of the `named` predicates that are motions that the model knows. There may be none."""
        motions = [name for name in map(label_key, trained.metadata.vocabulary.predicates) if _MOTION.search(name)]
        names = named or motions
        rows = predicate_rows([active_form(name) or name for name in names], motions)
        super().__init__(trained, np.compress(rows != NONE, names).tolist(), text=text)
        self._fits_any_subject = np.array([motions[row].startswith("move ") for row in rows[rows != NONE]])

    @property
    def predicates(self) -> tuple[str, ...]:
        return self.named

    def score_segments(self, clip: Clip, classes: Classes, segments: Sequence[int]) -> list[SegmentScores]:
        is_seen = np.asarray(classes.table.seen_rows) != NONE
        can_act = np.array([is_seen[row] or classes.is_animate(row) for row in range(len(classes.rows))])
        results = []
        scored = super().score_segments(clip._replace(appearance=None), classes, segments)
        for segment, scores in zip(segments, scored, strict=True):
            subjects = clip.classes[segment, clip.pairs(segment)[:, 0]]
            is_allowed = can_act[subjects, None] | self._fits_any_subject
            results.append(scores._replace(predicates=scores.predicates * is_allowed))
        return results
