"""Raises an error in a forked process that uses JAX. JAX's threads do not survive a fork, so it would hang."""

import os
from collections.abc import Callable
from typing import Any, NoReturn, Self

from jax._src.xla_bridge import backends_are_initialized  # JAX has no public way to ask without starting them

from jaxvrd.core.errors import InputError, require

_MESSAGE = (
    "This process was forked from one that had used JAX, and JAX cannot run in it. Start the workers with spawn: "
    'multiprocessing.get_context("spawn").Pool(), or ProcessPoolExecutor(mp_context=...). Or use threads.'
)
_jax_had_started = False  # at the last fork
_threads_are_lost = False


def require_not_forked() -> None:
    require(not _threads_are_lost, _MESSAGE)


def unpickled(build: Callable[[], Any]) -> Any:
    """Returns `build()` or, after a fork, an object that raises an error when it is called.

    An error in unpickling would end a pool's worker, and the pool would wait for its task for ever.
    """
    return _Unusable() if _threads_are_lost else build()


class _Unusable:
    def __getattr__(self, name: str) -> Self:
        return self  # a pickled method is looked up as it is unpickled

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError(_MESSAGE)


def _after_fork_in_child() -> None:
    global _threads_are_lost
    _threads_are_lost = _jax_had_started


def _before_fork() -> None:
    # This takes a lock, so it runs in the parent: in the child, a lost thread may still hold that lock.
    global _jax_had_started
    _jax_had_started = backends_are_initialized()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)
