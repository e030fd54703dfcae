"""What the two kinds of model for pictures share: they score pairs, and answer questions about their classes."""

from collections.abc import Sequence
from dataclasses import replace

import jax
import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import Detections, Vocabulary
from jaxvrd.formats.images import ImageSource
from jaxvrd.knowledge.model_classes import Classes
from jaxvrd.knowledge.transe import trained_embedding, unit
from jaxvrd.relations.image.ranking import PairScores
from jaxvrd.relations.predictor import Model, Predictor
from jaxvrd.vision.patches import Patches

_LAYOUTS_TRIED = 256  # by `likely_predicates`


class PicturePredictor(Predictor[Model]):
    """The base of `ImagePredictor` and `ScenePredictor`."""

    def score_pairs(
        self,
        images: Sequence[ImageSource],
        scenes: Sequence[Detections],
        pairs: Sequence[np.ndarray],
        patches: Sequence[Patches | None] = (),
    ) -> list[PairScores]:
        """For each image, the scores of the listed pairs [n, 2] of its objects.

        `patches` are those of the model's patch encoder, if it has seen the images already.
        """
        raise NotImplementedError

    def reported(self, classes: Classes) -> Vocabulary:
        """The classes' names, with the predicates that are reported."""
        return replace(classes.vocabulary, predicates=self.predicates)

    def nearest_classes(self, name: str, count: int) -> list[tuple[str, float]]:
        """The seen classes nearest to any class, with their cosines: by name vectors, or else in the graph."""
        ontology = self.metadata.ontology
        classes = self.classes.resolve([name])
        index = classes.number([name])[0]
        table = jax.device_get(classes.table)
        width = np.shape(ontology.vectors)[-1]
        if width:
            vectors = np.asarray(unit(table.concepts[:, -width:]))
            entities = vectors[: len(ontology.seen)]
            vector = vectors[index]
        elif embedding := trained_embedding(self.params, self.metadata.vocabulary):
            entities = np.asarray(embedding.entities)
            seen_row = table.seen_rows[index]
            vector = table.relatives[index] @ entities if seen_row == NONE else entities[seen_row]
        else:
            raise InputError("This model was trained without a graph, so its classes have no neighbours.")
        require(vector.any(), f"{name!r} is neither among the model's classes nor placed by WordNet.")
        cosines = entities @ vector / np.linalg.norm(vector)
        rows = [row for row in np.argsort(-cosines) if ontology.seen[row] and row != index]
        return [(classes.vocabulary.objects[row], float(cosines[row])) for row in rows[:count]]

    def likely_predicates(self, subject: str, object: str, count: int) -> list[tuple[str, float]]:
        """The likeliest predicates between two classes, seen or not, over the layouts that could relate them."""
        require(not self.metadata.appearance_width, "This model predicts from pixels; class names are not enough.")
        scenes = [Detections(boxes, [subject, object]) for boxes in self.metadata.layouts[:_LAYOUTS_TRIED]]
        scored = self.score_pairs([ImageSource(None)] * len(scenes), scenes, [np.array([[0, 1]])] * len(scenes))
        chances = np.concatenate([scores.predicates * scores.related[:, None] for scores in scored])
        totals = chances.max(1) ** 3 @ chances  # the power favours the layouts that suit the two
        return [(self.predicates[row], float(totals[row] / totals.sum())) for row in np.argsort(-totals)[:count]]
