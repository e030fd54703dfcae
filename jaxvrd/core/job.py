"""The processes of one job start together, wait for each other, and end together.

They talk through JAX's coordination service. Unlike a collective, it can wait for any length of time.
"""

import itertools
import json
import os
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
from jax._src.distributed import global_state  # the service has no public client

from jaxvrd.core.clusters import GpuView, HostOptions, gpu_view, gpus_of_process, job_arguments, shares_a_gpu
from jaxvrd.core.console import log, say
from jaxvrd.core.errors import InputError, describe, require

_TIMEOUT_MS = 20 * 24 * 3600 * 1000  # 20 days; JAX's heartbeat finds a dead process much sooner
_POLL_SECONDS = 0.5
_FAILURES = "jaxvrd/failures"
_SHARED_GPU = "This host has fewer GPUs than processes, so some would share one."
Item = TypeVar("Item")
_rounds = itertools.count()


class Share(NamedTuple):
    """One of the hosts that split a list of work."""

    rank: int
    hosts: int

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def of(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.hosts]


@contextmanager
def joined(options: HostOptions) -> Iterator[None]:
    """Runs the block as one process of the job, if there is one. If it fails, the others exit with its message."""
    with _connected(options) as is_gpu_shared:
        if jax.process_count() > 1 and jax.default_backend() == "gpu":
            require(not is_gpu_shared, f"{_SHARED_GPU} Start at most one process for each GPU.")
            # Only process 0 writes the cache. Hosts that compile alone would wait for the others' share of autotuning.
            if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
                jax.config.update("jax_enable_compilation_cache", False)
        yield


@contextmanager
def meeting(options: HostOptions, work: str) -> Iterator[Share]:
    """Finds the job's other processes that have the same `work`. Once all have run the block, each goes on alone.

    The block must use no device.
    """
    with _connected(options) as is_gpu_shared:
        if is_gpu_shared is None:
            yield Share(rank=0, hosts=1)
            return
        works = [data.decode() for data in exchange(work.encode())]
        yield Share(rank=works[: global_state.process_id].count(work), hosts=works.count(work))
    jax.distributed.shutdown()
    global_state.process_id = 0
    global_state.num_processes = 1
    if is_gpu_shared and jax.default_backend() == "gpu":
        log.warning(f"{_SHARED_GPU} They take turns on it.")


@contextmanager
def _connected(options: HostOptions) -> Iterator[bool | None]:
    """Joins the job. Yields whether this process shares a GPU with another, or None if there is no job."""
    arguments = job_arguments(options, os.environ)
    if arguments is None:
        yield None
        return
    # This service would catch SIGTERM, and a preempted run would not save.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(**arguments)
    except ValueError as error:
        raise InputError(
            f"JAX found no cluster ({error}) Give --coordinator, --num-processes and --process-id."
        ) from None
    with _ending_together():
        user_chose_gpus = arguments["local_device_ids"] is None
        yield False if user_chose_gpus else _choose_gpus()
        exchange(b"")  # waits until all processes have finished


def exchange(data: bytes) -> list[bytes]:
    """Waits until all processes have called it, and returns the data of each. It needs no device."""
    require(
        global_state.client,
        "This host is one of several, but has not joined the others. Add --distributed, or --coordinator, "
        "--num-processes and --process-id. From Python, call jax.distributed.initialize() first.",
    )
    number = next(_rounds)
    process = global_state.process_id
    _service().key_value_set_bytes(f"jaxvrd/{number}/{process:06}", b"-" + data)
    _service().wait_at_barrier(f"jaxvrd/{number}", _TIMEOUT_MS)
    if number:  # every process has read the round before
        _service().key_value_delete(f"jaxvrd/{number - 1}/{process:06}")
    return [value[1:] for _, value in sorted(_service().key_value_dir_get_bytes(f"jaxvrd/{number}/"))]


def describe_devices() -> str:
    devices = jax.devices()
    processes = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"Running on {len(devices)} x {devices[0].device_kind}{processes}."


def _service() -> Any:
    return global_state.client


def _choose_gpus() -> bool:
    """Gives this process its GPUs, and returns whether it shares one. It must come before JAX opens any."""
    installed = len(list(Path("/dev").glob("nvidia[0-9]*")))
    view = gpu_view(os.environ, socket.gethostname(), installed)
    views = [GpuView(*json.loads(data)) for data in exchange(json.dumps(view).encode())]
    if gpus := gpus_of_process(views, global_state.process_id):
        for setting in ("jax_cuda_visible_devices", "jax_rocm_visible_devices"):
            jax.config.update(setting, ",".join(map(str, gpus)))
    return shares_a_gpu(views, global_state.process_id)


@contextmanager
def _ending_together() -> Iterator[None]:
    """Reports this process's failure to the others, and exits if one of them fails.

    A thread watches for their failures, since the main thread may be stuck in a collective by then.
    """
    ended = threading.Event()
    lock = threading.Lock()

    def watch() -> None:
        while not ended.wait(_POLL_SECONDS):
            with lock:
                if not ended.is_set() and (failures := _service().key_value_dir_get(_FAILURES)):
                    _exit_with(*json.loads(failures[0][1]))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except BaseException as error:
        with lock, suppress(jax.errors.JaxRuntimeError):  # the service may be what failed
            ended.set()
            message, status = describe(error) or (f"error: {type(error).__name__}: {error}", 1)
            message += f" (in process {global_state.process_id} on {socket.gethostname()})"
            _service().key_value_set(f"{_FAILURES}/{global_state.process_id}", json.dumps([message, status]))
        raise
    finally:
        with lock:
            ended.set()


def _exit_with(message: str, status: int) -> None:
    try:
        say(message)
        sys.stdout.flush()
        jax.distributed.shutdown()  # the others wait for it, as they exit
    finally:
        os._exit(status)
