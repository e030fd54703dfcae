"""A trained scene model: it scores the pairs of a picture, or of a video's segment."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from jaxvrd.core.arrays import NONE, Array, Params, capacity, pad_to
from jaxvrd.core.records import FRAMES, Detections
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.formats.weights import Published
from jaxvrd.knowledge.model_classes import Classes
from jaxvrd.knowledge.predicates import predicate_rows
from jaxvrd.relations.calibration import CALIBRATION, Calibration
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.image.ranking import PairScores
from jaxvrd.relations.observations import SegmentScores
from jaxvrd.relations.pictures import PicturePredictor
from jaxvrd.relations.scene.batches import Capacity, Scene, pad_scenes
from jaxvrd.relations.scene.clip_lessons import clip_lessons, pairs_of
from jaxvrd.relations.scene.inputs import SCENE, NameTable, SceneModel, Scenes, Sight, scene_inputs
from jaxvrd.relations.scene.names import HAS_SENTENCE, PERSON, SUBJECT_FIT, SceneNames, class_names
from jaxvrd.relations.scene.sight import look, mean_sight
from jaxvrd.relations.scene.windows import Window, with_actions
from jaxvrd.vision.patches import PatchEncoder, Patches

_USUAL_OBJECTS, _FEW_PAIRS, _PAIRS_PER_ROUND = 40, 25, 1600  # the sizes that are compiled


@partial(jax.jit, static_argnums=0)
def scene_logits(model: SceneModel, params: Params, table: NameTable, scenes: Scenes) -> tuple[Any, Array]:
    """Logits [B, M, Q], and whether training judged each one's triplet."""
    inputs = scene_inputs(table, scenes)
    return model.apply({"params": params}, inputs), inputs.familiar


