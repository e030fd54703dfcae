"""The settings of a Faster R-CNN and its training."""

from dataclasses import dataclass, field
from typing import ClassVar

from jaxvrd.core import limits
from jaxvrd.core.config import Config
from jaxvrd.core.settings import Settings, setting
from jaxvrd.vision.backbones import BACKBONES


@dataclass(frozen=True)
class RcnnConfig(Settings):
    """The network."""

    backbone: str = setting("vgg16", "VGG-16's first two blocks stay frozen.", choices=BACKBONES)
    size: int = setting(800, "The longer side that images are scaled to.", 32)
    smallest_anchor: float = setting(1 / 16, "As a share of that size; each next anchor is twice as large.", 0.001)
    anchor_sizes: int = setting(4, "The number of anchor sizes.", 1)
    proposals: int = setting(300, "Proposals kept for an image.", 1)
    regions: int = setting(128, "Proposals sampled from each training image.", 1)
    bins: int = setting(7, "The side of RoIAlign's grid.", 1)
    width: int = setting(1024, "The width of the box head.", 1)
    detections: int = setting(100, "The most boxes returned for an image.", 1, limits.BOXES.most)


@dataclass(frozen=True)
class DetectorConfig(Config):
    """Trains a Faster R-CNN on the objects of an image dataset's relations.

    Example:
        >>> DetectorConfig(model=RcnnConfig("small", size=128), steps=800).model.proposals
        300
    """

    TASK: ClassVar[str] = "detector"

    model: RcnnConfig = field(default_factory=RcnnConfig)
    mirror: bool = setting(True, "Flip half the training images.")
