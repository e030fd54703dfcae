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
from jaxvrd.inference.tiled_scores import join_scores
from jaxvrd.relations.image.ranking import PairScores, all_pairs
from jaxvrd.relations.pictures import PicturePredictor
from jaxvrd.vision.network import batch_size
from jaxvrd.vision.patches import Patches
from jaxvrd.vision.tiles import choose_tiles, cut_out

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
        relations = scores.best(per_pair, self.config.top or 0, self.config.min_score or 0)
        is_passive = np.isin(scores.vocabulary.predicates, self.predictor.passive_predicates)
        return relations.exchanged(is_passive[relations.triplets[:, 1]])

    def _score_round(
        self, images: Sequence[Media], given: Sequence[Any], pairs: Sequence[np.ndarray | None]
    ) -> list[PairScores]:
        sources = [_as_picture(image, decode=objects is None) for image, objects in zip(images, given, strict=True)]
        detected = iter(self._of_detected([sources[row] for row, objects in enumerate(given) if objects is None]))
        inputs = [each for each in zip(sources, given, pairs, strict=True) if each[1] is not None]
        of_given = iter(self._of_given(*zip(*inputs, strict=True)) if inputs else ())
        return [next(detected if objects is None else of_given) for objects in given]

    def _of_given(
        self, sources: Sequence[ImageSource], given: Sequence[Any], pairs: Sequence[np.ndarray | None]
    ) -> list[PairScores]:
        scenes, rows, listed = list(map(self.perception.accept, given)), [], []
        for scene, asked in zip(scenes, pairs, strict=True):
            rows.append(self._best_rows(scene, limits.TRACKLETS.most) if asked is None else np.arange(len(scene)))
            listed.append(all_pairs(len(rows[-1])) if asked is None else asked)
        return self._times_objects(sources, scenes, rows, listed)

    def _of_detected(self, sources: Sequence[ImageSource]) -> list[PairScores]:
        """Each picture is seen whole, and then in tiles if it holds more than that shows."""
        results = []
        for source, whole in zip(sources, self._one_pass(sources), strict=True):
            image = np.asarray(source)
            tiles = choose_tiles(image.shape, whole.objects, self.config.tiles if self.perception.finder.TILES else 0)
            parts = self._one_pass([ImageSource(cut_out(image, tile)) for tile in tiles])
            results.append(join_scores(whole, parts, tiles, image.shape) if parts else whole)
        return results

    def _one_pass(self, sources: Sequence[ImageSource]) -> list[PairScores]:
        if not sources:
            return []
        images, finder = [np.asarray(source) for source in sources], self.perception.finder
        patches = self.predictor.features.patches(images)
        raises = self.perception.raises_objects
        scenes = self.perception.detect(images, patches, weak=raises)
        rows = [
            self._best_rows(scene, finder.PICTURE_OBJECTS, by_name=finder.TAKES_NAMES, in_order=raises)
            for scene in scenes
        ]
        pairs = [self._pairs(scene.scores[kept]) for scene, kept in zip(scenes, rows, strict=True)]
        if not raises:
            return self._times_objects(sources, scenes, rows, pairs, patches)
        chosen = [scene.take(kept) for scene, kept in zip(scenes, rows, strict=True)]
        return list(map(self._raised, self.predictor.score_pairs(sources, chosen, pairs, patches)))

    def _times_objects(
        self,
        sources: Sequence[ImageSource],
        scenes: Sequence[Detections],
        rows: Sequence[np.ndarray],
        pairs: Sequence[np.ndarray],
        patches: Sequence[Patches | None] = (),
    ) -> list[PairScores]:
        """The model takes some `rows` of each scene as certain, and their scores multiply its own."""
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
        if np.delete(scene.scores, rows).max(initial=-1) >= (_LIKELY if by_name else 0):
            log.info(
                f"Using the best {len(rows)} of {len(scene)} boxes; see the settings objects and least_confidence."
            )
        return rows

    def _pairs(self, scores: np.ndarray) -> np.ndarray:
        """A weak box can be raised as a relation's object, but not as its subject."""
        pairs = all_pairs(len(scores))
        return pairs[scores[pairs[:, 0]] >= self._least_detected]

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


def _as_picture(media: Media, decode: bool) -> ImageSource:
    source = open_media(media)
    require(isinstance(source, ImageSource), "This is a video, where an image is needed.")
    assert isinstance(source, ImageSource)
    return source.decoded() if decode else source
