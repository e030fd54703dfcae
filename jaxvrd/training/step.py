"""One jitted optimisation step, and its batch. Both are pure functions of the seed, the stage and the step."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh

from jaxvrd.core.arrays import Array, Params, round_up, take
from jaxvrd.core.devices import copied_over, split_over
from jaxvrd.training.stage import Stage


class State(NamedTuple):
    params: Params
    average: Params | None  # their EMA
    optimizer: Any

    @property
    def result(self) -> Params:
        return self.params if self.average is None else self.average


def _random_stream(stage: Stage) -> int:
    return zlib.crc32(stage.name.encode())


def _keys(stage: Stage, seed: Array) -> jax.Array:
    """[2]: the stage's random keys, one for initialisation and one for the steps."""
    return jax.random.split(jax.random.fold_in(jax.random.key(seed), np.uint32(_random_stream(stage))))


def check_shapes(stages: Sequence[Stage], fixed: Params) -> None:
    """Traces every stage's initialisation, so that a model that cannot run fails before anything is trained."""
    earlier = dict(fixed)
    for stage in stages:
        earlier[stage.name] = jax.eval_shape(stage.init, jax.random.key(0), earlier)


def make_init(stage: Stage, mesh: Mesh) -> Any:
    """Returns a jitted function: (earlier, seed) -> the first `State`."""

    def init(earlier: Params, seed: Array) -> State:
        params = stage.init(_keys(stage, seed)[0], earlier)
        return State(params, params if stage.averaging else None, stage.optimizer.init(params))

    # It runs only once, so a quick compilation matters more than quick code.
    return jax.jit(init, out_shardings=copied_over(mesh), compiler_options={"xla_backend_optimization_level": 1})


def make_step(stage: Stage, mesh: Mesh) -> Callable[..., tuple[State, dict[str, Array]]]:
    """Returns a jitted function: (state, earlier, batch, seed, step number) -> the next state, and the loss's terms."""

    def step(state: State, earlier: Params, batch: Any, seed: Array, number: Array) -> tuple[State, dict[str, Array]]:
        key = jax.random.fold_in(_keys(stage, seed)[1], number)

        def total_loss(params: Params) -> tuple[Array, dict[str, Array]]:
            terms = stage.loss(params, earlier, take(batch, slice(stage.batch_size)), key)
            return jnp.asarray(sum(terms.values())), terms

        gradients, terms = jax.grad(total_loss, has_aux=True)(state.params)
        updates, optimizer = stage.optimizer.update(gradients, state.optimizer, state.params)
        params: Any = optax.apply_updates(state.params, updates)
        weight = jnp.maximum(1 - stage.averaging, 9 / (10 + number))  # larger at first, to forget the early steps
        average: Any = optax.incremental_update(params, state.average, weight) if stage.averaging else None
        return State(params, average, optimizer), terms

    return jax.jit(step, donate_argnums=0, out_shardings=copied_over(mesh))


def global_batch(stage: Stage, mesh: Mesh, seed: int, number: int) -> Any:
    """The step's batch, split over the mesh. Rows added to divide it evenly are cut off again in the step."""
    rows = stage.sample(np.random.default_rng([seed, _random_stream(stage), number]), stage.batch_size)
    rows = rows[np.arange(round_up(stage.batch_size, mesh.size)) % stage.batch_size]
    is_local = np.array([device.process_index == jax.process_index() for device in mesh.devices])
    share = stage.load(rows[is_local.repeat(len(rows) // mesh.size)])
    if is_local.all():
        return jax.device_put(share, split_over(mesh))

    def to_global_array(part: np.ndarray) -> jax.Array:
        # Hosts may have unequal numbers of devices, so JAX cannot infer the whole shape.
        return jax.make_array_from_process_local_data(split_over(mesh), part, (len(rows), *part.shape[1:]))

    return jax.tree.map(to_global_array, share)
