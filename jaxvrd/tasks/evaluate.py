"""Scores a trained model of any task."""

from collections.abc import Mapping
from typing import Any

from jaxvrd.core.errors import require
from jaxvrd.core.outputs import guarding_inputs
from jaxvrd.formats.files import PathLike, require_distinct
from jaxvrd.inference.config import split_settings
from jaxvrd.inference.models import ModelLike, load_model
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.named import TASKS
from jaxvrd.tasks.task import PRESETS, EvalOptions
from jaxvrd.vision.protocols import Detector


def evaluate(
    model: ModelLike,
    data: PathLike | None = None,
    *,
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
    of_model, others = split_settings(settings or {})
    options = EvalOptions(split, detections, detector, others, preset, save, save_segments, diagnose)
    with guarding_inputs([save, save_segments]):
        trained = load_model(model, of_model)
        return TASKS[trained.config.kind](trained.config, str(data) if data else trained.data).evaluate(
            trained, options
        )
