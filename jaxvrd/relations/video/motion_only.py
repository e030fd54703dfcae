"""A video model that speaks only of motion, to stand beside an image model."""

import re
from collections.abc import Sequence

import numpy as np

from jaxvrd.knowledge.names import Classes
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.observations import SegmentScores
from jaxvrd.relations.video.predict import SegmentPredictor

_MOTION = re.compile(r"toward|away|past|chase|follow|(walk|run|move|fly|swim|creep|jump) with")
_ANIMATE = {"animal.n.01", "person.n.01"}


class MotionPredictor(SegmentPredictor):
    """Of a class that it never saw, and that is neither an animal nor a person, it says only that it moves."""

    @property
    def predicates(self) -> tuple[str, ...]:
        return tuple(name.replace("_", " ") for name in self.metadata.vocabulary.predicates)

    def score_segments(self, clip: Clip, classes: Classes, segments: Sequence[int]) -> list[SegmentScores]:
        motion = np.array([bool(_MOTION.search(name)) for name in self.predicates])
        of_anything = motion & [name.startswith("move ") for name in self.predicates]
        seen = np.asarray(classes.table.own)[: len(classes.lineages)] >= 0
        acts = seen | [bool(_ANIMATE.intersection(lineage)) for lineage in classes.lineages]
        results = []
        scored = super().score_segments(clip._replace(appearance=None), classes, segments)
        for segment, scores in zip(segments, scored, strict=True):
            subjects = clip.classes[segment, clip.pairs(segment)[:, 0]]
            results.append(
                scores._replace(predicates=scores.predicates * np.where(acts[subjects, None], motion, of_anything))
            )
        return results
