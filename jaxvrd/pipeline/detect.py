"""From a photograph or a video to its relations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from jaxvrd.association.config import AssociationConfig
from jaxvrd.association.methods import associate
from jaxvrd.console import log
from jaxvrd.errors import InputError, require
from jaxvrd.formats import videos
from jaxvrd.formats.files import PACKAGE_DATA, PathLike
from jaxvrd.formats.pictures import as_picture, read_picture
from jaxvrd.formats.videos import VideoSource
from jaxvrd.pipeline.image_segments import observe_with_images
from jaxvrd.records import Detections, ImageRelations, VideoRelations
from jaxvrd.settings import at_least, within
from jaxvrd.tasks.appearance import Appearance
from jaxvrd.tasks.configs import ImageConfig, VideoConfig
from jaxvrd.tasks.detectors import Detector, load_detector
from jaxvrd.tasks.image.predictor import ImagePredictor
from jaxvrd.tasks.store import load_trained
from jaxvrd.tasks.video import tracks as tracking
from jaxvrd.tasks.video.clips import tracklet_features
from jaxvrd.tasks.video.predictor import SegmentPredictor
from jaxvrd.tracking.tracker import TrackerConfig

READY_MODEL = PACKAGE_DATA / "ready"
PICTURE_RELATIONS = 100
_SAME_OBJECT = 0.65  # DETR has no suppression of its own, and now and then finds an object twice


@dataclass(frozen=True)
class DetectConfig:
    confidence: float = tracking.CONFIDENCE  # the least score of an object that the detector finds
    least_confidence: float = 0.05  # the least score of a track, or of a box that the user gives
    objects: int = 20  # the most objects in a picture, or tracks at a time
    size: int = 800  # the shorter side at which DETR sees a picture
    video_size: int = tracking.VIDEO_SIZE  # and a frame
    rate: float = tracking.RATE  # frames detected a second
    fps: float = videos.FOLDER_FPS  # of a folder or an array of frames
    tracker: TrackerConfig = field(default_factory=TrackerConfig)
    association: AssociationConfig = field(default_factory=AssociationConfig)

    def __post_init__(self) -> None:
        within(self, 0, 1, "confidence", "least_confidence")
        within(self, 2, 160, "objects")
        within(self, 64, 2048, "size", "video_size")
        at_least(self, 0.01, "rate", "fps")


class RelationDetector:
    """Load it once, then call it on pictures and videos:

        detector = RelationDetector()
        for relation in detector("holiday.jpg")[:5]:
            print(relation.subject, relation.predicate, relation.object, relation.score)

    `model` is the workdir of an image or a video model; the default ships in the package. `detector` is `detr`,
    downloaded on first use unless `weights` names its folder, or the workdir of a trained Faster R-CNN.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        detector: PathLike = "detr",
        config: DetectConfig | None = None,
        weights: str = "",
    ) -> None:
        self.config, self._detector, self._weights = config or DetectConfig(), str(detector), weights
        trained = load_trained(model or READY_MODEL)
        require(
            isinstance(trained.config, ImageConfig | VideoConfig),
            f"{model}: this is a detector. Give it as --detector.",
        )
        if isinstance(trained.config, VideoConfig):
            tracklets = min(trained.config.tracklets, self.config.objects)
            trained = replace(trained, config=replace(trained.config, tracklets=tracklets, least_confidence=0.0))
        self._predictor = (
            ImagePredictor(trained) if isinstance(trained.config, ImageConfig) else SegmentPredictor(trained)
        )

    def __call__(self, media: PathLike | np.ndarray, detections: Any = None) -> Any:
        """The relations, best first, of a file, a folder of frames, or an RGB array [H, W, 3] or [frames, H, W, 3]."""
        return self.video(media, detections) if is_video(media) else self.picture(media, detections)

    def picture(self, media: PathLike | np.ndarray | None, detections: Any = None) -> ImageRelations:
        """`detections` is a `Detections` or a `supervision.Detections`. A model without pixels then needs no media."""
        picture: Any = as_picture(media) if isinstance(media, np.ndarray) else media and read_picture(media)
        scene = None if detections is None else _as_detections(detections)
        featured = (
            scene is not None
            and scene.features is not None
            and self._predictor.trained.config.appearance.endswith(".npz")
        )
        require(
            picture is not None or (scene is not None and (featured or not self._appearance)), "This needs the picture."
        )
        predictor = self._image_model
        if scene is None:
            scene = self.detector.detect([picture], self.config.confidence)[0].distinct(_SAME_OBJECT)
        kept = scene.best(self.config.objects, self.config.least_confidence)
        if len(kept) < len(scene):
            log.info(
                f"Using the best {len(kept)} of {len(scene)} boxes; see the settings objects and least_confidence."
            )
        if not featured and self._appearance:
            kept = replace(kept, features=self._appearance.model.regions([picture], [kept.boxes])[0])
        return predictor.relate(kept, PICTURE_RELATIONS)

    def video(self, media: PathLike | np.ndarray, detections: Mapping[int, Any] | None = None) -> VideoRelations:
        """`detections` maps the numbers of some frames, from 0, to their objects."""
        config, predictor, source = self.config, self._predictor, VideoSource(media, self.config.fps)
        require(
            detections is None or isinstance(detections, Mapping),
            "A video's detections must map frame numbers to Detections.",
        )
        given = {frame: _as_detections(scene) for frame, scene in (detections or {}).items()}
        finder = (
            given
            if detections is not None
            else self.detector.at_size(config.video_size)
            if self._detector == "detr"
            else self.detector
        )
        tracks, clock = tracking.track_video(source, finder, config.rate, config.confidence, config.tracker)
        frames = len(clock) - 1
        require(
            max(given, default=0) < frames,
            f"{source.path}: has {frames} frames, but the detections reach frame_id {max(given, default=0)}. "
            "They count from 0.",
        )
        tracks = tuple(track for track in tracks if track.score >= config.least_confidence)
        features = tracklet_features(self._appearance, source.path.stem, source) if self._appearance else None
        if isinstance(predictor, ImagePredictor):
            observed = observe_with_images(predictor, tracks, frames, config.objects, features)
        else:
            observed = predictor.observe(tracks, frames, features)
        return replace(associate({"": observed}, config.association.chosen, config.association.top)[""], clock=clock)

    def nearest_classes(self, name: str, count: int = 5) -> list[tuple[str, float]]:
        """The model's classes nearest to any class in the knowledge graph's embedding, with their cosines."""
        return self._image_model.nearest_classes(name, count)

    def likely_predicates(self, subject: str, object: str, count: int = 5) -> list[tuple[str, float]]:
        """The likeliest predicates between two classes, seen in training or not, with their probabilities."""
        return self._image_model.likely_predicates(subject, object, count)

    @cached_property
    def detector(self) -> Detector:
        return load_detector(self._detector, self._weights, self.config.size)

    @property
    def _image_model(self) -> ImagePredictor:
        if not isinstance(self._predictor, ImagePredictor):
            raise InputError("This is a video model. Give it videos, or use an image model.")
        return self._predictor

    @cached_property
    def _appearance(self) -> Appearance | None:
        config = self._predictor.trained.config
        own = config.appearance.endswith(".npz")
        require(
            not own, "This model was trained on your own features. From Python, give it Detections that carry them."
        )
        return None if config.appearance == "none" else Appearance(config.appearance, config.weights)


def is_video(media: PathLike | np.ndarray) -> bool:
    if isinstance(media, np.ndarray):
        return media.ndim == 4
    return media is not None and (Path(media).is_dir() or Path(media).suffix.lower() in videos.SUFFIXES)


def _as_detections(given: Any) -> Detections:
    require(
        isinstance(given, Detections) or hasattr(given, "xyxy"),
        "Give Detections.from_arrays(boxes, labels, scores), or a supervision.Detections.",
    )
    return given if isinstance(given, Detections) else Detections.from_supervision(given)
