"""Finds a process's job, and its share of the GPUs, from its options and environment variables."""

import importlib.util
import re
import zlib
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

from jaxvrd.core.errors import require

_VISIBLE_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_PORTS = range(61440, 65536)  # above those that Linux gives to outgoing connections


class HostOptions(NamedTuple):
    coordinator: str | None = None
    num_processes: int | None = None
    process_id: int | None = None
    distributed: bool = False


def job_arguments(options: HostOptions, variables: Mapping[str, str]) -> dict[str, Any] | None:
    """The arguments of `jax.distributed.initialize`; None for a process that runs alone."""
    given = [option is not None for option in (options.coordinator, options.num_processes, options.process_id)]
    require(all(given) or not any(given), "Give --coordinator, --num-processes and --process-id together.")
    # Under Slurm, JAX would pick the GPU numbered SLURM_LOCALID. An empty list leaves the choice to `gpus_of_process`.
    arguments: dict[str, Any] = {"local_device_ids": None if variables.get("JAX_LOCAL_DEVICE_IDS") else []}
    if address := options.coordinator:
        require(re.fullmatch(r".+:\d+", address), f"--coordinator must be HOST:PORT, not {address!r}.")
        is_in_range = options.process_id in range(options.num_processes or 0)
        require(is_in_range, "--process-id counts from 0, and must be less than --num-processes.")
        return arguments | _explicit_arguments(address, options.num_processes, options.process_id)
    if options.distributed and (address := _open_mpi_address(variables)):
        size, rank = int(variables["OMPI_COMM_WORLD_SIZE"]), int(variables["OMPI_COMM_WORLD_RANK"])
        return arguments | _explicit_arguments(address, size, rank)
    # SLURM_NTASKS counts the whole allocation's tasks, also in a batch script that runs alone.
    if (tasks := int(variables.get("SLURM_STEP_NUM_TASKS") or 1)) > 1:
        return arguments | {"num_processes": tasks, "cluster_detection_method": "slurm"}
    if _may_be_tpu_pod(variables):
        return arguments
    if options.distributed and "KUBERNETES_SERVICE_HOST" in variables and "OMPI_COMM_WORLD_SIZE" not in variables:
        has_client = importlib.util.find_spec("kubernetes")
        require(has_client, "Under Kubernetes, --distributed needs its client library: pip install 'jaxvrd[k8s]'")
    return arguments if options.distributed else None


def _explicit_arguments(address: str, processes: int | None, process: int | None) -> dict[str, Any]:
    return {
        "coordinator_address": address,
        "num_processes": processes,
        "process_id": process,
        "cluster_detection_method": "deactivate",
        "coordinator_bind_address": address if address.startswith(("127.", "localhost:", "[::1]")) else None,
    }


def _open_mpi_address(variables: Mapping[str, str]) -> str | None:
    """The address of process 0, assumed to be on mpirun's host. None leaves the detection to JAX."""
    job = variables.get("PMIX_NAMESPACE")
    if not job or "OMPI_COMM_WORLD_SIZE" not in variables:
        return None
    port = variables.get("JAX_COORDINATOR_PORT") or _PORTS[zlib.crc32(job.encode()) % len(_PORTS)]
    if variables.get("OMPI_COMM_WORLD_LOCAL_SIZE") == variables["OMPI_COMM_WORLD_SIZE"]:
        return f"127.0.0.1:{port}"
    launcher = re.fullmatch(r"(?:prterun|prte|mpirun|mpiexec)-(.+)-\d+@\d+", job)  # as Open MPI 5 names a job
    return f"{launcher[1]}:{port}" if launcher else None


def leave_gpu_memory_free(variables: MutableMapping[str, str]) -> None:
    """Makes JAX take GPU memory as it needs it, not 75% at once. Call this before JAX opens a GPU."""
    variables.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _may_be_tpu_pod(variables: Mapping[str, str]) -> bool:
    on_tpu = "TPU_ML_PLATFORM" in variables  # JAX sets it on import, where it finds TPU chips
    if not on_tpu or "tpu" not in (variables.get("JAX_PLATFORMS") or "tpu"):
        return False
    if int(variables.get("MEGASCALE_NUM_SLICES") or 1) > 1:
        return True
    if (variables.get("TPU_PROCESS_BOUNDS") or variables.get("TPU_HOST_BOUNDS")) == "1,1,1":
        return False
    if workers := variables.get("TPU_PROCESS_ADDRESSES") or variables.get("TPU_WORKER_HOSTNAMES"):
        return "," in workers
    return "TPU_SKIP_MDS_QUERY" not in variables  # only the machine's metadata can tell, and JAX will ask


class GpuView(NamedTuple):
    """The GPUs that one process sees. Processes with equal views see the same ones, unless they are `reserved`."""

    host: str
    listed: str  # the values of the variables that select GPUs
    visible: int
    reserved: bool  # Slurm gave them to this task alone, and may number each task's from 0
    installed: int  # on its host
    in_slurm: bool


def gpu_view(variables: Mapping[str, str], host: str, installed: int) -> GpuView:
    """Reads which GPUs a process sees: all that are `installed` on its host, unless a variable lists some."""
    listed = next((variables[name] for name in _VISIBLE_GPU_VARIABLES if name in variables), None)
    visible = installed if listed is None else len([name for name in listed.split(",") if name not in ("", "-1")])
    # Such as SLURM_GPUS_PER_TASK=a100:2, or SLURM_TRES_PER_TASK=cpu=8,gres/gpu=2.
    asked = f"gpu:{variables.get('SLURM_GPUS_PER_TASK', '')},{variables.get('SLURM_TRES_PER_TASK', '')}"
    reserved = str(visible) in re.findall(r"gpu[^,]*[:=](\d+)(?:,|$)", asked)
    selection = f"{listed} of {variables.get('NVIDIA_VISIBLE_DEVICES')}"
    return GpuView(host, selection, visible, reserved, installed, in_slurm="SLURM_JOB_ID" in variables)


def shares_a_gpu(views: Sequence[GpuView], process: int) -> bool:
    """Whether a process sees fewer GPUs than there are processes for them."""
    view = views[process]
    if view.reserved or not 0 < view.visible < views.count(view):
        return False
    # Slurm may bind each task to a GPU of its own, and call every one of them 0.
    return not view.in_slurm or view.installed < sum(other.host == view.host for other in views)


def gpus_of_process(views: Sequence[GpuView], process: int) -> list[int]:
    """Chooses the GPUs that a process opens. Processes that see the same GPUs split them evenly."""
    view = views[process]
    if view.reserved or not view.visible:
        return list(range(view.visible))
    rank = views[:process].count(view)
    per_process = max(view.visible // views.count(view), 1)
    return [(rank * per_process + offset) % view.visible for offset in range(per_process)]
