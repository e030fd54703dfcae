"""Opens trained models."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from jaxvrd.core.config import Config
from jaxvrd.formats.files import PACKAGE_DATA, PathLike
from jaxvrd.formats.saved_model import TrainedModel, read_model
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.video.config import VideoConfig
from jaxvrd.vision.faster_rcnn.config import DetectorConfig

CONFIGS: tuple[type[Config], ...] = (ImageConfig, VideoConfig, DetectorConfig)
READY_MODELS = {"ready": PACKAGE_DATA / "ready", "ready_video": PACKAGE_DATA / "ready_video"}
ModelLike: TypeAlias = TrainedModel[Config] | PathLike


def load_model(model: ModelLike = "ready", settings: Mapping[str, Any] | None = None) -> TrainedModel[Config]:
    """A trained model. Opening a workdir executes no code by itself.

    Args:
        model: a workdir, or `ready` or `ready_video` for a model that ships. One that is loaded will do too.
        settings: those for prediction may be changed. A workdir of your own model needs its class, as `model.name`.

    Example:
        >>> load_model()
        <image model: 130 classes, 171 predicates>
    """
    if isinstance(model, TrainedModel):
        return model.for_prediction(settings or {})
    return read_model(READY_MODELS.get(model, model), CONFIGS, settings or {})  # type: ignore[arg-type]
