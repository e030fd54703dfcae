"""A trained image model: it scores pairs of boxes, and answers questions about its classes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import NONE, Array, Params
from jaxvrd.core.devices import map_rows
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import Detections
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.knowledge.classes import ClassTable
from jaxvrd.knowledge.names import Classes
from jaxvrd.knowledge.transe import trained_embedding, unit
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.correction import CORRECTION, Correction, Corrector
from jaxvrd.relations.image.inputs import HEAD, ImageModel, Pairs, independent_logits, pair_inputs
from jaxvrd.relations.image.mapping import nearest_class
from jaxvrd.relations.image.predicates import Predicates
from jaxvrd.relations.image.ranking import Look, PairScores
from jaxvrd.relations.observations import SegmentScores
from jaxvrd.relations.predictor import Predictor
from jaxvrd.vision.owlvit.weights import name_vectors
from jaxvrd.vision.siglip.weights import sentence_vectors

_FEW_PAIRS, _PAIRS_A_DEVICE = 64, 1024  # the two sizes of a batch
_PAIRS_A_ROUND = 16 * _PAIRS_A_DEVICE  # bounds the memory that the pairs' features take
_SAMPLED_FRAMES = [4, 14, 25]  # of a segment


@partial(jax.jit, static_argnums=(0, 1))
def _predict(
    model: ImageModel, multi_label: bool, params: Params, table: ClassTable, pairs: Pairs
) -> tuple[Array, Array, Array]:
    """The `classes`, `predicates` and `related` of `PairScores`."""
    inputs: Any = pair_inputs(model, params, table, pairs)
    logits: Any = model.apply({"params": params.get(HEAD, {})}, inputs)
    names_objects = model.NAMES_OBJECTS and pairs.appearance is not None
    classes = nearest_class(inputs.projected, inputs.embedding.entities) if names_objects else pairs.classes
    if multi_label:
        return classes, nn.sigmoid(independent_logits(logits)), jnp.ones(len(logits))
    return classes, *model.scores(logits)


class ImagePredictor(Predictor[ImageModel]):
    """It reports any predicates that are named, whether or not it was trained on them."""

    def __init__(self, trained: TrainedModel[ImageConfig], named: Sequence[str] = ()) -> None:
        super().__init__(trained, named)
        self._multi_label, folder = trained.config.multi_label, trained.config.weights
        stored = trained.params.get(CORRECTION)
        weights = Correction(**stored) if stored else Correction.neutral(self.model.predicates)
        predicates = Predicates(self.metadata, named, name_vectors(folder))
        self.corrector = Corrector(weights, predicates, sentence_vectors(folder))

    @property
    def reads_pixels(self) -> bool:
        actions, predicates = self.corrector.weights.actions, self.corrector.predicates
        return bool(actions.any() and (actions[predicates.own] | (predicates.own == NONE)).any())

    def score_pairs(
        self, scenes: Sequence[Detections], pairs: Sequence[np.ndarray], looks: Sequence[Look | None]
    ) -> list[PairScores]:
        """For each scene, the scores of its listed pairs [n, 2], corrected by what its `Look` shows."""
        classes = self.classes.resolve(label for scene in scenes for label in scene.labels)
        scored = self.head_scores(classes, scenes, pairs)
        return [self.corrector(raw, classes, look) for raw, look in zip(scored, looks, strict=True)]

    def score_unions(self, scene: Detections, pairs: np.ndarray, unions: np.ndarray) -> PairScores:
        """The same for one scene and a model that `SEES_UNION`, from each pair's features [n, D]."""
        classes = self.classes.resolve(scene.labels)
        fields = self._score(classes.table, classes.number(scene.labels), scene.boxes, None, pairs, unions)
        return self.corrector(PairScores(classes.vocabulary, scene, pairs, *fields), classes, None)

    def head_scores(
        self, classes: Classes, scenes: Sequence[Detections], pairs: Sequence[np.ndarray]
    ) -> list[PairScores]:
        """The same before any correction, for the trained predicates. All scenes share their batches."""
        features = [scene.features for scene in scenes if len(scene) and scene.features is not None]
        for own in features:
            self.require_width(own)
        firsts = np.cumsum([0, *map(len, scenes)])
        fields = self._score(
            classes.table,
            classes.number(label for scene in scenes for label in scene.labels),
            np.concatenate([scene.boxes for scene in scenes]),
            np.concatenate(features) if features else None,
            np.concatenate([own + first for own, first in zip(pairs, firsts, strict=False)]),
        )
        parts = (np.split(field, np.cumsum([len(own) for own in pairs])[:-1]) for field in fields)
        return [PairScores(classes.vocabulary, *own) for own in zip(scenes, pairs, *parts, strict=True)]

    def score_segments(self, clip: Clip, classes: Classes, segments: Sequence[int]) -> list[SegmentScores]:
        """A pair's probabilities are averaged over a few of the segment's frames."""
        require(not self.model.SEES_UNION, "This model looks at the box around a pair, and takes images only.")
        chosen, frames, width = list(segments), len(_SAMPLED_FRAMES), clip.classes.shape[1]
        pairs = [clip.pairs(segment) for segment in chosen]
        rows = np.concatenate([own + width * position for position, own in enumerate(pairs)])
        _, predicates, related = self._score(
            classes.table,
            np.tile(clip.classes[chosen].ravel(), frames),
            np.moveaxis(clip.tracklets.boxes[chosen][:, :, _SAMPLED_FRAMES], 2, 0).reshape(-1, 4),
            None if clip.appearance is None else np.tile(np.concatenate(clip.appearance[chosen]), (frames, 1)),
            np.concatenate([rows + width * len(chosen) * frame for frame in range(frames)]),
        )
        mean = np.mean(np.split(predicates * related[:, None], frames), 0)
        parts = np.split(mean, np.cumsum([len(own) for own in pairs])[:-1])
        results = []
        for segment, own, probabilities in zip(chosen, pairs, parts, strict=True):
            numbers, tracklets = clip.classes[segment], clip.tracklets
            labels = tuple(classes.vocabulary.objects[number] for number in numbers)
            boxes = tracklets.boxes[segment, :, _SAMPLED_FRAMES[1]]
            objects = Detections.unchecked(boxes, labels, tracklets.scores[segment], None, clip.ids[segment])
            raw = PairScores(classes.vocabulary, objects, own, numbers[own], probabilities, np.ones(len(own)))
            corrected = self.corrector(raw, classes, clip.look).predicates
            results.append(SegmentScores(corrected, numbers[:, None], np.ones((width, 1), np.float32)))
        return results

    def nearest_classes(self, name: str, count: int) -> list[tuple[str, float]]:
        """The seen classes nearest to any class, with their cosines: by name vectors, or else in the graph."""
        classes, width = self.classes.resolve([name]), np.shape(self.metadata.ontology.vectors)[-1]
        index, table = classes.number([name])[0], jax.device_get(classes.table)
        if width:
            vectors = np.asarray(unit(table.concepts[:, -width:]))
            entities, vector = vectors[: len(self.metadata.ontology.seen)], vectors[index]
        elif embedding := trained_embedding(self.params, self.metadata.vocabulary):
            entities = np.asarray(embedding.entities)
            vector = table.relatives[index] @ entities if table.own[index] == NONE else entities[table.own[index]]
        else:
            raise InputError("This model was trained without a graph, so its classes have no neighbours.")
        require(vector.any(), f"{name!r} is neither among the model's classes nor placed by WordNet.")
        cosines = entities @ vector / np.linalg.norm(vector)
        rows = [row for row in np.argsort(-cosines) if self.metadata.ontology.seen[row] and row != index]
        return [(classes.vocabulary.objects[row], float(cosines[row])) for row in rows[:count]]

    def likely_predicates(self, subject: str, object: str, count: int) -> list[tuple[str, float]]:
        """The likeliest predicates between two classes, seen or not, over the layouts that could relate them."""
        require(not self.metadata.appearance_width, "This model predicts from pixels; class names are not enough.")
        classes = self.classes.resolve([subject, object])
        boxes = np.reshape(self.metadata.layouts, (-1, 4))
        numbers = np.tile(classes.number([subject, object]), len(boxes) // 2)
        ends, predicates, related = self._score(
            classes.table, numbers, boxes, None, np.arange(len(boxes)).reshape(-1, 2)
        )
        predicates = predicates * self.corrector.predicates.judged(classes, ends)[0]
        related = predicates.max(1) if self._multi_label else related
        totals = related**4 @ predicates  # the power favours the layouts that suit the two
        return [
            (classes.vocabulary.predicates[p], float(totals[p] / totals.sum())) for p in np.argsort(-totals)[:count]
        ]

    def _score(
        self,
        table: ClassTable,
        classes: np.ndarray,
        boxes: np.ndarray,
        features: np.ndarray | None,
        pairs: np.ndarray,
        unions: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        """What `_predict` gives for pairs [n, 2] of objects."""
        parts: list[Any] = [(classes[pairs[:0]], np.zeros((0, self.model.predicates), np.float32), np.zeros(0))]
        for start in range(0, len(pairs), _PAIRS_A_ROUND):
            self.require_width(features if unions is None else unions)
            rows = pairs[start : start + _PAIRS_A_ROUND]
            appearance = None if features is None else features[rows]
            union = None if unions is None else unions[start : start + _PAIRS_A_ROUND]
            batch = Pairs(classes[rows], boxes[rows].astype(np.float32), appearance, union)
            size = _FEW_PAIRS if len(rows) <= 4 * _FEW_PAIRS else _PAIRS_A_DEVICE
            parts.append(map_rows(partial(_predict, self.model, self._multi_label, self.params, table), batch, size))
        return [np.concatenate(field) for field in zip(*parts, strict=True)]
