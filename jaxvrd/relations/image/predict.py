"""A trained image model: it scores loose pairs of boxes."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd.core.arrays import NONE, Array, Params
from jaxvrd.core.devices import map_rows
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.knowledge.classes import ClassTable
from jaxvrd.knowledge.model_classes import Classes
from jaxvrd.knowledge.predicates import predicate_rows
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.inputs import HEAD, ImageModel, Pairs, independent_logits, pair_inputs
from jaxvrd.relations.image.mapping import nearest_class
from jaxvrd.relations.image.ranking import PairScores
from jaxvrd.relations.named import relatives
from jaxvrd.relations.observations import SegmentScores
from jaxvrd.relations.pictures import PicturePredictor
from jaxvrd.relations.scopes import ScopeTable
from jaxvrd.vision.owlvit.weights import name_vectors
from jaxvrd.vision.patches import Patches

_FEW_PAIRS, _PAIRS_PER_DEVICE = 64, 1024  # the two batch sizes that are compiled
_PAIRS_PER_ROUND = 16 * _PAIRS_PER_DEVICE  # bounds the memory that the pairs' features take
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


class ImagePredictor(PicturePredictor[ImageModel]):
    """Runs a trained pair model. An untrained predicate gets a weighted mean of those nearest to it in meaning."""

    def __init__(self, trained: TrainedModel[ImageConfig], named: Sequence[str] = (), **options: Any) -> None:
        super().__init__(trained, named, **options)
        self._multi_label = trained.config.multi_label

    def score_pairs(
        self,
        images: Sequence[ImageSource],
        scenes: Sequence[Detections],
        pairs: Sequence[np.ndarray],
        patches: Sequence[Patches | None] = (),
    ) -> list[PairScores]:
        """Scores the pairs of all the images in shared batches."""
        classes = self.classes.resolve(label for scene in scenes for label in scene.labels)
        appearance, unions = None, None
        if self.model.SEES_UNION:
            each = zip(images, scenes, pairs, strict=True)
            described = [self.features.describe_unions(image, scene.boxes[listed]) for image, scene, listed in each]
            unions = _concatenate_present(described)
        else:
            found = [scene.features for scene in self.features.describe_images(images, scenes) if len(scene)]
            for features in found:
                self.require_width(features)
            appearance = _concatenate_present(found)
        starts = np.cumsum([0, *map(len, scenes)])
        fields = self._score(
            classes,
            classes.number(label for scene in scenes for label in scene.labels),
            np.concatenate([scene.boxes for scene in scenes]),
            appearance,
            np.concatenate([listed + first for listed, first in zip(pairs, starts, strict=False)]),
            unions,
        )
        parts = (_split_like(field, pairs) for field in fields)
        return [PairScores(self.reported(classes), *scored) for scored in zip(scenes, pairs, *parts, strict=True)]

    def score_segments(self, clip: Clip, classes: Classes, segments: Sequence[int]) -> list[SegmentScores]:
        """A pair's probabilities are averaged over a few of the segment's frames."""
        require(not self.model.SEES_UNION, "This model looks at the box around a pair, and takes images only.")
        chosen = list(segments)
        frames = len(_SAMPLED_FRAMES)
        width = clip.classes.shape[1]
        pairs = [clip.pairs(segment) for segment in chosen]
        rows = np.concatenate([listed + width * position for position, listed in enumerate(pairs)])
        # Each tracklet becomes one object in each sampled frame, in the order [frames, segments, tracklets].
        _, predicates, related = self._score(
            classes,
            np.tile(clip.classes[chosen].ravel(), frames),
            np.moveaxis(clip.tracklets.boxes[chosen][:, :, _SAMPLED_FRAMES], 2, 0).reshape(-1, 4),
            None if clip.appearance is None else np.tile(np.concatenate(clip.appearance[chosen]), (frames, 1)),
            np.concatenate([rows + width * len(chosen) * frame for frame in range(frames)]),
        )
        mean = np.mean(np.split(predicates * related[:, None], frames), 0)
        return [
            SegmentScores(probabilities, clip.classes[segment, :, None], np.ones((width, 1), np.float32))
            for segment, probabilities in zip(chosen, _split_like(mean, pairs), strict=True)
        ]

    def _score(
        self,
        classes: Classes,
        labels: np.ndarray,
        boxes: np.ndarray,
        features: np.ndarray | None,
        pairs: np.ndarray,
        unions: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        """Runs `_predict` on pairs [n, 2] of objects, and keeps the reported predicates."""
        parts: list[Any] = [(labels[pairs[:0]], np.zeros((0, self.model.predicates), np.float32), np.zeros(0))]
        for start in range(0, len(pairs), _PAIRS_PER_ROUND):
            self.require_width(features if unions is None else unions)
            rows = pairs[start : start + _PAIRS_PER_ROUND]
            appearance = None if features is None else features[rows]
            union = None if unions is None else unions[start : start + _PAIRS_PER_ROUND]
            batch = Pairs(labels[rows], boxes[rows].astype(np.float32), appearance, union)
            size = _FEW_PAIRS if len(rows) <= 4 * _FEW_PAIRS else _PAIRS_PER_DEVICE
            predict = partial(_predict, self.model, self._multi_label, self.params, classes.table)
            parts.append(map_rows(predict, batch, size))
        ends, probabilities, related = map(np.concatenate, zip(*parts, strict=True))
        if self.metadata.scopes:
            scopes = ScopeTable.of(self.metadata.scopes, classes.rows, self.model.predicates)
            probabilities = probabilities * scopes.for_subjects(ends[:, 0])
        if self.named:
            probabilities = probabilities @ self._mixtures.T
        return [ends, probabilities, related]

    @cached_property
    def _mixtures(self) -> np.ndarray:
        """[Q, P]: each named predicate as weights over the trained ones."""
        trained = self.metadata.vocabulary.predicates
        rows = predicate_rows(self.active_predicates, trained)
        mixtures = (rows[:, None] == np.arange(len(trained))).astype(np.float32)
        if untrained := [name for name, row in zip(self.active_predicates, rows, strict=True) if row == NONE]:
            mixtures[rows == NONE] = relatives(untrained, trained, name_vectors(self.weights))
        return mixtures


def _split_like(values: np.ndarray, parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Splits the values into pieces that are as long as the parts."""
    return np.split(values, np.cumsum(list(map(len, parts)))[:-1])


def _concatenate_present(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    filled = [part for part in parts if part is not None and len(part)]
    return np.concatenate(filled) if filled else None
