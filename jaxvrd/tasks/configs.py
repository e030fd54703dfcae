"""The settings of each task. docs/configs.md describes them."""

from dataclasses import dataclass, field
from typing import ClassVar

from jaxvrd.association.config import AssociationConfig
from jaxvrd.errors import require
from jaxvrd.relations.layers import ModelConfig
from jaxvrd.settings import at_least, one_of, within
from jaxvrd.vision.faster_rcnn import RcnnConfig

IMAGE_DATASETS = ("vrd", "vg", "generated", "generated_looks")
VIDEO_DATASETS = ("vidvrd", "vidor", "generated_video")


@dataclass(frozen=True)
class KnowledgeConfig:
    graph: str = "closure"
    senses: str = ""
    sharpness: float = 4.0
    dimension: int = 64
    norm: str = "squared"
    margin: float = 1.0
    corrupt_predicates: bool = True
    by_frequency: bool = True
    steps: int = 1000
    batch_size: int = 512
    learning_rate: float = 0.01

    def __post_init__(self) -> None:
        one_of(self, "graph", ("none", "annotations", "one_hop", "closure"))
        one_of(self, "norm", ("squared", "l1"))
        at_least(self, 1, "dimension", "steps", "batch_size", "sharpness")
        at_least(self, 0, "margin", "learning_rate")


@dataclass(frozen=True)
class MappingConfig:
    margin: float = 0.2
    steps: int = 500
    batch_size: int = 128
    learning_rate: float = 0.003

    def __post_init__(self) -> None:
        at_least(self, 1, "steps", "batch_size")
        at_least(self, 0, "margin", "learning_rate")


@dataclass(frozen=True)
class Config:
    """What every task has. The optimiser's settings are those of its last stage."""

    TASK: ClassVar[str]
    FOR_EVALUATION: ClassVar[tuple[str, ...]] = ("weights",)  # keys, or groups of keys, that training never reads

    dataset: str = "vrd"
    generated: int = 2000
    holdout: bool = False
    fold: int = 0
    seed: int = 0
    steps: int = 3000
    batch_size: int = 512
    learning_rate: float = 0.002
    weight_decay: float = 0.0
    averaging: float = 0.998
    weights: str = ""
    log_every: int = 50
    checkpoint_every: int = 1000

    def __post_init__(self) -> None:
        at_least(self, 1, "generated", "steps", "batch_size", "log_every", "checkpoint_every")
        at_least(self, 0, "learning_rate", "weight_decay")
        within(self, 0, 2**32 - 1, "seed")
        within(self, 0, 9, "fold")
        within(self, 0, 0.99999, "averaging")


@dataclass(frozen=True)
class RelationConfig(Config):
    model: ModelConfig = field(default_factory=lambda: ModelConfig("pair_head"))
    knowledge: KnowledgeConfig = field(default_factory=KnowledgeConfig)
    appearance: str = "none"
    class_dropout: float = 0.0
    mirror: bool = False
    jitter: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        within(self, 0, 1, "class_dropout", "jitter")
        require(self.appearance, "appearance must be none, vgg16, detr, a detector's workdir or an .npz file.")


@dataclass(frozen=True)
class ImageConfig(RelationConfig):
    TASK: ClassVar[str] = "image"

    mapping: MappingConfig = field(default_factory=MappingConfig)
    negatives: float = 0.0
    objects: int = 200
    predicates: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self, "dataset", IMAGE_DATASETS)
        within(self, 0, 100, "negatives")
        at_least(self, 1, "objects", "predicates")


@dataclass(frozen=True)
class VideoConfig(RelationConfig):
    TASK: ClassVar[str] = "video"
    FOR_EVALUATION: ClassVar[tuple[str, ...]] = (
        "weights",
        "association.",
        "least_confidence",
        "per_pair",
        "per_segment",
    )

    dataset: str = "vidvrd"
    model: ModelConfig = field(default_factory=lambda: ModelConfig("gcn"))
    association: AssociationConfig = field(default_factory=AssociationConfig)
    word_vectors: str = ""
    tracklets: int = 20
    pairs: int = 8
    least_confidence: float = 0.05
    per_pair: int = 20
    per_segment: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self, "dataset", VIDEO_DATASETS)
        within(self, 2, 160, "tracklets")
        within(self, 1, 3200, "pairs", "per_pair", "per_segment")
        at_least(self, 0, "least_confidence")


@dataclass(frozen=True)
class DetectorConfig(Config):
    TASK: ClassVar[str] = "detector"

    model: RcnnConfig = field(default_factory=RcnnConfig)
    mirror: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self, "dataset", IMAGE_DATASETS)


CONFIGS: dict[str, type[Config]] = {kind.TASK: kind for kind in (ImageConfig, VideoConfig, DetectorConfig)}
