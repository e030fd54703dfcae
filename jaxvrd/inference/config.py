"""The settings of prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from jaxvrd.association.config import AssociationConfig
from jaxvrd.core import limits
from jaxvrd.core.errors import require
from jaxvrd.core.records import Track, label_key
from jaxvrd.core.settings import Settings, part, setting
from jaxvrd.formats.videos import FOLDER_FPS
from jaxvrd.inference.models import CONFIGS
from jaxvrd.relations.config import RelationConfig
from jaxvrd.relations.observations import PER_SEGMENT
from jaxvrd.relations.scene.sight import CROPS
from jaxvrd.tracking.methods import DEFAULT_TRACKER, TRACKERS
from jaxvrd.tracking.repair import NO_REPAIR, TrackRepair
from jaxvrd.tracking.tracker import Tracker

VIDEO_SIZE = 448
_DEFAULTS: dict[str, Any] = {
    "least_confidence": 0.05,
    "top": 100,
    "per_segment": PER_SEGMENT,
    "association": AssociationConfig("hysteresis", top=0),
    "repair": NO_REPAIR,
}


@dataclass(frozen=True)
class DetectConfig(Settings):
    """How `RelationDetector` predicts. A setting that is None is left to the model or the detector.

    Example:
        >>> RelationDetector(config=DetectConfig(per_pair=3)).config.least_confidence
        0.05
    """

    classes: tuple[str, ...] = setting((), "The names of the objects to detect; several hundred by default.")
    predicates: tuple[str, ...] = setting((), "The predicates to report, trained or not; the model's own by default.")
    confidence: float | None = setting(None, "The least score of a detected object; 0.05, or 0.7 for DETR alone.", 0, 1)
    least_confidence: float | None = setting(None, "The least score of a track, or of a box that you give.", 0)
    nms: float | None = setting(
        None, "The IoU above which a box suppresses its class; 0.6, or 0.65 for DETR alone.", 0, 1
    )
    objects: int | None = setting(
        None, "The most objects at a time: 40 detected in an image, 20 in a video, all of yours.", 2, limits.BOXES.most
    )
    neighbours: int = setting(19, "In a video, each object is paired with this many of its nearest; 0 is all.", 0)
    per_pair: int | None = setting(None, "Predicates kept for a pair; 0 keeps all, as the ready model does.", 0)
    top: int | None = setting(None, "Relations kept for an image: 100, or 200 for the ready model; 0 keeps all.", 0)
    min_score: float | None = setting(
        None, "The least score of a relation, and of an event; 0.001 for the ready model.", 0
    )
    crops: int = setting(
        CROPS, "The most passes of a scene model's encoder for a picture: the whole, then close-ups; 0 is off.", 0
    )
    tiles: int = setting(4, "The most tiles in which a wide picture, or a large one of small things, is seen again.", 0)
    video_crops: float = setting(1.5, "The frames that it sees in each second of a video.", 0)
    per_segment: int | None = setting(
        None, "Observations kept for every 20 tracklets of a segment.", 1, limits.OBSERVATIONS.most
    )
    size: int | None = setting(
        None, "The shorter side at which DETR sees an image; 512, or 800 without OWL-ViT.", 64, 2048
    )
    video_size: int | None = setting(None, f"The same for a frame; {VIDEO_SIZE} by default.", 64, 2048)
    rate: float = setting(3.0, "Frames detected a second.", 0.01)
    still: float = setting(4.0, "The most seconds between detected frames while nothing moves; 0 looks at all.", 0)
    fps: float = setting(FOLDER_FPS, "The frame rate of a folder or an array of frames.", 0.01)
    segment_rate: float | None = setting(None, "The frame rate that the model learned at; 24 to 30 by default.", 1, 240)
    kcf: bool = setting(False, "Follow moving objects through the frames that the detector skips; else interpolate.")
    cuts: bool = setting(True, "End every track and relation at a cut between shots.")
    motion: bool | None = setting(
        None, "Add the ready video model's relations of motion; on with the ready model, retrained or not."
    )
    tracker: Tracker = part(TRACKERS, DEFAULT_TRACKER, "What links detections into tracks.")
    association: AssociationConfig | None = None
    fgfa: int = setting(0, "Detected frames on each side whose features DETR blends into a frame's; 0 is off.", 0, 30)
    repair: TrackRepair | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for kind in ("classes", "predicates"):
            names = getattr(self, kind)
            limits.NAMES.check(len(names))
            require(all(isinstance(name, str) and label_key(name) for name in names), f"{kind} must be names.")
            first_spellings: dict[str, str] = {}
            for name in names:
                first_spellings.setdefault(label_key(name), name)
            object.__setattr__(self, kind, tuple(first_spellings.values()))

    def repaired(self, tracks: Sequence[Track], fps: float) -> list[Track]:
        """The caller's tracks, after the setting `repair`."""
        return (self.repair or NO_REPAIR)(tracks, fps)

    def for_model(self, config: RelationConfig) -> Self:
        """Fills each setting that is None with the model's value, or else with the default."""
        defaults = _DEFAULTS | config.prediction_defaults()
        return replace(self, **{key: value for key, value in defaults.items() if getattr(self, key) is None})


def split_settings(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Splits settings into those of the model and those of `DetectConfig`."""
    model_keys = {field.name for kind in CONFIGS for field in fields(kind)}
    model_keys -= {field.name for field in fields(DetectConfig)}
    model_settings = {key: value for key, value in settings.items() if key.partition(".")[0] in model_keys}
    detect_settings = {key: value for key, value in settings.items() if key not in model_settings}
    # A model whose association is the user's code opens only if that code is named again.
    if "association.method" in settings:
        model_settings["association.method"] = settings["association.method"]
    return model_settings, detect_settings
