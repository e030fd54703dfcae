"""The settings that image and video models share."""

from dataclasses import dataclass, field
from typing import Any

from jaxvrd.core.config import Config
from jaxvrd.core.settings import setting
from jaxvrd.knowledge.config import KnowledgeConfig
from jaxvrd.vision.protocols import RegionEncoder


@dataclass(frozen=True)
class RelationConfig(Config):
    """The base of `ImageConfig` and `VideoConfig`."""

    knowledge: KnowledgeConfig = field(default_factory=KnowledgeConfig)
    appearance: str | RegionEncoder = setting(
        "none",
        "Each object's features: none, vgg16, detr, siglip, idt, a detector's workdir, FILE.npz or FILE.py:Class.",
    )
    word_vectors: str = setting("", "A word2vec or GloVe text file, for a model that reads word vectors.")
    class_dropout: float = setting(0.0, "How often a class's identity is hidden, which teaches unseen classes.", 0, 1)
    mirror: bool = setting(False, "Flip half the examples, and swap left and right in their predicates.")
    jitter: float = setting(0.0, "Noise on the boxes, as a share of their size.", 0, 1)

    def prediction_defaults(self) -> dict[str, Any]:
        """The defaults that a model of this config sets in `DetectConfig`."""
        return {}

    def pipeline_settings(self) -> dict[str, Any]:
        """More defaults for `DetectConfig`, by dotted key. A whole `DetectConfig` from the caller overrides them."""
        return {}
