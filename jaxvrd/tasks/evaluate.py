"""Scores a trained model of any task."""

from collections.abc import Mapping
from typing import Any

from jaxvrd.core.config import VIDEO_DATASETS, Config
from jaxvrd.core.errors import require
from jaxvrd.core.outputs import guarding_inputs
from jaxvrd.core.settings import override
from jaxvrd.formats.files import PathLike, require_distinct
from jaxvrd.formats.saved_model import folder_of
from jaxvrd.inference.config import split_settings
from jaxvrd.inference.models import ModelLike, load_model
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.relations.video.config import VideoConfig
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.named import TASKS
from jaxvrd.tasks.scoring import PUBLISHED_DATASETS
from jaxvrd.tasks.task import PRESETS, EvalOptions
from jaxvrd.vision.protocols import Detector


def evaluate(
    model: ModelLike,
    data: PathLike | None = None,
    *,
    dataset: str | None = None,
    split: str | None = None,
    detections: PathLike | None = None,
    detector: Detector | PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    preset: str = "benchmark",
    save: PathLike | None = None,
    save_segments: PathLike | None = None,
    diagnose: bool = False,
) -> Evaluation:
    """Scores a trained model. It predicts through `RelationDetector`, on the annotated objects unless given others.

    Args:
        model: a workdir, or a loaded model.
        data: the dataset's folder; by default the one that it was trained on.
        dataset: its layout, if that is another than the model's. The model is then asked for that dataset's names.
        split: by default the public test split, or the run's holdout.
        detections: a file with a detector's boxes (COCO JSON) or tracks.
        detector: finds the objects in the dataset's images or videos, as for `RelationDetector`.
        settings: those of `DetectConfig` by dotted key; and `model.name`, for a workdir of your own model.
        preset: `benchmark` keeps the weak boxes that recall needs; `detect` starts from the settings that users get.
        save: a file for the predictions.
        save_segments: an .npz file for a video model's observations.
        diagnose: also find why each relation was missed, as `diagnosis`.

    Example:
        >>> evaluate(image_workdir, split="train").protocol["images"]
        60
    """
    require(preset in PRESETS, f"preset must be one of {', '.join(PRESETS)}, not {preset!r}.")
    require(not (detections and detector), "Give detections or a detector, not both.")
    require_distinct([detections], [save, save_segments])
    model_settings, detect_settings = split_settings(settings or {})
    options = EvalOptions(split, detections, detector, detect_settings, preset, save, save_segments, diagnose)
    with guarding_inputs([save, save_segments]):
        trained = load_model(model, model_settings)
        config, folder = trained.config, trained.data
        if dataset not in (None, config.dataset):
            config = _for_dataset(config, str(dataset))
            folder = None
        if data:
            folder = str(folder_of(data))
        return TASKS[config.kind](config, folder).evaluate(trained, options)


def _for_dataset(config: Config, dataset: str) -> Config:
    """Changes a model's config so that its task opens another dataset."""
    require(dataset in PUBLISHED_DATASETS, f"dataset must be one of {', '.join(PUBLISHED_DATASETS)}, not {dataset!r}.")
    require(
        dataset != "examples" or config.kind == "scene", "Only a scene model, such as ready, can be scored on examples."
    )
    if dataset in VIDEO_DATASETS and isinstance(config, ImageConfig):
        return VideoConfig(dataset=dataset)
    is_of_videos = config.dataset in VIDEO_DATASETS
    require(
        (dataset in VIDEO_DATASETS) == is_of_videos,
        f"This {config.TASK} model takes {'videos' if is_of_videos else 'images'}, and {dataset} has none.",
    )
    changes: dict[str, Any] = {"dataset": dataset, "holdout": False, "photographs": (), "zero_shot": ()}
    return override(config, changes, strict=False)
