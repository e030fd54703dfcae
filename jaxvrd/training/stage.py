"""What a task hands to the training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np
import optax

from jaxvrd.core.arrays import Array, Params
from jaxvrd.core.config import Config

_WARMUP_STEPS = 100
Init = Callable[[jax.Array, Params], Params]  # (key, earlier)
Loss = Callable[[Params, Params, Any, jax.Array], dict[str, Array]]  # (params, earlier, batch, key) -> terms to add


class Examples(Protocol):
    """A training set. See `Stage` for its two methods."""

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray: ...

    def load(self, rows: np.ndarray) -> Any: ...


@dataclass(frozen=True)
class Stage:
    """One phase of training. `earlier` holds the finished stages' parameters by name; they stay frozen."""

    name: str
    steps: int
    batch_size: int
    sample: Callable[[np.random.Generator, int], np.ndarray]  # (rng, batch size) -> which examples, a row each
    load: Callable[[np.ndarray], Any]  # some of those rows -> their arrays; a host loads only its share
    init: Init
    loss: Loss
    optimizer: optax.GradientTransformation
    averaging: float = 0  # the decay of the parameters' EMA, which is the stage's result


def adam(learning_rate: float, weight_decay: float = 0, decay_steps: int = 0) -> optax.GradientTransformation:
    """AdamW with a warm-up, after which the rate is constant, or falls along a cosine to 0 at `decay_steps`.

    A constant rate does not depend on the number of steps, so an extended run equals one that was as long from the
    start.
    """
    warmup = optax.linear_schedule(learning_rate / _WARMUP_STEPS, learning_rate, _WARMUP_STEPS)
    decay = optax.cosine_decay_schedule(1, decay_steps) if decay_steps else optax.constant_schedule(1)
    return optax.adamw(lambda step: warmup(step) * decay(step), weight_decay=weight_decay)


def last_stage(name: str, config: Config, examples: Examples, init: Init, loss: Loss) -> Stage:
    """Builds the last stage, whose steps, batch size, optimiser and averaging come from the config."""
    return Stage(
        name,
        config.steps,
        config.batch_size,
        examples.sample,
        examples.load,
        init,
        loss,
        last_optimizer(config),
        config.averaging,
    )


def last_optimizer(config: Config) -> optax.GradientTransformation:
    """The optimiser of a config's last stage."""
    return adam(config.learning_rate, config.weight_decay, config.steps if config.schedule == "cosine" else 0)
