"""Finds the objects for a `RelationDetector`. The detector is loaded on first use."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import tee
from typing import Any

import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, label_key
from jaxvrd.core.records.checks import require_probabilities
from jaxvrd.formats.files import PathLike, read_json
from jaxvrd.formats.saved_model import METADATA_FILE, TrainedModel
from jaxvrd.formats.weights import fetch
from jaxvrd.inference.config import VIDEO_SIZE, DetectConfig
from jaxvrd.inference.given import require_few_enough
from jaxvrd.inference.models import READY_MODELS
from jaxvrd.knowledge.names import names_for, usual_class, with_everyday_classes
from jaxvrd.knowledge.words import finds_class
from jaxvrd.relations.clips import MIN_SUBJECT
from jaxvrd.relations.config import RelationConfig
from jaxvrd.relations.features import Features
from jaxvrd.relations.predictor import Predictor
from jaxvrd.tracking.online.tracker import OnlineTracker
from jaxvrd.tracking.tracker import Tracker
from jaxvrd.vision.detector import FramePatches, ObjectFinder, ShotDetector
from jaxvrd.vision.lessons import taught_classes
from jaxvrd.vision.load import PUBLISHED, as_detector
from jaxvrd.vision.patches import Patches
from jaxvrd.vision.protocols import Detector
from jaxvrd.vision.zoom import ZoomingDetector

_FGFA_NEEDS_DETR = "FGFA works with DETR alone. Add --detector detr, or --set fgfa=0."
_MAX_NAMED_OBJECTS = 160  # at a time in a video, if the user names the classes
_CONTINUE_SCORE = 0.3  # the least score that continues a track, unless faint objects are tracked


class DetectorLoader:
    """Loads a detector's networks once. `RelationDetector`s that differ only in their names share one.

    Args:
        detector: as `RelationDetector` takes it.
        model: the relation model, which may have taught the detector too.
        features: that model's encoders, of which one may be the detector's network.
    """

    def __init__(self, detector: Detector | PathLike, model: TrainedModel[RelationConfig], features: Features) -> None:
        self.detector = detector
        self.model = model
        self.features = features
        self.lock = threading.RLock()

    @cached_property
    def finder(self) -> ObjectFinder:
        """The detector, before any names or thresholds are set. Hold `lock` to use it."""
        network = self.features.network
        is_shared = self.detector == self.model.config.appearance and callable(network)
        finder = as_detector(network if is_shared else self.detector, self.model.config.weights)
        return finder.with_lessons(taught_classes(self.model))


class Perception:
    """Sets up the detector and the tracker from the settings, and checks the objects that it or the user hands over."""

    def __init__(self, loader: DetectorLoader, predictor: Predictor[Any], config: DetectConfig) -> None:
        self._loader = loader
        self._predictor = predictor
        self._config = config
        self._video_finders: dict[float | None, ObjectFinder] = {}  # by their least score
        self.features = predictor.features

    @property
    def finder(self) -> ObjectFinder:
        """The detector for pictures."""
        with self._loader.lock:
            return self._picture_finder

    def prepare(self, labels: Iterable[str] | None = None) -> None:
        """Loads the networks, after one message that names all that must be downloaded.

        `labels` are those of the caller's objects, if they take the detector's place.
        """
        networks = self._predictor.networks([*self._config.classes, *(labels or ())])
        if labels is None:
            networks = [*PUBLISHED.get(str(self._loader.detector), ()), *networks]
        fetch(networks, self._loader.model.config.weights)
        self.features.load()
        if labels is None:
            _ = self.finder

    def detect(self, images: Sequence[np.ndarray], patches: Sequence[Patches | None], weak: bool) -> list[Detections]:
        """The objects of each image, as `ObjectFinder.candidates` gives them."""
        finder = self.finder
        found = finder.candidates(list(images), patches, weak)
        least = None if finder.FINDS_CLUTTER else self._config.confidence  # a shipped detector applies it itself
        return [_at_least(objects, least) for objects in self._wanted_objects(found, len(images))]

    @property
    def asked_classes(self) -> tuple[str, ...]:
        """What the detector looks for; none if it is the user's and was given no names."""
        return self._config.classes or self.finder.wanted

    @property
    def most_in_a_video(self) -> int:
        """The most detected objects at a time. It is higher for classes that the user names, to keep a crowd whole."""
        if self._config.classes and self.tracks_faint_objects:
            return self._config.objects or _MAX_NAMED_OBJECTS
        return self._config.objects or self.finder.VIDEO_OBJECTS

    @property
    def raises_objects(self) -> bool:
        """Whether the model knows what the detector's scores mean, so that a relation can raise a weak object."""
        return self._predictor.raises_objects and self.finder.TAKES_NAMES

    def for_shot(self, patches: FramePatches, faint: bool) -> ShotDetector:
        """What finds the objects in the frames of one shot, which it is given in order.

        Args:
            patches: the patch encoder's view of a frame.
            faint: keep the weak boxes, for the tracker to sort out.
        """
        finder = self._video_finder(self._config.confidence if faint else self._least_for_tracker)
        make_view = partial(finder.for_shot, patches, faint)
        find = ZoomingDetector(make_view) if finder.TILES and self._config.tiles else make_view()
        return lambda images, seconds: self._for_tracker(find(images, seconds), images, faint)

    def with_neighbours(self, images: Iterable[np.ndarray]) -> Iterator[Detections]:
        """The objects in the frames of one shot, by FGFA."""
        finder = self._video_finder(self._least_for_tracker)
        images, ahead = tee(images)
        for objects, image in zip(finder.with_neighbours(ahead, self._config.fgfa), images, strict=True):
            yield from self._for_tracker([objects], [image], faint=False)

    def _for_tracker(self, found: Sequence[Any], images: Sequence[np.ndarray], faint: bool) -> list[Detections]:
        """Selects the objects that the tracker gets, and adds their features."""

        def select(objects: Detections) -> Detections:
            if faint:
                is_kept = (np.arange(len(objects)) < self._finder.VIDEO_OBJECTS) | (objects.scores >= MIN_SUBJECT)
                return objects.take(np.flatnonzero(is_kept)[: self.most_in_a_video])
            return _at_least(objects, self._least_for_tracker if objects.ids is None else self._config.confidence)

        scenes = list(map(select, self._wanted_objects(found, len(images))))
        return self.features.describe_frames(images, scenes)

    def tracker(self, given: bool, faint: bool) -> Tracker:
        """The config's tracker. The default tracker's unset settings are chosen to suit the source of the boxes."""
        tracker = self._config.tracker
        if not isinstance(tracker, OnlineTracker):
            return tracker
        start_score = None  # then every box that reaches `least_confidence` starts a track
        if not given:
            start_score = self._finder.start_score if self._config.confidence is None else self._config.confidence
        values: dict[str, Any] = {
            "start_score": self._config.least_confidence if start_score is None else start_score,
            "drop_duplicates": not given and self._finder.FINDS_CLUTTER,
            "by_class": faint,
            "is_person": partial(finds_class, "person"),
        }
        return replace(tracker, **{key: value for key, value in values.items() if getattr(tracker, key) is None})

    @property
    def tracks_faint_objects(self) -> bool:
        """Whether low-score boxes are tracked too. Only the default tracker can tell them from clutter."""
        tracker = self._config.tracker
        return self.raises_objects and isinstance(tracker, OnlineTracker) and tracker.by_class is not False

    def accept(self, given: Any) -> Detections:
        """A caller's objects as `Detections`. Their features stay if they are of the kind that the model learned."""
        known = isinstance(given, Detections) or hasattr(given, "xyxy")
        require(known, f"Give Detections(boxes, labels, scores) or supervision.Detections, not {type(given).__name__}.")
        objects = given if isinstance(given, Detections) else Detections.from_supervision(given)
        require_probabilities(objects.scores)
        require_few_enough(objects, self._config.least_confidence or 0)
        if objects.features is None or (self.features.network and self.features.network.fingerprint == objects.encoder):
            return objects
        return replace(objects, features=None, encoder="")

    def usual_classes(self) -> tuple[str, ...]:
        """The everyday classes, and any others that the model or the detector was taught."""
        ready = read_json(READY_MODELS["ready"] / METADATA_FILE)["vocabulary"]["objects"]
        added = [name for name in self._loader.model.metadata.vocabulary.objects if usual_class(name) not in ready]
        with self._loader.lock:
            return with_everyday_classes([*self._loader.finder.usual_classes(), *added])

    def _wanted_objects(self, found: Sequence[Any], images: int) -> list[Detections]:
        """Checks what a detector returned. Keeps the objects of the config's classes, under the config's names."""
        listed = isinstance(found, list | tuple) and len(found) == images
        require(listed, "A detector takes a list of images, and returns a list with one Detections for each.")
        scenes = list(map(self.accept, found))
        if not self._config.classes or self._finder.TAKES_NAMES:
            return scenes
        return [_renamed(objects, self._config.classes) for objects in scenes]

    @property
    def _least_for_tracker(self) -> float | None:
        """The least score of a box that the tracker gets. The default tracker uses weak boxes to continue tracks."""
        confidence = self._config.confidence
        tracker = self._config.tracker
        if not isinstance(tracker, OnlineTracker) or tracker.start_score is not None:
            return confidence
        if confidence is not None:
            return min(confidence, _CONTINUE_SCORE)
        return _CONTINUE_SCORE if self.finder.FINDS_CLUTTER else None

    @cached_property
    def _finder(self) -> ObjectFinder:
        """The detector for the config's classes, before any thresholds are set."""
        finder = self._loader.finder
        wanted = self._config.classes
        require(finder.AGGREGATES or not self._config.fgfa, _FGFA_NEEDS_DETR)
        trained = set(map(label_key, self._loader.model.metadata.vocabulary.objects))
        finder.check_names([name for name in wanted if label_key(name) not in trained])
        missing = ", ".join(finder.cannot_find(wanted))
        require(not missing, f"{self._loader.detector} cannot find {missing}. The default detector takes any name.")
        return finder.for_classes(wanted or finder.wanted or self.usual_classes())

    @cached_property
    def _picture_finder(self) -> ObjectFinder:
        return self._configured(self._config.size, self._config.confidence)

    def _video_finder(self, least_score: float | None) -> ObjectFinder:
        with self._loader.lock:
            if least_score not in self._video_finders:
                # If the model learned this detector's features, one pass at their size serves both.
                network = self.features.network
                is_shared = network and getattr(self._finder, "fingerprint", None) == network.fingerprint
                usual_size = None if is_shared else VIDEO_SIZE
                self._video_finders[least_score] = self._configured(self._config.video_size or usual_size, least_score)
            return self._video_finders[least_score]

    def _configured(self, size: int | None, confidence: float | None) -> ObjectFinder:
        thresholds = {"confidence": confidence, "nms": self._config.nms}
        return self._finder.configured(size, **{name: value for name, value in thresholds.items() if value is not None})


def _at_least(objects: Detections, score: float | None) -> Detections:
    return objects.take(objects.scores >= (score or 0))


def _renamed(objects: Detections, classes: Sequence[str]) -> Detections:
    """Keeps the objects that belong to these classes, and labels them with the classes' names."""
    rows = names_for(set(objects.labels), classes)
    objects = objects.take(np.array([label in rows for label in objects.labels], bool))
    return replace(objects, labels=tuple(classes[rows[label]] for label in objects.labels))
