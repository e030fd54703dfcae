"""Trains or evaluates any task in a workdir."""

import importlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxvrd import hosts
from jaxvrd.console import log
from jaxvrd.errors import require
from jaxvrd.formats.files import PathLike
from jaxvrd.report.training_plots import plot_losses, plot_recalls
from jaxvrd.settings import flatten
from jaxvrd.tasks.configs import Config, RelationConfig
from jaxvrd.tasks.contract import Evaluation, Plan, Request, SplitAbsent, Trained
from jaxvrd.tasks.store import RunRecord, read_record, write_evaluation, write_model, write_record
from jaxvrd.training.loop import fit
from jaxvrd.training.workdir import Workdir

_FOR_LOGGING = ("log_every", "checkpoint_every")


def task_of(config: Config) -> Any:
    return importlib.import_module(f"jaxvrd.tasks.{config.TASK}.task")


def train(config: Config, data: str | None, path: PathLike) -> Evaluation | None:
    """Trains or resumes, then evaluates. None if the dataset has no split to report on."""
    workdir = Workdir(path)
    if isinstance(config, RelationConfig) and config.appearance not in ("none", "vgg16", "detr"):
        config = replace(config, appearance=_absolute(config.appearance))
    _require_files_wanted(config, data)
    before = _earlier_run(workdir, config)
    data = _absolute(data) if data else before and before.data
    plan: Plan = task_of(config).plan(config, data)
    with workdir.locked():
        hosts.by_leader(lambda: _claim(workdir, RunRecord(config, data, plan.fingerprints)))
        params = fit(plan.stages, config.seed, workdir, config.log_every, config.checkpoint_every)
        trained = Trained(config, plan.card, params, data)
        hosts.by_leader(lambda: write_model(workdir, trained))
        hosts.by_leader(lambda: plot_losses(workdir.read_losses(), workdir.path / "losses.png"))
        try:
            evaluation = task_of(config).evaluate(trained, Request(data))
        except SplitAbsent as absent:
            log.warning(f"Trained, but not evaluated. {absent}")
            return None
        hosts.by_leader(lambda: _write_results(workdir, evaluation))
    return evaluation


def evaluate(trained: Trained, request: Request) -> Evaluation:
    _require_files_wanted(trained.config, request.data)
    return task_of(trained.config).evaluate(trained, replace(request, data=request.data or trained.data))


def _require_files_wanted(config: Config, data: str | None) -> None:
    require(not (data and config.dataset.startswith("generated")), "This config generates its data. Drop --data.")


def _absolute(path: str) -> str:
    return path if "://" in path else str(Path(path).expanduser().resolve())


def _earlier_run(workdir: Workdir, config: Config) -> RunRecord | None:
    """The run already in the workdir, if this config may go on with it."""
    if not workdir.config.exists():
        ours = (workdir.checkpoints, workdir.card, workdir.weights, workdir.metrics, workdir.losses)
        taken = [path.name for path in ours if path.exists()]
        require(not taken, f"{workdir} holds {', '.join(taken)} but no config.json. Give another --workdir.")
        return None
    record = read_record(workdir)
    before, now = ({"task": c.TASK, **flatten(c)} for c in (record.config, config))
    free = (*_FOR_LOGGING, *config.FOR_EVALUATION, *(("steps",) if config.steps > record.config.steps else ()))
    changed = [
        f"{key} ({before[key]} there, {now[key]} now)"
        for key in now
        if before.get(key, now[key]) != now[key] and not key.startswith(free)
    ]
    require(not changed, f"{workdir} holds a run with other settings: {', '.join(changed)}. Give another --workdir.")
    return record


def _claim(workdir: Workdir, record: RunRecord) -> None:
    if before := _earlier_run(workdir, record.config):
        changed = [name for name, value in record.fingerprints.items() if before.fingerprints.get(name) != value]
        require(
            not changed, f"{workdir} holds a run on other data (changed: {', '.join(changed)}). Give another --workdir."
        )
        finished = workdir.weights.exists() and not workdir.checkpoints.exists()
        require(
            not finished,
            f"{workdir} holds a model but no checkpoints to go on from. Use evaluate, or another --workdir.",
        )
        if record.config.steps > before.config.steps:  # they describe the shorter run; its checkpoint stays
            workdir.weights.unlink(missing_ok=True)
            workdir.metrics.unlink(missing_ok=True)
    write_record(workdir, record)


def _write_results(workdir: Workdir, evaluation: Evaluation) -> None:
    write_evaluation(workdir.metrics, evaluation)
    if evaluation.by_predicate:
        plot_recalls(evaluation.by_predicate, workdir.path / "recall.png")
