"""The detector and the region encoder of a `RelationDetector`: loaded on first use, and never run twice for one box."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, Track, label_key
from jaxvrd.core.records.checks import require_probabilities
from jaxvrd.core.settings import override
from jaxvrd.core.threads import in_background
from jaxvrd.formats.files import PathLike, read_json
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.saved_model import METADATA_FILE, TrainedModel
from jaxvrd.formats.videos import VideoSource
from jaxvrd.formats.weights import Published, fetch
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.inference.config import VIDEO_SIZE, DetectConfig
from jaxvrd.inference.given import require_few_enough
from jaxvrd.inference.models import READY_MODELS
from jaxvrd.knowledge.spellings import predicate_forms, usual_class
from jaxvrd.relations.config import RelationConfig
from jaxvrd.tracking.tracker import Tracker
from jaxvrd.vision.cache import cached
from jaxvrd.vision.keyframes import KeyframeDetector
from jaxvrd.vision.load import PUBLISHED, as_detector, as_encoder
from jaxvrd.vision.named import NamedDetector
from jaxvrd.vision.network import NetworkDetector
from jaxvrd.vision.owlvit.weights import OWLVIT, name_vectors
from jaxvrd.vision.protocols import Detector, RegionEncoder
from jaxvrd.vision.queries import names_for
from jaxvrd.vision.siglip.weights import SIGLIP, SiglipEncoder

ShotDetector: TypeAlias = Callable[[list[np.ndarray], Sequence[float]], list[Detections]]  # frames, and their seconds
_WEAK, _START = 0.3, 0.5  # the scores that continue a track and, from a calibrated detector, start one


class Perception:
    """Finds and describes objects for one model. With `cache`, features are kept on disk.

    `crops` says whether the model looks at pairs too.
    """

    def __init__(
        self,
        model: TrainedModel[RelationConfig],
        detector: Detector | PathLike,
        config: DetectConfig,
        cache: bool,
        crops: bool,
    ) -> None:
        self._model, self._detector, self._config, self._cache = model, detector, config, cache
        self._loading = threading.RLock()
        self._siglip = SiglipEncoder(model.config.weights)
        self.crop_encoder = None if not crops else cached(self._siglip) if cache else self._siglip

    @property
    def encoder(self) -> RegionEncoder | None:
        with self._loading:
            return self._encoder

    def detector(self, for_video: bool = False) -> Detector:
        with self._loading:
            return self._video_detector if for_video else self._image_detector

    @property
    def is_shipped(self) -> bool:
        """Whether the detector is one of the package's, which find clutter too. The caller's objects are all meant."""
        return isinstance(self._given_detector, NetworkDetector | NamedDetector)

    @property
    def is_calibrated(self) -> bool:
        """Whether the detector's scores are chances, so that its weak boxes can stay and only weigh little."""
        return isinstance(self._given_detector, NamedDetector)

    def prepare(self, labels: Iterable[str] | None = None) -> None:
        """Loads the networks, after one message that names all that must be downloaded.

        `labels` are those of the caller's objects, if they take the detector's place.
        """
        config, known = self._model.config, self._model.metadata.vocabulary
        classes, forms = set(map(usual_class, known.objects)), predicate_forms(known.predicates)
        new = [name for name in labels or () if config.knowledge.text and usual_class(name) not in classes]
        new += [name for name in self._config.predicates if config.TASK == "image" and label_key(name) not in forms]
        _ = self.encoder, labels is None and self.detector()
        self._fetch([OWLVIT] * bool(name_vectors(config.weights).unknown(list(map(label_key, new)))))
        if self.crop_encoder:
            in_background(self._siglip.load)  # a fault shows when it is first used

    def _fetch(self, networks: Sequence[Published]) -> None:
        fetch([*networks, *[SIGLIP] * bool(self.crop_encoder)], self._model.config.weights)

    def for_shot(self) -> ShotDetector:
        """What finds the objects in the frames of one shot, which it is given in order."""
        detector = self.detector(for_video=True)
        keyframes = KeyframeDetector(detector) if isinstance(detector, NamedDetector) else None

        def detect(images: list[np.ndarray], seconds: Sequence[float]) -> list[Detections]:
            found = keyframes(images, seconds) if keyframes else detector(images)
            return self.describe_images(list(map(ImageSource, images)), self._kept(found, len(images), True))

        return detect

    def detect(self, images: Sequence[np.ndarray]) -> list[Detections]:
        """The objects of each image."""
        return self._kept(self.detector()(list(images)), len(images), False)

    def _kept(self, found: Sequence[Any], images: int, for_video: bool) -> list[Detections]:
        """Of what a detector returned, the objects that are wanted and sure enough."""
        listed = isinstance(found, list | tuple) and len(found) == images
        require(listed, "A detector takes a list of images, and returns a list with one Detections for each.")
        scenes = [self._wanted(self.accept(objects)) for objects in found]
        return [own.take(own.scores >= (self._least_score(for_video and own.ids is None) or 0)) for own in scenes]

    def _wanted(self, objects: Detections) -> Detections:
        """Those of the config's classes, under its names. A detector that takes names has seen to that."""
        wanted = self._config.classes
        if not wanted or self.is_calibrated:
            return objects
        rows = names_for(set(objects.labels), wanted)
        objects = objects.take(np.array([label in rows for label in objects.labels], bool))
        return replace(objects, labels=[wanted[rows[label]] for label in objects.labels])  # type: ignore[arg-type]

    def tracker(self, given: bool) -> Tracker:
        """The config's, with its open settings filled in. The caller's boxes are all meant, so any starts a track."""
        config, meant = self._config, given or not self.is_shipped
        usual = config.least_confidence if meant else _START if self.is_calibrated else self._given_detector.confidence
        values = {"start_score": usual if given or config.confidence is None else config.confidence}
        values["drop_duplicates"] = not meant
        return override(
            config.tracker, {key: own for key, own in values.items() if getattr(config.tracker, key, 0) is None}
        )

    @property
    def _sets_start_score(self) -> bool:
        return getattr(self._config.tracker, "start_score", 0) is None

    def _least_score(self, for_tracker: bool) -> float | None:
        """Weak detections can continue a track, if the tracker tells them from those that start one."""
        confidence = self._config.confidence
        if for_tracker and self._sets_start_score and (confidence is not None or self.is_shipped):
            return _WEAK if confidence is None else min(confidence, _WEAK)
        return confidence

    def accept(self, given: Any) -> Detections:
        """A caller's objects as `Detections`. Their features stay if they are of the kind that the model learned."""
        known = isinstance(given, Detections) or hasattr(given, "xyxy")
        require(known, f"Give Detections(boxes, labels, scores) or supervision.Detections, not {type(given).__name__}.")
        objects = given if isinstance(given, Detections) else Detections.from_supervision(given)
        require_probabilities(objects.scores)
        require_few_enough(objects, self._config.least_confidence or 0)
        if objects.features is None or (self.encoder and self.encoder.fingerprint == objects.encoder):
            return objects
        return replace(objects, features=None, encoder="")

    def describe_images(self, images: Sequence[ImageSource], scenes: Sequence[Detections]) -> list[Detections]:
        """The scenes with the features that the model needs."""
        scenes = list(scenes)
        lacking = [index for index, scene in enumerate(scenes) if len(scene) and scene.features is None]
        if lacking and self.encoder:
            found = self.encoder.regions([images[i] for i in lacking], [scenes[i].boxes for i in lacking])
            for index, features in zip(lacking, found, strict=True):
                scenes[index] = replace(scenes[index], features=features)
        return scenes

    def describe_tracks(self, video: VideoSource, tracks: Sequence[Track]) -> list[Track]:
        """The tracks as the model needs them: filled in, and with its features and no others."""
        require_probabilities([track.score for track in tracks])
        if self.encoder is None:
            return [(track if track.features is None else replace(track, features=None)).filled() for track in tracks]
        lacking = [track for track in tracks if track.features is None]
        described = iter(self.encoder.tracks(video, lacking) if lacking else ())
        return [(next(described) if track.features is None else track).filled() for track in tracks]

    @cached_property
    def _network(self) -> RegionEncoder | None:
        config, learned = self._model.config, self._model.metadata.encoder
        encoder = as_encoder(config.appearance, config.weights)
        require(
            encoder is None or learned in ("", encoder.fingerprint),
            f"The weights of {config.appearance} are not those whose features this model learned; they may have been "
            "trained further. Put the earlier ones back, or train this model again in a new --workdir.",
        )
        return encoder

    @cached_property
    def _encoder(self) -> RegionEncoder | None:
        return cached(self._network) if self._network and self._cache else self._network

    @cached_property
    def _given_detector(self) -> Any:
        config = self._model.config
        shared = self._detector == config.appearance and callable(self._network)
        if isinstance(self._detector, str) and self._detector in PUBLISHED:
            self._fetch(PUBLISHED[self._detector])
        wanted = self._config.classes
        detector: Any = (
            self._network if shared else as_detector(self._detector, config.weights, wanted or self.usual_classes())
        )
        if isinstance(detector, NetworkDetector):
            found = set(names_for(detector.classes, wanted).values())
            missing = ", ".join(name for row, name in enumerate(wanted) if row not in found)
            require(not missing, f"{self._detector} cannot find {missing}. The default detector takes any name.")
        return detector

    @cached_property
    def _image_detector(self) -> Detector:
        return self._configured(self._config.size, self._config.confidence)

    @cached_property
    def _video_detector(self) -> Detector:
        # Where the model learned this detector's own features, one pass at their size serves both.
        own = self._network and getattr(self._given_detector, "fingerprint", None) == self._network.fingerprint
        return self._configured(self._config.video_size or (None if own else VIDEO_SIZE), self._least_score(True))

    def usual_classes(self) -> tuple[str, ...]:
        """The everyday ones, and those that the model has beyond the ready model's, whose others are clutter."""
        ready = read_json(READY_MODELS["ready"] / METADATA_FILE)["vocabulary"]["objects"]
        listed = {*ready, *everyday_classes()}
        own = [name for name in self._model.metadata.vocabulary.objects if usual_class(name) not in listed]
        return (*everyday_classes(), *own)

    def _configured(self, size: int | None, confidence: float | None) -> Detector:
        """The settings reach a shipped detector. The caller's own has its own."""
        detector = self._given_detector
        if not self.is_shipped:
            return detector
        changes: dict[str, Any] = {"confidence": confidence, "nms": self._config.nms}
        return replace(detector.at_size(size), **{name: value for name, value in changes.items() if value is not None})
