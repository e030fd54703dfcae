"""Trains any task in a workdir."""

from dataclasses import dataclass
from typing import Any

from jaxvrd.core import hosts
from jaxvrd.core.arrays import Params
from jaxvrd.core.config import Config
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.settings import flatten, override
from jaxvrd.formats.files import PathLike, is_present
from jaxvrd.formats.saved_model import (
    RunRecord,
    TrainedModel,
    changed_keys,
    folder_of,
    read_record,
    write_model,
    write_record,
)
from jaxvrd.relations.image.config import ImageConfig
from jaxvrd.report.training_plots import plot_losses, plot_recalls, plot_validation
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.named import TASKS
from jaxvrd.tasks.retraining import with_architecture
from jaxvrd.tasks.task import EvalOptions, SplitAbsent
from jaxvrd.training.checkpoints import Checkpoints
from jaxvrd.training.history import read_rows
from jaxvrd.training.loop import fit
from jaxvrd.training.step import check_shapes
from jaxvrd.training.workdir import Workdir
from jaxvrd.vision.load import is_encoder_path

_FOR_LOGGING = ("log_every", "eval_every", "checkpoint_every")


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
    if is_encoder_path(appearance := flatten(config).get("appearance", "none")):
        config = override(config, {"appearance": str(folder_of(appearance))})
    if isinstance(config, ImageConfig) and config.init:
        config = with_architecture(config)
    before = _earlier_run(folder, config)
    data = str(folder_of(data)) if data else before.data if before else None
    task = TASKS[config.TASK](config, data)
    if config.eval_every and (split := task.reported_split(None)) != "holdout":
        log.info(f"The validation curves are on the {split} split. To choose settings by them, add --set holdout=true.")
    plan = task.plan()
    check_shapes(plan.stages, plan.fixed)

    def trained(params: Params) -> TrainedModel[Config]:
        return TrainedModel(config, plan.metadata, params, data)

    record, last_stage = RunRecord(config.TASK, flatten(config), data, plan.fingerprints), plan.stages[-1].name
    with folder.locked():
        hosts.by_leader(lambda: _claim(folder, config, record, last_stage))
        params = fit(
            plan.stages, config, folder, lambda own: task.evaluate(trained(own), EvalOptions()).metrics, plan.fixed
        )
        model = task.finish(trained(params))
        hosts.by_leader(lambda: _write_training(folder, model, record, last_stage))
        try:
            evaluation = task.evaluate(model, EvalOptions())
        except SplitAbsent as absent:
            log.warning(f"Trained, but not evaluated. {absent}")
            return Run(str(folder), model, None)
        hosts.by_leader(lambda: _write_evaluation(folder, evaluation))
    return Run(str(folder), model, evaluation)


def _earlier_run(workdir: Workdir, config: Config) -> RunRecord | None:
    """The run already in the workdir, if this config may go on with it."""
    if not is_present(workdir.config):
        ours = (workdir.checkpoints, workdir.metadata, workdir.weights, workdir.metrics, *workdir.histories.values())
        taken = [path.name for path in ours if path.exists()]
        require(not taken, f"{workdir} holds {', '.join(taken)} but no config.json. Give another --workdir.")
        return None
    record = read_record(workdir.path)
    # A setting that is newer than the run had its default there.
    usual = {key: own for key, own in flatten(type(config)()).items() if not key.startswith(("model.", "association."))}
    before = {"task": record.task, **usual, **record.settings}
    now = {"task": config.TASK, **flatten(config)}
    any_length = config.schedule == "constant" and config.steps >= workdir.finished_steps()
    free = (*_FOR_LOGGING, *config.FOR_PREDICTION, *["steps"] * any_length)
    changed = [
        f"{key} ({before[key]} there, {now[key]} now)" for key in changed_keys(before, now) if not key.startswith(free)
    ]
    require(
        not changed,
        f"{workdir} holds a run with other settings: {', '.join(changed)}. Give another --workdir or, to go on with "
        f"that run as it was, --config {workdir}",
    )
    return record


def _claim(workdir: Workdir, config: Config, record: RunRecord, last_stage: str) -> None:
    if before := _earlier_run(workdir, config):
        changed = [name for name, value in record.fingerprints.items() if before.fingerprints.get(name) != value]
        require(
            not changed, f"{workdir} holds a run on other data (changed: {', '.join(changed)}). Give another --workdir."
        )
        finished = is_present(workdir.weights) and not is_present(workdir.checkpoints)
        require(
            not finished,
            f"{workdir} holds a model but no checkpoints to go on from. Use evaluate, or another --workdir.",
        )
        saved = Checkpoints(workdir.checkpoints / last_stage).steps()
        require(
            config.steps in (*saved, workdir.finished_steps()) or config.steps > max(saved, default=0),
            f"{workdir} has trained past step {config.steps}. Set steps to that of a checkpoint "
            f"({', '.join(map(str, saved))}) or to more, or give another --workdir.",
        )
    if not is_present(workdir.weights):  # otherwise config.json describes that model until this run has its own
        write_record(workdir.path, record)


def _write_training(workdir: Workdir, model: TrainedModel[Config], record: RunRecord, last_stage: str) -> None:
    def rows_of(kind: str) -> list[dict[str, Any]]:
        """Without those of a longer run that was given up."""
        rows = read_rows(workdir.histories[kind])
        return [row for row in rows if row["stage"] != last_stage or row["step"] <= model.config.steps]

    if workdir.finished_steps() != model.config.steps:
        workdir.metrics.unlink(missing_ok=True)
    write_model(workdir.path, model)
    write_record(workdir.path, record)
    plot_losses(rows_of("train"), workdir.path / "losses.png")
    if rows := rows_of("validation"):
        plot_validation(rows, workdir.path / "validation.png")


def _write_evaluation(workdir: Workdir, evaluation: Evaluation) -> None:
    evaluation.write(workdir.metrics)
    if evaluation.by_predicate:
        plot_recalls(evaluation.by_predicate, workdir.path / "recall.png")
