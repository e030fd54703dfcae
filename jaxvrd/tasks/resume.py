"""Checks that a run may resume the one in its workdir."""

from jaxvrd.core.config import Config
from jaxvrd.core.errors import require
from jaxvrd.core.settings import flatten
from jaxvrd.formats.files import is_present
from jaxvrd.formats.saved_model import RunRecord, changed_keys, read_record, write_record
from jaxvrd.training.checkpoints import Checkpoints
from jaxvrd.training.workdir import Workdir

FOR_LOGGING = ("log_every", "eval_every", "checkpoint_every", "scored")
_SCENE_READY_SINCE = 3  # the first format version in which the ready model is a scene model


def earlier_run(workdir: Workdir, config: Config) -> RunRecord | None:
    """Reads the record of the run in the workdir, if any. Raises if this config cannot resume it."""
    if not is_present(workdir.config):
        ours = (workdir.checkpoints, workdir.metadata, workdir.weights, workdir.metrics, *workdir.histories.values())
        taken = [path.name for path in ours if path.exists()]
        require(not taken, f"{workdir} holds {', '.join(taken)} but no config.json. Give another --workdir.")
        return None
    record = read_record(workdir.path)
    require(
        record.settings.get("init") != "ready" or record.format_version >= _SCENE_READY_SINCE,
        f"{workdir} was taught from the ready model of an earlier release, so its training cannot go on. The model "
        f"still works. To teach it more, give another --workdir and --set init={workdir}",
    )
    # A setting that is newer than the run had its default there.
    defaults = flatten(type(config)())
    defaults = {key: value for key, value in defaults.items() if not key.startswith(("model.", "association."))}
    before = {"task": record.task, **defaults, **record.settings}
    now = {"task": config.TASK, **flatten(config)}
    may_change = (*FOR_LOGGING, *config.FOR_PREDICTION)
    if config.schedule == "constant" and config.steps >= workdir.finished_steps():
        may_change += ("steps",)
    keys = [key for key in changed_keys(before, now) if not key.startswith(may_change)]
    changed = [f"{key} ({before[key]} there, {now[key]} now)" for key in keys]
    require(
        not changed,
        f"{workdir} holds a run with other settings: {', '.join(changed)}. Give another --workdir or, to go on with "
        f"that run as it was, --config {workdir}",
    )
    return record


def claim(workdir: Workdir, config: Config, record: RunRecord, last_stage: str) -> None:
    """Records this run in the workdir. Raises if the run there had other data or has trained more steps."""
    if before := earlier_run(workdir, config):
        changed = [name for name, value in record.fingerprints.items() if before.fingerprints.get(name) != value]
        require(
            not changed, f"{workdir} holds a run on other data (changed: {', '.join(changed)}). Give another --workdir."
        )
        finished = last_stage and is_present(workdir.weights) and not is_present(workdir.checkpoints)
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
    if not is_present(workdir.weights):  # config.json must describe the saved model until it is replaced
        write_record(workdir.path, record)
