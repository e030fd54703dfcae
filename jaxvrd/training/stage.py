"""What a task hands to the training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import optax

from jaxvrd.geometry import Array

Params: TypeAlias = dict[str, Any]
_WARMUP_STEPS = 100


@dataclass(frozen=True)
class Stage:
    """One phase of training. `earlier` holds the finished stages' parameters by name; they stay frozen."""

    name: str
    steps: int
    batch_size: int
    sample: Callable[[np.random.Generator, int], np.ndarray]  # (rng, batch size) -> which examples, a row each
    load: Callable[[np.ndarray], Any]  # some of those rows -> their arrays; a host loads only its share
    init: Callable[[Array, Params], Params]  # (key, earlier)
    loss: Callable[[Params, Params, Any, Array], dict[str, Array]]  # (params, earlier, batch, key) -> terms to add
    optimizer: optax.GradientTransformation
    averaging: float = 0  # the decay of the running mean of parameters, which is the stage's result


def adam(learning_rate: float, weight_decay: float = 0) -> optax.GradientTransformation:
    """The rate is constant after a warm-up, and averaging takes the place of decay.

    Nothing depends on the number of steps, so a run that is given more equals one that had them from the start.
    """
    schedule = optax.linear_schedule(learning_rate / _WARMUP_STEPS, learning_rate, _WARMUP_STEPS)
    return optax.adamw(schedule, weight_decay=weight_decay)
