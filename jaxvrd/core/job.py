"""The processes of one job start together, wait for each other, and end together.

They talk through JAX's coordination service, which waits as long as it is told to. A collective does not.
"""

import itertools
import json
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax._src.distributed import global_state  # the service has no public client

from jaxvrd.core.clusters import GpuView, HostOptions, gpu_view, job_arguments, own_gpus
from jaxvrd.core.console import say
from jaxvrd.core.errors import InputError, describe, require

_TIMEOUT_MS = 20 * 24 * 3600 * 1000  # a process that dies is found by its heartbeat, not by this
_POLL_SECONDS = 0.5
_FAILURES = "jaxvrd/failures"
_barriers = itertools.count()


@contextmanager
def joined(options: HostOptions) -> Iterator[None]:
    """Runs the block as one process of the job, if there is one. If it fails, the others exit with its message."""
    arguments = job_arguments(options, os.environ)
    if arguments is None:
        yield
        return
    # Left on, JAX takes SIGTERM for itself, and a preempted run would not save.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(**arguments)
    except ValueError as error:
        raise InputError(
            f"JAX found no cluster ({error}) Give --coordinator, --num-processes and --process-id."
        ) from None
    with _ending_together():
        if arguments["local_device_ids"] is not None:
            _choose_gpus()
        yield
        wait_for_all()


def wait_for_all() -> None:
    """Returns once every process has called it, however long that takes."""
    require(
        global_state.client,
        "This host is one of several, but has not joined the others. Add --distributed, or --coordinator, "
        "--num-processes and --process-id. From Python, call jax.distributed.initialize() first.",
    )
    _service().wait_at_barrier(f"jaxvrd/{next(_barriers)}", _TIMEOUT_MS)


def describe_devices() -> str:
    devices, processes = jax.devices(), jax.process_count()
    return f"Running on {len(devices)} x {devices[0].device_kind}" + (
        f" in {processes} processes." if processes > 1 else "."
    )


def _service() -> Any:
    return global_state.client


def _choose_gpus() -> None:
    """Gives this process its share of the host's GPUs. It must come before JAX opens any."""
    view = gpu_view(os.environ, socket.gethostname(), len(list(Path("/dev").glob("nvidia[0-9]*"))))
    _service().key_value_set(f"jaxvrd/gpus/{global_state.process_id}", json.dumps(view))
    keys = (f"jaxvrd/gpus/{process}" for process in range(global_state.num_processes))
    views = [GpuView(*json.loads(_service().blocking_key_value_get(key, _TIMEOUT_MS))) for key in keys]
    if gpus := own_gpus(views, global_state.process_id):
        for setting in ("jax_cuda_visible_devices", "jax_rocm_visible_devices"):
            jax.config.update(setting, ",".join(map(str, gpus)))


@contextmanager
def _ending_together() -> Iterator[None]:
    """A thread looks out for another process's failure, since this one may be held in a collective by then."""
    ended, ending = threading.Event(), threading.Lock()

    def watch() -> None:
        while not ended.wait(_POLL_SECONDS):
            with ending:
                if not ended.is_set() and (failures := _service().key_value_dir_get(_FAILURES)):
                    _exit_with(*json.loads(failures[0][1]))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except BaseException as error:
        with ending, suppress(jax.errors.JaxRuntimeError):  # the service may be what failed
            ended.set()
            message, status = describe(error) or (f"error: {type(error).__name__}: {error}", 1)
            message += f" (in process {global_state.process_id} on {socket.gethostname()})"
            _service().key_value_set(f"{_FAILURES}/{global_state.process_id}", json.dumps([message, status]))
        raise
    finally:
        with ending:
            ended.set()


def _exit_with(message: str, status: int) -> None:
    try:
        say(message)
        sys.stdout.flush()
        jax.distributed.shutdown()  # the others wait for it, as they exit
    finally:
        os._exit(status)
