"""Work shared between the processes of one job. With one process, every call here is trivial."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from jaxvrd.core.errors import InputError, TrainingError
from jaxvrd.core.job import exchange

Item = TypeVar("Item")


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(value: Item) -> list[Item]:
    """Returns the values of all hosts, on every host."""
    if jax.process_count() == 1:
        return [value]
    return list(map(pickle.loads, exchange(pickle.dumps(value))))


def together(action: Callable[[], Item]) -> list[Item]:
    """Runs an action on every host and gathers the results. If it fails on one host, all hosts raise."""
    try:
        result = action()
    except Exception as error:
        if jax.process_count() > 1:
            gather(_picklable(error))
        raise
    outcomes = gather(result)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes


def _picklable(error: Exception) -> Exception:
    """Copies an error for the other hosts to raise. Not every exception survives pickling."""
    if isinstance(error, OSError):
        return OSError(error.errno, error.strerror or str(error), error.filename)
    if isinstance(error, InputError):
        return InputError(str(error))
    if isinstance(error, TrainingError):
        return TrainingError(str(error))
    return TrainingError(f"{type(error).__name__}: {error} (in process {jax.process_index()})")


def by_leader(action: Callable[[], Item]) -> Item:
    """Runs an action on the first host alone. The others wait for its result."""
    results: list[Any] = together(action if is_leader() else lambda: None)
    return results[0]


def leader_first(action: Callable[[], Item]) -> Item:
    """Runs an action on the first host, then on the others, which find its work in a shared cache."""
    results: list[Item] = []
    by_leader(lambda: results.append(action()))
    together(lambda: None if is_leader() else results.append(action()))
    return results[0]


def map_shares(function: Callable[[Any], list[Item]], items: Sequence[Any]) -> list[Item]:
    """Gives each host one slice of the items, and every host all the results, in order."""
    bounds = np.linspace(0, len(items), jax.process_count() + 1).astype(int)
    share = items[bounds[jax.process_index()] : bounds[jax.process_index() + 1]]
    return [result for part in together(lambda: function(share) if len(share) else []) for result in part]
