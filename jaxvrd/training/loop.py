"""The training loop."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass

import jax
import numpy as np

from jaxvrd.core import hosts
from jaxvrd.core.arrays import Params
from jaxvrd.core.config import Config
from jaxvrd.core.console import log, progress
from jaxvrd.core.devices import make_mesh
from jaxvrd.core.errors import Stopped, TrainingError
from jaxvrd.training.checkpoints import Checkpoints
from jaxvrd.training.history import History
from jaxvrd.training.stage import Stage
from jaxvrd.training.step import State, global_batch, make_init, make_step
from jaxvrd.training.workdir import Workdir

Validate = Callable[[Params], dict[str, float]]  # from all stages' parameters to metrics
_STEPS_BETWEEN_POLLS = 10  # hosts must stop at the same step, and agreeing on it costs a round trip


def fit(
    stages: Sequence[Stage],
    config: Config,
    workdir: Workdir | None = None,
    validate: Validate | None = None,
    fixed: Params | None = None,
) -> Params:
    """Trains the stages in turn and returns their parameters by name, after any that are `fixed`.

    With a workdir, it logs, saves and resumes, and validates the last stage every `config.eval_every` steps.
    """
    earlier = fixed or {}
    with _deferred_signals(workdir is not None) as signals:
        for stage in stages:
            run = _StageRun(stage, config, workdir, validate if stage is stages[-1] else None, signals)
            earlier = earlier | {stage.name: run.train(earlier)}
    return jax.device_get(earlier)


@dataclass(frozen=True)
class _StageRun:
    stage: Stage
    config: Config
    workdir: Workdir | None
    validate: Validate | None
    signals: list[int]

    def train(self, earlier: Params) -> Params:
        stage = self.stage
        workdir = self.workdir
        mesh = make_mesh(jax.devices())
        seed = np.uint32(self.config.seed)
        init = make_init(stage, mesh)
        step = make_step(stage, mesh)
        checkpoints = restored = None
        if workdir:
            checkpoints = Checkpoints(workdir.checkpoints / stage.name, workdir.finished_steps())
            restored = checkpoints.restore(init.eval_shape(earlier, seed), mesh, stage.steps)
        done, state = restored or (0, init(earlier, seed))
        if done == stage.steps:
            return state.result
        if done:
            log.info(f"Resuming {stage.name} from step {done}.")

        history = History(workdir.histories, workdir.tensorboard, stage.name, done) if workdir else None
        with closing(history) if history else nullcontext(), progress(stage.name, stage.steps, done) as update:
            batch = global_batch(stage, mesh, self.config.seed, done)
            while done < stage.steps:
                state, terms = step(state, earlier, batch, seed, np.int32(done))
                done += 1
                batch = global_batch(stage, mesh, self.config.seed, done)  # loaded while the devices work
                losses = {name: float(value) for name, value in terms.items()}
                _require_finite(math.isfinite(sum(losses.values())), stage, done)
                update(done, " ".join(f"{name} {value:.3f}" for name, value in losses.items()))
                if history and checkpoints:
                    self._record(history, done, losses, earlier | {stage.name: state.result})
                    self._save_or_stop(history, checkpoints, done, state)
        return state.result

    def _due(self, every: int, done: int) -> bool:
        return bool(every) and (done % every == 0 or done == self.stage.steps)

    def _record(self, history: History, done: int, losses: dict[str, float], params: Params) -> None:
        if self._due(self.config.log_every, done):
            history.add("train", done, {"loss": sum(losses.values()), **losses})
        if self.validate and self._due(self.config.eval_every, done):
            metrics = self.validate(jax.device_get(params))
            history.add("validation", done, metrics)
            name, value = next(iter(metrics.items()))
            log.info(f"step {done}: {name} {value:.2f}")

    def _save_or_stop(self, history: History, checkpoints: Checkpoints, done: int, state: State) -> None:
        stop_signal = 0
        if jax.process_count() == 1 or done % _STEPS_BETWEEN_POLLS == 0:
            stop_signal = max(hosts.gather(max(self.signals, default=0)))
        if stop_signal or self._due(self.config.checkpoint_every, done):
            leaves = jax.tree.leaves(jax.device_get(state))
            _require_finite(all(np.isfinite(leaf).all() for leaf in leaves), self.stage, done)
            history.save()
            checkpoints.save(done, state)
        if stop_signal:
            raise Stopped(stop_signal, f"{self.stage.name} step {done}")


def _require_finite(finite: bool, stage: Stage, step: int) -> None:
    if not finite:
        raise TrainingError(
            f"The loss of {stage.name} turned NaN or infinite at step {step}. The last good checkpoint is kept. "
            "Try a lower learning rate in a new --workdir."
        )


@contextmanager
def _deferred_signals(wanted: bool) -> Iterator[list[int]]:
    """Notes SIGINT and SIGTERM, so that the loop can save before it stops."""
    received: list[int] = []
    old_handlers = {}
    if wanted and threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            old_handlers[number] = signal.signal(number, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
    if received and jax.process_count() == 1:
        raise Stopped(received[0], "the end of training")
