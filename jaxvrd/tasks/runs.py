"""Trains any task in a workdir."""

from dataclasses import dataclass, replace
from typing import Any

from jaxvrd.core import hosts
from jaxvrd.core.arrays import Params
from jaxvrd.core.config import Config
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.settings import flatten, override
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.saved_model import Metadata, RunRecord, TrainedModel, folder_of, write_model, write_record
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.report.training_plots import plot_losses, plot_recalls, plot_validation
from jaxvrd.tasks.dataset_names import NamedTriplets
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.named import TASKS
from jaxvrd.tasks.resume import claim, earlier_run
from jaxvrd.tasks.retraining import with_architecture
from jaxvrd.tasks.task import EvalOptions, Plan, SplitAbsent, Task
from jaxvrd.training.history import read_rows
from jaxvrd.training.loop import fit
from jaxvrd.training.step import check_shapes
from jaxvrd.training.workdir import Workdir
from jaxvrd.vision.load import is_encoder_path

_USER_DATASETS = ("coco", "label_studio", "examples")


@dataclass(frozen=True)
class Run:
    """The result of `train`: the model, its scores, and the folder that holds them."""

    workdir: str
    model: TrainedModel[Config]
    evaluation: Evaluation | None  # None if the dataset has no split to report on

    @property
    def metrics(self) -> dict[str, float]:
        """The evaluation's metrics, in percent; empty if there is no evaluation."""
        return self.evaluation.metrics if self.evaluation else {}


def train(config: Config, data: PathLike | None = None, workdir: PathLike | None = None) -> Run:
    """Trains a model or resumes its training, then evaluates it.

    Args:
        config: from `load_config`.
        data: the dataset's folder; without it, $JAXVRD_DATA/NAME or a download.
        workdir: where the run is kept; by default runs/DATASET-seedN.

    Example:
        >>> config = load_config(image_workdir, {"eval_every": 30})
        >>> run = train(config, workdir="runs/mine")
        >>> run.metrics["predicate/k=1/R@50"] > 50
        True
    """
    require(isinstance(config, Config), 'train takes a config, such as load_config("vrd_kg").')
    folder = Workdir(workdir or f"runs/{config.dataset}-seed{config.seed}")
    config = _resolve(config)
    before = earlier_run(folder, config)
    data_folder = before.data if before else None
    if data:
        data_folder = str(folder_of(data))
    task = TASKS[config.kind](config, data_folder)
    if config.eval_every and (split := task.reported_split(None)) != "holdout":
        log.info(f"The validation curves are on the {split} split. To choose settings by them, add --set holdout=true.")
    if config.scored and not before:
        _require_split_to_score(task)
    plan = task.plan()
    plan = replace(plan, metadata=replace(plan.metadata, triplets=_trained_triplets(task, plan.metadata)))
    check_shapes(plan.stages, plan.fixed)
    with folder.locked():
        model = _fit_and_save(task, plan, folder)
        evaluation = _evaluate_and_save(task, model, folder) if config.scored else None
    return Run(str(folder), model, evaluation)


def _resolve(config: Config) -> Config:
    """Makes the config's paths absolute, and takes the architecture from its starting model if it has one."""
    appearance = flatten(config).get("appearance", "none")
    if is_encoder_path(appearance):
        config = override(config, {"appearance": str(folder_of(appearance))})
    return with_architecture(config) if isinstance(config, ImageConfig) and config.init else config


def _fit_and_save(task: Task[Any], plan: Plan, workdir: Workdir) -> TrainedModel[Config]:
    config = task.config
    record = RunRecord(config.TASK, flatten(config), task.data, plan.fingerprints)
    last_stage = plan.stages[-1].name if plan.stages else ""  # there is none if only the detector is taught

    def model_with(params: Params) -> TrainedModel[Config]:
        return TrainedModel(config, plan.metadata, params, task.data)

    def validate(params: Params) -> dict[str, float]:
        return task.evaluate(model_with(params), EvalOptions()).metrics

    hosts.by_leader(lambda: claim(workdir, config, record, last_stage))
    model = task.finish(model_with(fit(plan.stages, config, workdir, validate, plan.fixed)))
    hosts.by_leader(lambda: _write_training(workdir, model, record, last_stage))
    return model


def _evaluate_and_save(task: Task[Any], model: TrainedModel[Config], workdir: Workdir) -> Evaluation | None:
    try:
        evaluation = task.evaluate(model, EvalOptions())
    except SplitAbsent as absent:
        log.warning(f"Trained, but not evaluated. {absent}")
        return None
    hosts.by_leader(lambda: _write_evaluation(workdir, evaluation))
    return evaluation


def _require_split_to_score(task: Task[Any]) -> None:
    """Raises if there is no split to report on. Users' datasets and retraining do not need one."""
    if task.config.dataset in _USER_DATASETS or flatten(task.config).get("init"):
        return
    try:
        task.reported_split(None)
    except SplitAbsent as absent:
        raise InputError(
            f"{absent.cause} To report on a tenth of the training data, add --set holdout=true. "
            "To train without a report, add --set scored=false."
        ) from None


def _trained_triplets(task: Task[Any], metadata: Metadata) -> NamedTriplets:
    """The triplets of this run and of its starting model. Empty if the starting model's are not known."""
    if flatten(task.config).get("init") and not metadata.triplets:
        return []
    distinct = dict.fromkeys(map(tuple, [*metadata.triplets, *task.training_triplets()]))
    return list(map(list, distinct))


def _write_training(workdir: Workdir, model: TrainedModel[Config], record: RunRecord, last_stage: str) -> None:
    def rows_of(kind: str) -> list[dict[str, Any]]:
        """Reads a history, without the steps past `steps` that an earlier, longer run left."""
        rows = read_rows(workdir.histories[kind])
        return [row for row in rows if row["stage"] != last_stage or row["step"] <= model.config.steps]

    if workdir.finished_steps() != model.config.steps:
        workdir.metrics.unlink(missing_ok=True)
    write_model(workdir.path, model)
    write_record(workdir.path, record)
    if rows := rows_of("train"):
        plot_losses(rows, workdir.path / "losses.png")
    if rows := rows_of("validation"):
        plot_validation(rows, workdir.path / "validation.png")


def _write_evaluation(workdir: Workdir, evaluation: Evaluation) -> None:
    evaluation.write(workdir.metrics)
    if evaluation.by_predicate:
        plot_recalls(evaluation.by_predicate, workdir.path / "recall.png")