class ScenePredictor(PicturePredictor[SceneModel]):
    """Runs a trained scene model. It can report any named predicate, whether or not it was trained on it."""

    takes_any_predicate = True

    def __init__(self, trained: TrainedModel[ImageConfig], named: Sequence[str] = (), **options: Any) -> None:
        super().__init__(trained, named, **options)
        # Only a model that met a detector's boxes in training has a calibration, and knows what their scores mean.
        self.raises_objects = CALIBRATION in trained.params
        self._calibration = Calibration(**trained.params.get(CALIBRATION, {}))
        self._lessons = clip_lessons(trained)

    @property
    def patch_encoder(self) -> PatchEncoder | None:
        return self.features.patch_encoder

    @cached_property
    def names(self) -> SceneNames:
        return SceneNames(self.metadata, self.active_predicates, self.weights, self.patch_encoder)

    def networks(self, classes: Sequence[str]) -> list[Published]:
        for_pixels = self.patch_encoder.NETWORKS if self.patch_encoder else ()
        return [*for_pixels, *self.names.networks(classes)]

    def score_pairs(
        self,
        images: Sequence[ImageSource],
        scenes: Sequence[Detections],
        pairs: Sequence[np.ndarray],
        patches: Sequence[Patches | None] = (),
    ) -> list[PairScores]:
        classes = self.classes.resolve(label for scene in scenes for label in scene.labels)
        vocabulary = self.reported(classes)
        views = patches or self._encode_pictures(images, pairs)
        results = []
        for image, objects, listed, view in zip(images, scenes, pairs, views, strict=True):
            rows = classes.number(objects.labels)
            sight = None
            if view and len(listed):
                people = np.array(class_names(classes, rows)) == PERSON
                sight = look(np.asarray(image), view, objects, people, self.features.crops)
            chances = np.zeros((0, len(self.predicates)), np.float32)
            if len(listed):
                rounds = self._score_in_rounds(classes, rows, objects.boxes, objects.scores, listed, sight)
                chances = np.concatenate([part for part, _ in rounds])
            related = np.ones(len(listed))
            results.append(PairScores(vocabulary, objects, listed, rows[listed], chances, related, self.raises_objects))
        return results

    def score_segments(self, clip: Clip, classes: Classes, segments: Sequence[int]) -> list[SegmentScores]:
        """A segment is judged by the boxes of its middle frame, and by the mean of the sights around it."""
        return [self._score_segment(clip, classes, segment) for segment in segments]

    def _score_segment(self, clip: Clip, classes: Classes, segment: int) -> SegmentScores:
        count = np.count_nonzero(clip.tracklets.track[segment] >= 0)
        rows = clip.classes[segment, :count]
        pairs = clip.pairs(segment)
        boxes = clip.tracklets.boxes[segment, :count, FRAMES // 2]
        scores = clip.tracklets.scores[segment, :count] if clip.faint else np.ones(count)
        sights = clip.sight(clip.ids[segment, :count]) if clip.sight else []
        sight = mean_sight(sights) if sights else None
        parts, fits = zip(*self._score_in_rounds(classes, rows, boxes, scores, pairs, sight), strict=True)
        chances = np.concatenate(parts)
        window = None
        if sights:
            names = class_names(classes, rows)
            window = Window(
                pairs=pairs,
                labels=np.array(classes.vocabulary.objects)[rows],
                # The scene model has learned little about what people do to each other.
                doubts=np.where(np.array(names) == PERSON, scores, 1 - scores),
                chances=chances,
                sentence_fits=self._sentence_fits(np.concatenate(fits)),
                priors=self.names.prior(names)[pairs[:, 1], :, 0],
                vectors=np.array([frame.vectors for frame in sights]),
            )
            chances = self._add_evidence_over_time(window)
        given = clip.classes[segment, :, None]
        return SegmentScores(chances, given, np.ones(given.shape, np.float32), window=window)

    def _sentence_fits(self, fits: np.ndarray) -> np.ndarray:
        """The `sentence_fits` [n, Q] of a `Window`, from the `fits` [n, Q, 7] of its pairs."""
        has_sentence = (fits[..., HAS_SENTENCE] > 0) & self.names.verbs
        return np.where(has_sentence, fits[..., SUBJECT_FIT], np.nan).astype(np.float32)

    def _add_evidence_over_time(self, window: Window) -> np.ndarray:
        # The weights of actions were fitted on calibrated chances.
        chances = with_actions(window) if self.raises_objects else window.chances.copy()
        for lesson in self._lessons:
            rows = pairs_of(window, lesson.subject, lesson.object)
            for column in np.flatnonzero(predicate_rows(self.active_predicates, [lesson.predicate]) != NONE).tolist():
                chances[rows, column] = lesson.chances(window, rows, column)
        return chances

    def _encode_pictures(self, images: Sequence[ImageSource], pairs: Sequence[np.ndarray]) -> list[Patches | None]:
        """Encodes the pictures in one call. A picture that has no pixels or no pair gives None."""
        wanted = [index for index, image in enumerate(images) if image.has_pixels and len(pairs[index])]
        views = dict(zip(wanted, self.features.patches([np.asarray(images[index]) for index in wanted]), strict=True))
        return [views.get(index) for index in range(len(images))]

    def _score_in_rounds(
        self,
        classes: Classes,
        rows: np.ndarray,
        boxes: np.ndarray,
        scores: np.ndarray,
        pairs: np.ndarray,
        sight: Sight | None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yields the probabilities [n, Q] and the `Scene.fits` of n pairs at a time. `rows` are the classes."""
        distinct, labels = np.unique(rows, return_inverse=True)
        objects = capacity(len(rows), _USUAL_OBJECTS)
        table = self.names.table(classes, pad_to(distinct, [objects], distinct[0]))
        names = class_names(classes, rows)
        scores = scores if self.raises_objects else np.ones(len(rows))
        for start in range(0, len(pairs), _PAIRS_PER_ROUND):
            some = pairs[start : start + _PAIRS_PER_ROUND]
            class_fits, fits = self.names.fits(sight.vectors, names, some) if sight else (None, None)
            scene = Scene(boxes, scores, labels, some, np.arange(len(self.predicates)), sight, class_fits, fits)
            sizes = objects, capacity(len(some), _FEW_PAIRS), len(self.predicates)
            batch = pad_scenes([scene], Capacity(*sizes, self.metadata.patch_grid, self.model.READS_PATCHES))
            logits, familiar = jax.device_get(scene_logits(self.model, self.params[SCENE], table, batch))
            chances = self._calibration(logits[0, : len(some)], familiar[0, : len(some)], sight is not None)
            yield chances.astype(np.float32), fits
