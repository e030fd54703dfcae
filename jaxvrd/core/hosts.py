"""Work shared between the processes of one job. With one process, every call here is trivial."""

import os
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxvrd.core.arrays import capacity, pad_to
from jaxvrd.core.errors import InputError, require

Item = TypeVar("Item")


def join(coordinator: str | None, processes: int | None, process_id: int | None, detect: bool) -> None:
    """Joins the other hosts, as the options or else Slurm or Cloud TPU describe them."""
    explicit = [option is not None for option in (coordinator, processes, process_id)]
    require(all(explicit) or not any(explicit), "Give --coordinator, --num-processes and --process-id together.")
    # Left on, JAX takes SIGTERM for itself, and a preempted run would not save.
    jax.config.update("jax_enable_preemption_service", False)
    if coordinator is not None:
        loopback = coordinator.startswith(("127.", "localhost:"))
        jax.distributed.initialize(
            coordinator,
            processes,
            process_id,
            cluster_detection_method="deactivate",
            coordinator_bind_address=coordinator if loopback else None,
        )
    elif detect or _started_on_many_hosts():
        jax.distributed.initialize()


def _started_on_many_hosts() -> bool:
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1 or "," in os.environ.get("TPU_WORKER_HOSTNAMES", "")


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(value: Item) -> list[Item]:
    """Every host's value, on every host."""
    if jax.process_count() == 1:
        return [value]
    data = np.frombuffer(pickle.dumps(value), np.uint8)
    longest = int(multihost_utils.process_allgather(np.int32(len(data))).max())
    rows = multihost_utils.process_allgather(pad_to(data, [capacity(longest, 1024)]))
    return [pickle.loads(row.tobytes()) for row in rows]


def together(action: Callable[[], Item]) -> list[Item]:
    """Runs an action on every host and gathers the results. One host's fault ends them all alike."""
    outcome: Any
    try:
        outcome = action()
    except (InputError, OSError) as error:
        outcome = error
    outcomes = gather(outcome)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes


def by_leader(action: Callable[[], Item]) -> Item:
    """Runs an action on the first host alone. The others wait for its result."""
    results: list[Any] = together(action if is_leader() else lambda: None)
    return results[0]


def leader_first(action: Callable[[], Item]) -> Item:
    """Runs an action on the first host, then on the others, which find its work in a shared cache."""
    results: list[Item] = []
    by_leader(lambda: results.append(action()))
    return results[0] if results else action()


def map_shares(function: Callable[[Any], list[Item]], items: Sequence[Any]) -> list[Item]:
    """Gives each host one slice of the items, and every host all the results, in order."""
    bounds = np.linspace(0, len(items), jax.process_count() + 1).astype(int)
    share = items[bounds[jax.process_index()] : bounds[jax.process_index() + 1]]
    return [result for part in together(lambda: function(share) if len(share) else []) for result in part]
