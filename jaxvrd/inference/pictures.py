"""The one pass from pictures to their relations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import batched
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, ImageRelations
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.media import Media, open_media
from jaxvrd.inference.config import DetectConfig
from jaxvrd.inference.perception import Perception
from jaxvrd.relations.image.ranking import PairScores, all_pairs
from jaxvrd.relations.pictures import PicturePredictor
from jaxvrd.vision.network import batch_size

_PICTURES_A_ROUND = 64  # that share the batches of a model for loose pairs
_LIKELY = 0.5  # the default detector has many boxes below this score, so dropping those gets no message


@dataclass(frozen=True)
class PicturePass:
    """Finds each picture's objects, and scores their pairs."""

    predictor: PicturePredictor[Any]
    perception: Perception
    config: DetectConfig

    def score_pairs(
        self,
        images: Sequence[Media],
        detections: Sequence[Any] | None = None,
        pairs: Sequence[np.ndarray] | None = None,
    ) -> list[PairScores]:
        """The predictions for all pairs of each image's best objects, or for the given pairs [n, 2] of its objects."""
        nothing = [None] * len(images)
        inputs = list(zip(images, detections or nothing, pairs or nothing, strict=True))
        # A round's pictures are decoded together, so it is short if they will be.
        features = self.predictor.features
        decoded = features.patch_encoder or features.encoder or any(given is None for _, given, _ in inputs)
        rounds = batched(inputs, batch_size() if decoded else _PICTURES_A_ROUND)
        return [scores for some in rounds for scores in self._score_round(*zip(*some, strict=True))]

    def rank(self, scores: PairScores) -> ImageRelations:
        """An image's best relations."""
        per_pair = 1 if self.config.per_pair is None else self.config.per_pair
        return scores.best(per_pair, self.config.top or 0, self.config.min_score or 0)

    def _score_round(
        self, images: Sequence[Media], given: Sequence[Any], pairs: Sequence[np.ndarray | None]
    ) -> list[PairScores]:
        sources = [_as_picture(image, decode=objects is None) for image, objects in zip(images, given, strict=True)]
        wanted = [np.asarray(source) for source, objects in zip(sources, given, strict=True) if objects is None]
        found = iter(self.perception.detect(wanted, self.predictor.raises_objects) if wanted else ())
        scenes, rows, listed = [], [], []
        for objects, asked in zip(given, pairs, strict=True):
            scene = next(found) if objects is None else self.perception.accept(objects)
            kept = self._best_rows(scene, detected=objects is None) if asked is None else np.arange(len(scene))
            scenes.append(scene)
            rows.append(kept)
            listed.append(self._pairs(scene.scores[kept], detected=objects is None) if asked is None else asked)
        # The model knows what the scores of the default detector mean. Any others multiply its own.
        by_name = [objects is None and self.perception.finder.TAKES_NAMES for objects in given]
        chosen = [scene.take(kept) for scene, kept in zip(scenes, rows, strict=True)]
        chosen = [scene if known else _as_certain(scene) for scene, known in zip(chosen, by_name, strict=True)]
        results = []
        for index, scores in enumerate(self.predictor.score_pairs(sources, chosen, listed)):
            if by_name[index]:
                results.append(self._raised(scores))
            else:
                pairs_of_all = rows[index][scores.pairs]
                results.append(replace(scores, objects=scenes[index], pairs=pairs_of_all, includes_objects=False))
        return results

    def _best_rows(self, scene: Detections, detected: bool) -> np.ndarray:
        """The rows of the objects that are related."""
        finder = self.perception.finder if detected else None
        most = self.config.objects or (finder.PICTURE_OBJECTS if finder else limits.TRACKLETS.most)
        by_name = bool(finder and finder.TAKES_NAMES)
        if by_name and self.predictor.raises_objects:
            rows = np.arange(len(scene))[:most]
        else:
            rows = np.sort(np.argsort(-scene.scores, kind="stable")[:most])
            rows = rows[scene.scores[rows] >= (self.config.least_confidence or 0)]
        if np.delete(scene.scores, rows).max(initial=-1) >= (_LIKELY if by_name else 0):
            log.info(
                f"Using the best {len(rows)} of {len(scene)} boxes; see the settings objects and least_confidence."
            )
        return rows

    def _pairs(self, scores: np.ndarray, detected: bool) -> np.ndarray:
        """A weak box can be raised as a relation's object, but not as its subject."""
        pairs = all_pairs(len(scores))
        return pairs[scores[pairs[:, 0]] >= self._least_detected] if detected else pairs

    @property
    def _least_detected(self) -> float:
        return max(self.config.least_confidence or 0, self.config.confidence or 0)

    def _raised(self, scores: PairScores) -> PairScores:
        """A relation's object scores at least what the relation does. Boxes that stay weak are left out."""
        raised = scores.objects.scores.copy()
        best = scores.predicates.max(1, initial=0) * scores.related * scores.ceilings
        np.maximum.at(raised, scores.pairs[:, 1], best)
        kept = raised >= self._least_detected
        scores = scores.take(kept[scores.pairs].all(1))
        objects = replace(scores.objects, scores=raised).take(kept)
        return replace(scores, objects=objects, pairs=np.cumsum(kept)[scores.pairs] - 1)


def _as_certain(objects: Detections) -> Detections:
    return replace(objects, scores=np.ones(len(objects)))


def _as_picture(media: Media, decode: bool) -> ImageSource:
    source = open_media(media)
    require(isinstance(source, ImageSource), "This is a video, where an image is needed.")
    assert isinstance(source, ImageSource)
    return source.decoded() if decode else source
