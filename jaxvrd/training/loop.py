"""The training loop."""

import math
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxvrd import hosts
from jaxvrd.console import log, progress
from jaxvrd.devices import make_mesh
from jaxvrd.errors import Stopped, TrainingError
from jaxvrd.training.checkpoints import Checkpoints
from jaxvrd.training.stage import Params, Stage
from jaxvrd.training.step import global_batch, make_init, make_step
from jaxvrd.training.workdir import Workdir

_STEPS_BETWEEN_POLLS = 10  # hosts must stop at the same step, and agreeing on it costs a round trip


def fit(
    stages: Sequence[Stage],
    seed: int,
    workdir: Workdir | None = None,
    log_every: int = 50,
    checkpoint_every: int = 1000,
) -> Params:
    """Trains the stages in turn and returns their parameters by name. With a workdir, it saves and resumes."""
    earlier: Params = {}
    with _deferred_signals(workdir is not None) as signals:
        run = _Run(seed, workdir, log_every, checkpoint_every, signals, workdir.read_losses() if workdir else [])
        for stage in stages:
            earlier = earlier | {stage.name: run.train(stage, earlier)}
    return jax.device_get(earlier)


@dataclass
class _Run:
    seed: int
    workdir: Workdir | None
    log_every: int
    checkpoint_every: int
    signals: list[int]
    losses: list[dict[str, Any]] = field(default_factory=list)

    def train(self, stage: Stage, earlier: Params) -> Params:
        mesh, seed = make_mesh(jax.devices()), np.uint32(self.seed)
        init, step = make_init(stage, mesh), make_step(stage, mesh)
        checkpoints = Checkpoints(self.workdir.checkpoints / stage.name) if self.workdir else None
        restored = checkpoints.restore(init.eval_shape(earlier, seed), mesh) if checkpoints else None
        done, state = restored or (0, init(earlier, seed))
        self.losses = [row for row in self.losses if row["stage"] != stage.name or row["step"] <= done]
        if done >= stage.steps:
            return state.result
        if done:
            log.info(f"Resuming {stage.name} from step {done}.")

        batch = global_batch(stage, mesh, self.seed, done)
        with progress(stage.name, stage.steps, done) as update:
            while done < stage.steps:
                state, terms = step(state, earlier, batch, seed, np.int32(done))
                done += 1
                batch = global_batch(stage, mesh, self.seed, done)  # loaded while the devices work
                values = {name: float(value) for name, value in terms.items()}
                _require_finite(math.isfinite(sum(values.values())), stage, done)
                if done % self.log_every == 0 or done == stage.steps:
                    self.losses.append({"stage": stage.name, "step": done, "loss": sum(values.values()), **values})
                update(done, " ".join(f"{name} {value:.3f}" for name, value in values.items()))
                stop = self._agreed_signal(done)
                if checkpoints and (stop or done % self.checkpoint_every == 0 or done == stage.steps):
                    _require_finite(
                        all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.device_get(state))), stage, done
                    )
                    hosts.by_leader(self._write_losses)
                    checkpoints.save(done, state)
                if stop:
                    raise Stopped(stop, f"{stage.name} step {done}")
        return state.result

    def _agreed_signal(self, done: int) -> int:
        if jax.process_count() > 1 and done % _STEPS_BETWEEN_POLLS:
            return 0
        return max(hosts.gather(max(self.signals, default=0)))

    def _write_losses(self) -> None:
        if self.workdir:
            self.workdir.write_losses(self.losses)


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
    numbers = (
        (signal.SIGINT, signal.SIGTERM) if wanted and threading.current_thread() is threading.main_thread() else ()
    )
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received and jax.process_count() == 1:
        raise Stopped(received[0], "the end of training")
