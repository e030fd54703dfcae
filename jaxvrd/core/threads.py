"""Runs work in background threads. Networks, decoders and NumPy release the GIL, so threads use every core."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
_blas_lock = threading.Lock()  # the limit is the whole process's, so one thread at a time sets and restores it
_thread_pools = cache(ThreadpoolController)


def dot_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`first @ second.T` on one thread. After a product, BLAS's other threads would spin and hold up a network."""
    with _blas_lock, _thread_pools().limit(limits=1, user_api="blas"):
        return first @ second.T


def in_background(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Starts one call in a thread of its own."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(copy_context().run, function, *arguments)
    pool.shutdown(wait=False)
    return future


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int, threads: int = 1
) -> Iterator[Result]:
    """As `map`, but other threads work through the next `ahead` items while the caller uses a result."""
    if not ahead:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
