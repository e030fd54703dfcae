"""A video model that speaks only of motion, to stand beside an image model."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import label_key
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.knowledge.model_classes import Classes
from jaxvrd.knowledge.names import ANIMAL_SENSE, PERSON_SENSE
from jaxvrd.knowledge.predicates import active_form, predicate_rows
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.observations import SegmentScores
from jaxvrd.relations.video.predict import SegmentPredictor
from jaxvrd.vision.text import TextEncoder

_MOTION = re.compile(r"toward|away|past|chase|follow|(walk|run|move|fly|swim|creep|jump) with")
_ANIMATE = {ANIMAL_SENSE, PERSON_SENSE}


class MotionPredictor(SegmentPredictor):
    """Of a class that it never saw, and that is neither an animal nor a person, it says only that it moves."""

    def __init__(self, trained: TrainedModel[Any], named: Sequence[str] = (), text: TextEncoder | None = None) -> None:
        """Of the `named` predicates it takes those that are its motions, which may be none."""
        motions = [name for name in map(label_key, trained.metadata.vocabulary.predicates) if _MOTION.search(name)]
        names = named or motions
        rows = predicate_rows([active_form(name) or name for name in names], motions)
        super().__init__(trained, np.compress(rows != NONE, names).tolist(), text=text)
        self._of_anything = np.array([motions[row].startswith("move ") for row in rows[rows != NONE]])

    @property
    def predicates(self) -> tuple[str, ...]:
        return self.named

    def score_segments(self, clip: Clip, classes: Classes, segments: Sequence[int]) -> list[SegmentScores]:
        seen = np.asarray(classes.table.own)[: len(classes.lineages)] >= 0
        acts = seen | [bool(_ANIMATE.intersection(lineage)) for lineage in classes.lineages]
        results = []
        scored = super().score_segments(clip._replace(appearance=None), classes, segments)
        for segment, scores in zip(segments, scored, strict=True):
            subjects = clip.classes[segment, clip.pairs(segment)[:, 0]]
            results.append(scores._replace(predicates=scores.predicates * (acts[subjects, None] | self._of_anything)))
        return results
