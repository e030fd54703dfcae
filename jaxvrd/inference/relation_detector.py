"""From an image or a video to its relations."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeAlias, cast, overload

import numpy as np

from jaxvrd.association.associator import Associator
from jaxvrd.association.config import AssociationConfig
from jaxvrd.association.hysteresis import HysteresisConfig
from jaxvrd.association.stream import needs_one_size
from jaxvrd.core import limits
from jaxvrd.core.clusters import leave_gpu_memory_free
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.forks import require_not_forked, unpickled
from jaxvrd.core.records import Detections, ImageRelations, Track, VideoRelations
from jaxvrd.core.records.segments import USUAL_TRACKLETS
from jaxvrd.core.settings import flatten, override
from jaxvrd.formats.cameras import connections, is_camera
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.media import Media, open_media, open_video
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.config import DetectConfig, split_settings
from jaxvrd.inference.given import accept_tracks
from jaxvrd.inference.models import ModelLike, load_model
from jaxvrd.inference.perception import DetectorLoader, Perception
from jaxvrd.inference.pictures import PicturePass
from jaxvrd.inference.rules import Rule, require_distinct_names
from jaxvrd.inference.segments import report_left_out
from jaxvrd.inference.stream import Event, relation_events
from jaxvrd.inference.video_pass import VideoPass
from jaxvrd.inference.video_reader import Live, VideoObjects, VideoReader
from jaxvrd.inference.watching import rule_alerts
from jaxvrd.relations.clips import MIN_SUBJECT
from jaxvrd.relations.config import RelationConfig
from jaxvrd.relations.features import Features
from jaxvrd.relations.image.predict import ImagePredictor
from jaxvrd.relations.image.ranking import PairScores
from jaxvrd.relations.pictures import PicturePredictor
from jaxvrd.relations.predictor import Predictor
from jaxvrd.relations.scene.predict import ScenePredictor
from jaxvrd.relations.video.motion_only import MotionPredictor
from jaxvrd.relations.video.predict import SegmentPredictor
from jaxvrd.tracking.clock import tick_rate
from jaxvrd.tracking.tracker import Tracker
from jaxvrd.vision import DEFAULT_DETECTOR
from jaxvrd.vision.protocols import Detector

Relations: TypeAlias = ImageRelations | VideoRelations
Names: TypeAlias = Sequence[str] | None
_PREDICTORS: dict[str, type[Predictor[Any]]] = {
    "image": ImagePredictor,
    "scene": ScenePredictor,
    "video": SegmentPredictor,
}
_MOTION_ASSOCIATOR = HysteresisConfig(threshold=0.15)  # see the ready video model's card
_NAMED_PREDICATES_ASSOCIATOR = HysteresisConfig(threshold=0.001, share=0)  # keeps weak relations too
_NEEDS_A_FILE = "This model's features need whole tracks, so it reads a video more than once. Give it a file."
_WEAK_SCORE = 0.05  # a relation under this score is unlikely
_SECONDS_PER_TOP = 180  # `association.top` is for each stretch as long as a benchmark's longest video
_NAME_LISTS_KEPT = 8  # by `with_names`
_FEATURES_KEPT = 512  # for each object: more than the frames that one step looks at


class RelationDetector:
    """Finds the relations in images and videos. Threads can share one, and it can be pickled for `spawn` workers.

    Args:
        model: the workdir of a scene, image or video model, or a loaded one. The default ships in the package.
        detector: `detr+owlvit`, `detr` or `owlvit`, which are downloaded on first use; the workdir of a trained Faster
            R-CNN; or any function from a list of RGB arrays to a list of `Detections`.
        config: a `DetectConfig`, or its settings by dotted key, as `jaxvrd detect --set` takes them.
        weights: a folder to read the pretrained networks from, in place of the download.
        classes: the names of the objects to detect; by default, several hundred everyday ones.
        predicates: the names of the predicates to report, trained or not; by default, the model's own.
        tracker: a `Tracker`, in place of the config's.
        associator: an `Associator`, in place of the config's or the model's own.
        cache_features: keep the features of files on disk, as training does.

    Example:
        >>> def find_riders(images):
        ...     return [Detections([[130, 30, 189, 169], [70, 100, 269, 229]], ["person", "horse"]) for _ in images]
        >>> best = RelationDetector(detector=find_riders, predicates=["ride", "feed"])(image)[0]
        >>> best.subject, best.predicate, best.object
        ('person', 'ride', 'horse')
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        detector: Detector | PathLike = DEFAULT_DETECTOR,
        config: DetectConfig | Mapping[str, Any] | None = None,
        weights: str = "",
        *,
        classes: Sequence[str] = (),
        predicates: Sequence[str] = (),
        tracker: Tracker | None = None,
        associator: Associator | None = None,
        cache_features: bool = False,
    ) -> None:
        require_not_forked()
        leave_gpu_memory_free(os.environ)
        arguments = {"tracker": tracker, "association.method": associator, "weights": weights or None}
        settings: dict[str, Any] = {key: value for key, value in arguments.items() if value is not None}
        settings |= {key: names for key, names in (("classes", classes), ("predicates", predicates)) if len(names)}
        if isinstance(config, Mapping):
            settings |= config
        model_settings, settings = split_settings(settings)
        self.model = cast(TrainedModel[RelationConfig], load_model(model or "ready", model_settings))
        require(self.model.config.kind in _PREDICTORS, f"{model}: this is a detector. Give it as --detector.")
        usual = override(DetectConfig(), self.model.config.pipeline_settings())
        base = config if isinstance(config, DetectConfig) else usual
        self.config = override(base.for_model(self.model.config), settings).for_model(self.model.config)
        if self.config.motion is None:
            is_from_ready = model in (None, "ready") or flatten(self.model.config).get("init") == "ready"
            self.config = replace(self.config, motion=is_from_ready)
        self._cache_features = cache_features
        self._loader = DetectorLoader(detector, self.model, Features(self.model, cache_features, self.config.crops))
        self._build_named_parts()

    def _build_named_parts(self) -> None:
        """Makes the parts that depend on the config's classes and predicates."""
        predictor_class = _PREDICTORS[self.model.config.kind]
        self.predictor = predictor_class(self.model, self.config.predicates, features=self._loader.features)
        self.predictor.check_names()
        self.perception = Perception(self._loader, self.predictor, self.config)
        self._motion: MotionPredictor | None = None  # loaded for the first video
        self._cached_copy = lru_cache(_NAME_LISTS_KEPT)(self._copy_with_names)

    def _copy_with_names(self, classes: tuple[str, ...], predicates: tuple[str, ...]) -> "RelationDetector":
        """A shallow copy, which shares the model and the networks, with these names in its config."""
        other = object.__new__(type(self))  # `copy` would go through `__reduce__`, and load everything again
        vars(other).update(vars(self))
        other.config = override(self.config, {"classes": classes, "predicates": predicates})
        other._build_named_parts()
        return other

    def with_names(self, classes: Names = None, predicates: Names = None) -> "RelationDetector":
        """A detector of other names that shares this one's networks, and so loads nothing again.

        Args:
            classes: the objects to detect. None keeps this detector's, and an empty list means the everyday ones.
            predicates: the predicates to report, likewise.

        Example:
            >>> RelationDetector().with_names(predicates=["feed"])(None, detections)[0].predicate
            'feed'
        """
        named = {"classes": classes, "predicates": predicates}
        config = override(self.config, {key: names for key, names in named.items() if names is not None})
        same = (config.classes, config.predicates) == (self.config.classes, self.config.predicates)
        return self if same else self._cached_copy(config.classes, config.predicates)

    def __reduce__(self) -> tuple[Any, ...]:
        detector = self._loader.detector
        make = partial(RelationDetector, self.model, detector, self.config, cache_features=self._cache_features)
        return unpickled, (make,)

    @overload
    def __call__(
        self,
        media: list[Media],
        detections: Sequence[Any] | None = None,
        *,
        classes: Names = None,
        predicates: Names = None,
    ) -> list[Relations]: ...

    @overload
    def __call__(
        self,
        media: Media,
        detections: Detections | VideoObjects | None = None,
        *,
        classes: Names = None,
        predicates: Names = None,
    ) -> Relations: ...

    def __call__(
        self, media: Media | list[Media], detections: Any = None, *, classes: Names = None, predicates: Names = None
    ) -> Relations | list[Relations]:
        """The relations, best first.

        Args:
            media: a path, a file's bytes, a PIL image, an RGB uint8 array [H, W, 3] or [frames, H, W, 3], or a
                folder of frames. A list gives a list.
            detections: your own objects, in place of the detector's: `Detections` or `supervision.Detections` for an
                image, {frame: detections} or `Track`s for a video. With a list of media, a list.
            classes: the objects to detect in this call, in place of the detector's. No network is loaded again.
            predicates: the predicates to report in this call, likewise.

        Example:
            >>> detector = RelationDetector()
            >>> [relations[0].object for relations in detector([image, image], [detections, detections])]
            ['horse', 'horse']
            >>> detector(image, detections, predicates=["ridden by"])[0][:3]
            ('horse', 'ridden by', 'person')
        """
        if classes is not None or predicates is not None:
            return self.with_names(classes, predicates)(media, detections)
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
            >>> RelationDetector(predicates=["under"]).images([None], [detections])[0][0].subject
            'horse'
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
        one_pass = self.video_pass(open_video(video, self.config.fps), objects)
        rows = (event.relation.without_known_boxes() for event in self._events(one_pass) if event.kind == "end")
        ranked = sorted(rows, key=lambda relation: -relation.score)
        clock = one_pass.reader.clock
        seconds = clock.seconds(0, len(clock))
        most = self.association.top * int(np.ceil(seconds[-1] / _SECONDS_PER_TOP))
        kept = ranked[:most] if most else ranked
        one_pass.left_out += Counter({"association.top": len(ranked) - len(kept)})
        _report_losses(one_pass)
        return replace(VideoRelations.from_rows(kept, one_pass.tracks_to_report(kept)), clock=seconds)

    def stream(
        self,
        frames: Media | int | Iterable[Any],
        fps: float | None = None,
        objects: VideoObjects | None = None,
        *,
        rules: Sequence[Rule] | None = None,
        stop: threading.Event | None = None,
    ) -> Iterator[Any]:
        """A video's relations as they begin and end. Those that end are the relations that `video` gives.

        With the default association, an `Event` comes within three seconds of video. Every `begin` gets its `end`,
        also if the source fails. A camera is connected to again when it is lost, and loses the frames that come
        faster than they can be worked on.

        Args:
            frames: a URL that FFmpeg reads, a webcam's number, any iterator of RGB arrays, or a video in any form.
            fps: the rate of frames that carry no times; the setting `fps` if left out.
            objects: your own, as for `video`.
            rules: yield their `Alert`s, as `jaxvrd watch` does. Their names are looked for besides the detector's.
                With an empty list, each likely relation is an alert.
            stop: set it, from any thread, to end the stream.

        Example:
            >>> detector = RelationDetector(detector=lambda images: [detections] * len(images))
            >>> events = detector.stream((image for _ in range(100)), fps=25)
            >>> [(event.kind, event.relation.seconds) for event in events if event.relation[:2] == ("person", "ride")]
            [('begin', (0.0, 1.2)), ('end', (0.0, 4.0))]
        """
        detector = self.for_rules(rules or ())
        live = Live(stop or threading.Event())
        sources: Iterable[VideoSource]
        if is_camera(frames):
            # The networks load first, or the first seconds would be dropped.
            detector.perception.prepare()
            sources = connections(cast(str, frames), live.stop)
        else:
            rate = self.config.fps if fps is None else replace(self.config, fps=fps).fps
            sources = [open_video(cast(Media, frames), rate)]
        for source in sources:
            one_pass = detector.video_pass(source, objects, live)
            yield from detector._events(one_pass) if rules is None else rule_alerts(one_pass, rules)
            _report_losses(one_pass)
            live = live._replace(first_id=one_pass.reader.log.next_id)

    def for_rules(self, rules: Sequence[Rule]) -> "RelationDetector":
        """A detector of the rules' names, and of any that this one was given. It shares this one's networks.

        Example:
            >>> RelationDetector().for_rules([Rule(predicate="wear", object="helmet")]).config.classes
            ('person', 'helmet')
        """
        require(all(isinstance(rule, Rule) for rule in rules), "rules must be a list of Rule, as read_rules gives.")
        require_distinct_names(rules)
        classes = [name for rule in rules for name in (rule.subject, rule.object)]
        predicates = [rule.predicate for rule in rules]
        return self.with_names([*self.config.classes, *classes], [*self.config.predicates, *predicates])

    def nearest_classes(self, name: str, count: int = 5) -> list[tuple[str, float]]:
        """The `count` classes of the model that lie nearest to any name, with their cosines.

        Example:
            >>> RelationDetector().nearest_classes("donkey", 1)[0][0]
            'horse'
        """
        return self._pictures.predictor.nearest_classes(name, count)

    def likely_predicates(self, subject: str, object: str, count: int = 5) -> list[tuple[str, float]]:
        """The `count` likeliest predicates between two classes, seen in training or not, with their probabilities.

        Example:
            >>> RelationDetector().likely_predicates("person", "hat", 1)[0][0]
            'wear'
        """
        of_all_predicates = type(self._pictures.predictor)(self.model)
        return of_all_predicates.likely_predicates(subject, object, count)

    # The steps of `images` and `video`, for `evaluate`, which also scores what lies between them.

    def score_pairs(
        self,
        images: Sequence[Media],
        detections: Sequence[Any] | None = None,
        pairs: Sequence[np.ndarray] | None = None,
    ) -> list[PairScores]:
        """The predictions for all pairs of each image's best objects, or for the given pairs [n, 2] of its objects."""
        return self._pictures.score_pairs(images, detections, pairs)

    def rank(self, scores: PairScores) -> ImageRelations:
        """An image's best relations."""
        return self._pictures.rank(scores)

    def track(self, source: VideoSource, objects: Mapping[int, Detections] | None = None) -> list[Track]:
        """The tracks of the caller's objects in a video, or of those that the detector finds."""
        reader = VideoReader(source, objects, self.perception, self.config)
        for shot in reader.shots():
            list(shot)
        return reader.log.tracks()

    @property
    def association(self) -> AssociationConfig:
        association = self.config.association or AssociationConfig()
        if self.config.predicates and self.predictor.raises_objects and association.hysteresis == HysteresisConfig():
            return replace(association, hysteresis=_NAMED_PREDICATES_ASSOCIATOR)
        return association

    def keeps_weak_relations(self, relations: Relations, given: bool) -> bool:
        """Whether a relation that this result lacks is unlikely, and was not just left out by a cap or a threshold."""
        if (self.config.min_score or 0) > _WEAK_SCORE or self.config.per_pair:
            return False
        if isinstance(relations, VideoRelations):
            association = self.association
            keeps_all = association.method == "hysteresis" and not association.top
            return keeps_all and association.hysteresis.threshold <= _WEAK_SCORE
        is_cut_short = len(relations) == self.config.top and relations.scores.min() > _WEAK_SCORE
        scores = relations.objects.scores if relations.objects else np.zeros(0)
        most = self.config.objects or (limits.TRACKLETS.most if given else self.perception.finder.PICTURE_OBJECTS)
        lacks_objects = scores.size == most and scores.min() >= MIN_SUBJECT
        return not is_cut_short and not lacks_objects

    def most_objects(self, given: bool) -> int:
        """The most objects at a time in a video, if they are the caller's or if they are detected."""
        return self.config.objects or (limits.TRACKLETS.most if given else self.perception.most_in_a_video)

    def video_pass(self, source: VideoSource, objects: VideoObjects | None, live: Live | None = None) -> VideoPass:
        """What the models observe in each segment of a video."""
        require_not_forked()
        is_given = objects is not None
        joined = 0
        if objects is not None and not isinstance(objects, Mapping):
            described = self.predictor.features.describe_tracks(source, accept_tracks(objects, source))
            objects = self.config.repaired(described, source.header.fps)
            joined = len(described) - len(objects)
        elif self.predictor.features.needs_tracks:
            require(source.can_be_read_again, _NEEDS_A_FILE)
            objects = self.predictor.features.describe_tracks(source, self.track(source, objects))
        faint = objects is None and self.perception.tracks_faint_objects
        reader = VideoReader(source, objects, self.perception, self.config, live, _FEATURES_KEPT, faint)
        predictors = [self.predictor]
        if self.config.motion:
            if self._motion is None:
                self._motion = MotionPredictor(load_model("ready_video"), self.config.predicates, self.predictor.text)
            if self._motion.predicates:
                predictors.append(self._motion)
        rate = self.config.segment_rate or tick_rate(source.header.fps)
        if needs_one_size(self.association.associator):
            most = self.config.objects or USUAL_TRACKLETS  # every segment is padded to this size, so it is kept small
        else:
            most = self.most_objects(is_given)
        one_pass = VideoPass(reader, predictors, self.config, rate, most)
        one_pass.left_out += Counter({"repair.gap": joined})
        return one_pass

    def _events(self, one_pass: VideoPass) -> Iterator[Event]:
        associators = [self.association.associator, _MOTION_ASSOCIATOR]
        return relation_events(one_pass, associators[: len(one_pass.predictors)])

    @property
    def _pictures(self) -> PicturePass:
        require_not_forked()
        if not isinstance(self.predictor, PicturePredictor):
            raise InputError("This is a video model. Give it videos, or use an image model.")
        return PicturePass(self.predictor, self.perception, self.config)


def _report_losses(one_pass: VideoPass) -> None:
    report_left_out(one_pass.left_out)
    if one_pass.reader.unidentified:
        log.warning(f"{one_pass.reader.unidentified:,} boxes have the id -1 among others with ids, and are left out.")
