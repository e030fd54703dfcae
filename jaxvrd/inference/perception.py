"""The detector and the region encoder of a `RelationDetector`: loaded on first use, and never run twice for one box."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, Track
from jaxvrd.core.settings import override
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.config import VIDEO_SIZE, DetectConfig
from jaxvrd.relations.config import RelationConfig
from jaxvrd.tracking.tracker import Tracker
from jaxvrd.vision.cache import cached
from jaxvrd.vision.load import as_detector, as_encoder
from jaxvrd.vision.network import NetworkDetector
from jaxvrd.vision.protocols import Detector, RegionEncoder

_WEAK = 0.3


class Perception:
    """Finds and describes objects for one model. With `cache`, features are kept on disk."""

    def __init__(
        self, model: TrainedModel[RelationConfig], detector: Detector | PathLike, config: DetectConfig, cache: bool
    ) -> None:
        self._model, self._detector, self._config, self._cache = model, detector, config, cache
        self._loading = threading.RLock()

    @property
    def encoder(self) -> RegionEncoder | None:
        with self._loading:
            return self._encoder

    def detector(self, for_video: bool = False) -> Detector:
        with self._loading:
            return self._video_detector if for_video else self._image_detector

    @property
    def finds_clutter(self) -> bool:
        """Whether the detector is a shipped one. The caller's own objects are all meant."""
        return isinstance(self._given_detector, NetworkDetector)

    def detect(self, images: Sequence[np.ndarray], for_video: bool = False) -> list[Detections]:
        """The objects of each image."""
        found = self.detector(for_video)(list(images))
        listed = isinstance(found, list | tuple) and len(found) == len(images)
        require(listed, "A detector takes a list of images, and returns a list with one Detections for each.")
        scenes = [self.accept(objects) for objects in found]
        return [own.take(own.scores >= (self._least_score(for_video and own.ids is None) or 0)) for own in scenes]

    def tracker(self, given: bool) -> Tracker:
        """The config's, with its open settings filled in. The caller's boxes are all meant, so any starts a track."""
        config, meant = self._config, given or not self.finds_clutter
        usual = config.least_confidence if meant else self._given_detector.confidence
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
        if for_tracker and self._sets_start_score and (confidence is not None or self.finds_clutter):
            return _WEAK if confidence is None else min(confidence, _WEAK)
        return confidence

    def accept(self, given: Any) -> Detections:
        """A caller's objects as `Detections`. Their features stay if they are of the kind that the model learned."""
        known = isinstance(given, Detections) or hasattr(given, "xyxy")
        require(known, f"Give Detections(boxes, labels, scores) or supervision.Detections, not {type(given).__name__}.")
        objects = given if isinstance(given, Detections) else Detections.from_supervision(given)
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
        return self._network if shared else as_detector(self._detector, config.weights)

    @cached_property
    def _image_detector(self) -> Detector:
        return self._configured(self._config.size, self._config.confidence)

    @cached_property
    def _video_detector(self) -> Detector:
        # Where the model learned this detector's own features, one pass at their size serves both.
        own = self._network and getattr(self._given_detector, "fingerprint", None) == self._network.fingerprint
        return self._configured(self._config.video_size or (None if own else VIDEO_SIZE), self._least_score(True))

    def _configured(self, size: int | None, confidence: float | None) -> Detector:
        """The settings reach a shipped detector. The caller's own has its own."""
        detector = self._given_detector
        if not isinstance(detector, NetworkDetector):
            return detector
        changes: dict[str, Any] = {"confidence": confidence, "nms": self._config.nms}
        return replace(detector.at_size(size), **{name: value for name, value in changes.items() if value is not None})
