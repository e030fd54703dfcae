"""The settings of a video model."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from jaxvrd.association.config import AssociationConfig
from jaxvrd.core import limits
from jaxvrd.core.config import VIDEO_DATASETS
from jaxvrd.core.errors import require
from jaxvrd.core.settings import part, setting
from jaxvrd.relations.config import RelationConfig
from jaxvrd.relations.observations import PER_PAIR, PER_SEGMENT
from jaxvrd.relations.video.inputs import SegmentModel
from jaxvrd.relations.video.models import MODELS
from jaxvrd.tracking.repair import NO_REPAIR, TrackRepair

# The settings of `DetectConfig` that each pipeline stands for.
_PIPELINES: dict[str, dict[str, Any]] = {
    "usual": {},
    "paper": {"fgfa": 1, "rate": 15, "tracker.method": "seq_nms", "kcf": True},
}


@dataclass(frozen=True)
class VideoConfig(RelationConfig):
    """Trains a segment predictor, and says how its predictions are joined.

    Example:
        >>> VideoConfig(model="linear", association=AssociationConfig("greedy")).association.associator
        GreedyConfig(gate=0.5, pool='mean')
    """

    TASK: ClassVar[str] = "video"
    FOR_PREDICTION: ClassVar[tuple[str, ...]] = (
        "weights",
        "association.",
        "repair.",
        "pipeline",
        "least_confidence",
        "per_pair",
        "per_segment",
    )

    dataset: str = setting("vidvrd", "The data's layout.", choices=VIDEO_DATASETS)
    model: SegmentModel = part(MODELS, "motion_gcn", "The segment predictor.")
    association: AssociationConfig = field(default_factory=AssociationConfig)
    repair: TrackRepair = NO_REPAIR
    pipeline: str = setting(
        "usual", "How objects are tracked in a video; `paper` is FGFA, Seq-NMS and KCF.", choices=tuple(_PIPELINES)
    )
    tracklets: int = setting(20, "The most tracks in a segment of the dataset.", 2, 160)
    pairs: int = setting(8, "Pairs drawn from each training segment.", 1, 3200)
    least_confidence: float = setting(0.05, "The least score of a track.", 0)
    per_pair: int = setting(
        PER_PAIR, "Observations kept for an ordered pair in a segment.", 1, limits.OBSERVATIONS.most
    )
    per_segment: int = setting(
        PER_SEGMENT, "Observations kept for every 20 tracklets of a segment.", 1, limits.OBSERVATIONS.most
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        name = MODELS.name_of(self.model)
        if self.model.embedding_width:
            require(self.appearance != "none", f"The {name} model needs pixels: appearance cannot be none.")
        if self.model.NEEDS_VECTORS:
            has_vectors = self.word_vectors or self.knowledge.graph != "none"
            require(has_vectors, f"The {name} model needs word_vectors or a knowledge.graph.")

    def prediction_defaults(self) -> dict[str, Any]:
        names = "association", "repair", "least_confidence", "per_pair", "per_segment"
        return {name: getattr(self, name) for name in names}

    def pipeline_settings(self) -> dict[str, Any]:
        return _PIPELINES[self.pipeline]
