"""From an image or a video to its relations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, TypeAlias, cast, overload

import numpy as np

from jaxvrd.association.associator import Associator
from jaxvrd.association.config import AssociationConfig
from jaxvrd.association.methods import associate
from jaxvrd.core.arrays import batched
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import (
    Detections,
    ImageRelations,
    Observations,
    Segment,
    Track,
    VideoRelations,
    stack_segments,
)
from jaxvrd.core.records.checks import whole
from jaxvrd.core.settings import override
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.media import Media, open_media
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.config import DetectConfig, split_settings
from jaxvrd.inference.frames import FrameReader
from jaxvrd.inference.models import ModelLike, load_model
from jaxvrd.inference.perception import Perception
from jaxvrd.relations.clips import make_clip
from jaxvrd.relations.config import RelationConfig
from jaxvrd.relations.image.predict import ImagePredictor
from jaxvrd.relations.image.ranking import PairScores
from jaxvrd.relations.observations import MOST_TRACKLETS, PER_PAIR, PER_SEGMENT, best_observations
from jaxvrd.relations.predictor import Predictor
from jaxvrd.relations.video.predict import SegmentPredictor
from jaxvrd.tracking.tracker import Tracker, collect_tracks
from jaxvrd.vision.network import batch_size
from jaxvrd.vision.protocols import Detector

Relations: TypeAlias = ImageRelations | VideoRelations
VideoObjects: TypeAlias = Mapping[int, Detections] | Sequence[Track]
_PREDICTORS: dict[str, type[Predictor[Any]]] = {"image": ImagePredictor, "video": SegmentPredictor}
_SEGMENTS_A_ROUND = 256


class RelationDetector:
    """Finds the relations in images and videos. Threads can share one, and it can be pickled.

    Args:
        model: the workdir of an image or a video model, or a loaded one. The default ships in the package.
        detector: `detr`, which is downloaded on first use; the workdir of a trained Faster R-CNN; or any function
            from a list of RGB arrays to a list of `Detections`.
        config: a `DetectConfig`, or its settings by dotted key, as `jaxvrd detect --set` takes them.
        weights: a folder to read DETR and VGG-16 from, in place of the download.
        tracker: a `Tracker`, in place of the config's.
        associator: an `Associator`, in place of the config's or the model's own.
        cache_features: keep the features of files on disk, as training does.

    Example:
        >>> def find_riders(images):
        ...     return [Detections([[130, 30, 189, 169], [70, 100, 269, 229]], ["person", "horse"]) for _ in images]
        >>> best = RelationDetector(detector=find_riders)(image)[0]
        >>> best.subject, best.predicate, best.object
        ('person', 'on', 'horse')
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        detector: Detector | PathLike = "detr",
        config: DetectConfig | Mapping[str, Any] | None = None,
        weights: str = "",
        *,
        tracker: Tracker | None = None,
        associator: Associator | None = None,
        cache_features: bool = False,
    ) -> None:
        named = {"tracker": tracker, "association.method": associator, "weights": weights}
        settings = {key: value for key, value in named.items() if value not in (None, "")}
        of_model, settings = split_settings(settings | (dict(config) if isinstance(config, Mapping) else {}))
        self.model = cast(TrainedModel[RelationConfig], load_model(model or "ready", of_model))
        require(self.model.config.TASK in _PREDICTORS, f"{model}: this is a detector. Give it as --detector.")
        base = config if isinstance(config, DetectConfig) else DetectConfig()
        self.config = override(base.for_model(self.model.config), settings).for_model(self.model.config)
        self.predictor = _PREDICTORS[self.model.config.TASK](self.model)
        self.perception = Perception(self.model, detector, self.config, cache_features)
        self._arguments = partial(RelationDetector, self.model, detector, self.config, cache_features=cache_features)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._arguments, ()

    @overload
    def __call__(self, media: list[Media], detections: Sequence[Any] | None = None) -> list[Relations]: ...

    @overload
    def __call__(self, media: Media, detections: Detections | VideoObjects | None = None) -> Relations: ...

    def __call__(self, media: Media | list[Media], detections: Any = None) -> Relations | list[Relations]:
        """The relations, best first.

        Args:
            media: a path, a file's bytes, a PIL image, an RGB uint8 array [H, W, 3] or [frames, H, W, 3], or a
                folder of frames. A list gives a list.
            detections: your own objects, in place of the detector's: `Detections` or `supervision.Detections` for an
                image, {frame: detections} or `Track`s for a video. With a list of media, a list.

        Example:
            >>> detector = RelationDetector()
            >>> [relations[0].object for relations in detector([image, image], [detections, detections])]
            ['horse', 'horse']
        """
        if not isinstance(media, list | tuple):
            return self([media], [detections])[0]
        given = [None] * len(media) if detections is None else detections
        require(
            isinstance(given, list | tuple) and len(given) == len(media), "A list of media needs a list of detections."
        )
        sources = [open_media(item, self.config.fps) for item in media]
        images = {index: source for index, source in enumerate(sources) if isinstance(source, ImageSource)}
        found = iter(self.images(list(images.values()), [given[index] for index in images]) if images else ())
        return [
            next(found) if index in images else self.video(sources[index], given[index]) for index in range(len(media))
        ]

    def images(self, images: Sequence[Media], detections: Sequence[Any] | None = None) -> list[ImageRelations]:
        """Each image's relations. Given detections, a model that needs no pixels takes None for an image.

        Example:
            >>> RelationDetector(config={"per_pair": 2}).images([None], [detections])[0][1].predicate
            'ride'
        """
        return [self.rank(scores) for scores in self.score_pairs(images, detections)]

    def video(self, video: Media, objects: VideoObjects | None = None) -> VideoRelations:
        """A video's relations. `objects` are {frame: detections} for some frames, from 0, or whole `Track`s.

        Example:
            >>> relations = RelationDetector().video(np.stack([image] * 50), dict.fromkeys(range(0, 50, 7), detections))
            >>> best = relations[0]
            >>> relations.objects[best.subject_id].label, best.begin, best.end, best.seconds
            ('person', 0, 50, (0.0, 2.0))
        """
        source = open_media(video, self.config.fps)
        if not isinstance(source, VideoSource):
            raise InputError(
                "This is not a video. Give a video file, a folder of frames or an array [frames, H, W, 3]."
            )
        tracks, clock = self.track(source, objects)
        observations, left_out = self.observe(source, tracks, len(clock) - 1)
        if left_out:
            log.info(f"{left_out:,} tracks or tracklets are left out; see the settings objects and least_confidence.")
        return replace(self.associate({"": observations})[""], clock=clock, objects={own.id: own for own in tracks})

    def nearest_classes(self, name: str, count: int = 5) -> list[tuple[str, float]]:
        """The `count` classes of the model that lie nearest to any name in the graph's embedding, with their cosines.

        Example:
            >>> RelationDetector().nearest_classes("zebra", 1)[0][0]
            'horse'
        """
        return self._image_predictor.nearest_classes(name, count)

    def likely_predicates(self, subject: str, object: str, count: int = 5) -> list[tuple[str, float]]:
        """The `count` likeliest predicates between two classes, seen in training or not, with their probabilities.

        Example:
            >>> RelationDetector().likely_predicates("person", "hat", 1)[0][0]
            'wear'
        """
        return self._image_predictor.likely_predicates(subject, object, count)

    # The steps of `images` and `video`. `evaluate` calls them in turn, since it also scores what lies between.

    def score_pairs(
        self,
        images: Sequence[Media],
        detections: Sequence[Any] | None = None,
        pairs: Sequence[np.ndarray] | None = None,
    ) -> list[PairScores]:
        """The predictions for all pairs of each image's best objects, or for the given pairs [n, 2] of its objects."""
        predictor = self._image_predictor
        scenes: list[Detections] = []
        described: list[Detections] = []
        rows: list[np.ndarray] = []
        for batch in batched(zip(images, detections or [None] * len(images), strict=True), 4 * batch_size()):
            sources, found = self._find_objects(batch)
            kept = [np.arange(len(scene)) if pairs else self._best_rows(scene) for scene in found]
            chosen = [
                scene if len(own) == len(scene) else scene.take(own) for scene, own in zip(found, kept, strict=True)
            ]
            scenes += found
            rows += kept
            described += self.perception.describe_images(sources, chosen)
        scored = predictor.score_pairs(described, pairs or [np.argwhere(~np.eye(len(own), dtype=bool)) for own in rows])
        return [
            replace(scores, objects=scene, pairs=own[scores.pairs])
            for scores, scene, own in zip(scored, scenes, rows, strict=True)
        ]

    def rank(self, scores: PairScores) -> ImageRelations:
        """An image's best relations."""
        return scores.best(1 if self.config.per_pair is None else self.config.per_pair, self.config.top)

    def track(self, source: VideoSource, objects: VideoObjects | None = None) -> tuple[list[Track], np.ndarray]:
        """A video's tracks, and its clock. Objects that come with ids keep them, and are not tracked again."""
        reader = FrameReader(source)
        if isinstance(objects, Sequence) and all(isinstance(track, Track) for track in objects):
            require(len({track.id for track in objects}) == len(objects), "Two tracks have one id. Give each its own.")
            reader.given({}, max((track.end - 1 for track in objects), default=0))
            return list(objects), reader.clock
        if objects is None:
            frames = reader.detected(partial(self.perception.detect, for_video=True), self.config.rate)
        else:
            require(
                isinstance(objects, Mapping), "A video's objects are {frame number: Detections}, or a list of Tracks."
            )
            numbers = whole(list(objects), "frame numbers").tolist()
            scenes = map(self.perception.accept, objects.values())  # type: ignore[union-attr]
            frames = iter(reader.given(dict(zip(numbers, scenes, strict=True)), max(numbers, default=0)))
        start = []
        for frame in frames:  # the first objects show whether they come with ids
            start.append(frame)
            if len(frame.detections):
                break
        identified = bool(start) and start[-1].detections.ids is not None
        tracks = collect_tracks(chain(start, frames) if identified else self.config.tracker(chain(start, frames)))
        return tracks, reader.clock

    def observe(self, source: VideoSource, tracks: Sequence[Track], frames: int) -> tuple[Observations, int]:
        """What the model predicts in each segment, and how many tracks and tracklets the settings left out."""
        config = self.config
        sure = self.perception.describe_tracks(
            source, [own for own in tracks if own.score >= (config.least_confidence or 0)]
        )
        classes = self.predictor.classes.resolve(track.label for track in sure)
        clip = make_clip(
            sure,
            classes.number(track.label for track in sure),
            frames,
            min(config.objects or MOST_TRACKLETS, MOST_TRACKLETS),
        )
        per_pair = PER_PAIR if config.per_pair is None else config.per_pair
        segments = [Segment.from_arrays([], [], [], [])] * len(clip.classes)
        for some in batched((index for index in range(len(segments)) if len(clip.pairs(index))), _SEGMENTS_A_ROUND):
            for index, scores in zip(some, self.predictor.score_segments(clip, classes, some), strict=True):
                segments[index] = best_observations(clip, index, scores, per_pair, config.per_segment or PER_SEGMENT)
        observations = Observations(stack_segments(segments), classes.vocabulary.objects, classes.vocabulary.predicates)
        return observations, len(tracks) - len(sure) + clip.tracklets.left_out

    def associate(self, videos: Mapping[str, Observations]) -> dict[str, VideoRelations]:
        """Each video's best relations."""
        association = self.config.association or AssociationConfig()
        return associate(videos, association.associator, association.top)

    @property
    def _image_predictor(self) -> ImagePredictor:
        if not isinstance(self.predictor, ImagePredictor):
            raise InputError("This is a video model. Give it videos, or use an image model.")
        return self.predictor

    def _find_objects(self, batch: Sequence[tuple[Media, Any]]) -> tuple[list[ImageSource], list[Detections]]:
        sources: list[Any] = [open_media(image) for image, _ in batch]
        require(
            all(isinstance(source, ImageSource) for source in sources), "This is a video, where an image is needed."
        )
        wanted = [np.asarray(source) for source, (_, given) in zip(sources, batch, strict=True) if given is None]
        found = iter(self.perception.detect(wanted) if wanted else ())
        return sources, [next(found) if given is None else self.perception.accept(given) for _, given in batch]

    def _best_rows(self, scene: Detections) -> np.ndarray:
        rows = np.argsort(-scene.scores, kind="stable")[: self.config.objects]
        rows = np.sort(rows[scene.scores[rows] >= (self.config.least_confidence or 0)])
        if len(rows) < len(scene):
            log.info(
                f"Using the best {len(rows)} of {len(scene)} boxes; see the settings objects and least_confidence."
            )
        return rows
