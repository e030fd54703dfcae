"""The one pass from pictures to their relations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import batched
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError
from jaxvrd.core.records import Detections, ImageRelations
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.media import Media, open_media
from jaxvrd.inference.config import DetectConfig
from jaxvrd.inference.perception import Perception
from jaxvrd.inference.tiled_scores import join_scores
from jaxvrd.relations.image.ranking import PairScores, all_pairs
from jaxvrd.relations.pictures import PicturePredictor
from jaxvrd.vision.network import batch_size
from jaxvrd.vision.patches import Patches
from jaxvrd.vision.tiles import choose_tiles, cut_out

_PICTURES_PER_ROUND = 64  # if none is decoded; their pairs share batches
_LIKELY_SCORE = 0.5  # the default detector has many boxes below this score, so dropping those gets no message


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
        # A round's pictures are in memory together, so a round is small if they are decoded.
        features = self.predictor.features
        decoded = features.patch_encoder or features.encoder or any(given is None for _, given, _ in inputs)
        rounds = batched(inputs, batch_size() if decoded else _PICTURES_PER_ROUND)
        return [scores for batch in rounds for scores in self._score_round(*zip(*batch, strict=True))]

    def rank(self, scores: PairScores) -> ImageRelations:
        """An image's best relations."""
        per_pair = 1 if self.config.per_pair is None else self.config.per_pair
        relations = scores.best(per_pair, self.config.top or 0, self.config.min_score or 0)
        is_passive = np.isin(scores.vocabulary.predicates, self.predictor.passive_predicates)
        return relations.exchanged(is_passive[relations.triplets[:, 1]])

    def _score_round(
        self, images: Sequence[Media], given: Sequence[Any], pairs: Sequence[np.ndarray | None]
    ) -> list[PairScores]:
        sources = [_as_picture(image, decode=objects is None) for image, objects in zip(images, given, strict=True)]
        detected = iter(self._score_detected([sources[row] for row, objects in enumerate(given) if objects is None]))
        rows = [row for row, objects in enumerate(given) if objects is not None]
        scenes = [self.perception.accept(given[row]) for row in rows]
        of_given = iter(self._score_given([sources[row] for row in rows], scenes, [pairs[row] for row in rows]))
        return [next(detected if objects is None else of_given) for objects in given]

    def _score_given(
        self, sources: Sequence[ImageSource], scenes: Sequence[Detections], pairs: Sequence[np.ndarray | None]
    ) -> list[PairScores]:
        if not sources:
            return []
        rows, listed = [], []
        for scene, asked in zip(scenes, pairs, strict=True):
            rows.append(self._best_rows(scene, limits.TRACKLETS.most) if asked is None else np.arange(len(scene)))
            listed.append(all_pairs(len(rows[-1])) if asked is None else asked)
        return self._score_as_certain(sources, scenes, rows, listed)

    def _score_detected(self, sources: Sequence[ImageSource]) -> list[PairScores]:
        """Detects and scores each picture whole, and then in tiles if it is wide or its objects are small."""
        results = []
        for source, whole in zip(sources, self._detect_and_score(sources), strict=True):
            image = np.asarray(source)
            tiles = choose_tiles(image.shape, whole.objects, self.config.tiles if self.perception.finder.TILES else 0)
            parts = self._detect_and_score([ImageSource(cut_out(image, tile)) for tile in tiles])
            results.append(join_scores(whole, parts, tiles, image.shape) if parts else whole)
        return results

    def _detect_and_score(self, sources: Sequence[ImageSource]) -> list[PairScores]:
        if not sources:
            return []
        images = [np.asarray(source) for source in sources]
        finder = self.perception.finder
        patches = self.predictor.features.patches(images)
        raises = self.perception.raises_objects
        scenes = self.perception.detect(images, patches, weak=raises)
        rows = [
            self._best_rows(scene, finder.PICTURE_OBJECTS, by_name=finder.TAKES_NAMES, in_order=raises)
            for scene in scenes
        ]
        pairs = [self._pairs(scene.scores[kept]) for scene, kept in zip(scenes, rows, strict=True)]
        if not raises:
            return self._score_as_certain(sources, scenes, rows, pairs, patches)
        chosen = [scene.take(kept) for scene, kept in zip(scenes, rows, strict=True)]
        return list(map(self._raise_objects, self.predictor.score_pairs(sources, chosen, pairs, patches)))

    def _score_as_certain(
        self,
        sources: Sequence[ImageSource],
        scenes: Sequence[Detections],
        rows: Sequence[np.ndarray],
        pairs: Sequence[np.ndarray],
        patches: Sequence[Patches | None] = (),
    ) -> list[PairScores]:
        """Scores some `rows` of each scene as if they were certain. Ranking multiplies by the objects' scores later."""
        certain = [
            replace(scene.take(kept), scores=np.ones(len(kept))) for scene, kept in zip(scenes, rows, strict=True)
        ]
        scored = self.predictor.score_pairs(sources, certain, pairs, patches)
        return [
            replace(scores, objects=scene, pairs=kept[scores.pairs], includes_objects=False)
            for scores, scene, kept in zip(scored, scenes, rows, strict=True)
        ]

    def _best_rows(self, scene: Detections, usual: int, *, by_name: bool = False, in_order: bool = False) -> np.ndarray:
        """The rows of the objects that are related: `usual` many unless the config says otherwise."""
        most = self.config.objects or usual
        if in_order:
            rows = np.arange(len(scene))[:most]
        else:
            rows = np.sort(np.argsort(-scene.scores, kind="stable")[:most])
            rows = rows[scene.scores[rows] >= (self.config.least_confidence or 0)]
        if np.delete(scene.scores, rows).max(initial=-1) >= (_LIKELY_SCORE if by_name else 0):
            log.info(
                f"Using the best {len(rows)} of {len(scene)} boxes; see the settings objects and least_confidence."
            )
        return rows

    def _pairs(self, scores: np.ndarray) -> np.ndarray:
        """The pairs to score. A weak box can be a relation's object, but not its subject."""
        pairs = all_pairs(len(scores))
        return pairs[scores[pairs[:, 0]] >= self._least_detected]

    @property
    def _least_detected(self) -> float:
        return max(self.config.least_confidence or 0, self.config.confidence or 0)

    def _raise_objects(self, scores: PairScores) -> PairScores:
        """Raises each object's score to that of its best relation, and drops the boxes that are still weak."""
        raised = scores.objects.scores.copy()
        best = scores.predicates.max(1, initial=0) * scores.related * scores.ceilings
        np.maximum.at(raised, scores.pairs[:, 1], best)
        kept = raised >= self._least_detected
        scores = scores.take(kept[scores.pairs].all(1))
        objects = replace(scores.objects, scores=raised).take(kept)
        return replace(scores, objects=objects, pairs=np.cumsum(kept)[scores.pairs] - 1)


def _as_picture(media: Media, decode: bool) -> ImageSource:
    source = open_media(media)
    if not isinstance(source, ImageSource):
        raise InputError("This is a video, where an image is needed.")
    return source.decoded() if decode else source
