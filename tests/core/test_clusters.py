import subprocess
import sys

import jax
import pytest

from jaxvrd import InputError
from jaxvrd.core import hosts
from jaxvrd.core.clusters import HostOptions, gpu_view, gpus_of_process, job_arguments, shares_a_gpu
from tests.helpers import ROOT

TPU = {"TPU_ML_PLATFORM": "JAX"}
ASKS_JAX = {"local_device_ids": []}


@pytest.mark.parametrize(
    ("variables", "wanted"),
    [
        ({}, None),
        ({"SLURM_NTASKS": "8"}, None),  # a batch script without srun
        ({"SLURM_NTASKS": "8", "SLURM_STEP_NUM_TASKS": "1"}, None),
        ({"SLURM_STEP_NUM_TASKS": "4"}, ASKS_JAX | {"num_processes": 4, "cluster_detection_method": "slurm"}),
        (
            {"SLURM_STEP_NUM_TASKS": "2", "JAX_LOCAL_DEVICE_IDS": "2,3"},
            {"local_device_ids": None, "num_processes": 2, "cluster_detection_method": "slurm"},
        ),
        (TPU, ASKS_JAX),
        (TPU | {"JAX_PLATFORMS": "tpu,cpu"}, ASKS_JAX),
        (TPU | {"JAX_PLATFORMS": "cpu"}, None),
        (TPU | {"TPU_PROCESS_BOUNDS": "1,1,1"}, None),
        (TPU | {"TPU_SKIP_MDS_QUERY": "1"}, None),
        (TPU | {"TPU_SKIP_MDS_QUERY": "1", "TPU_WORKER_HOSTNAMES": "a,b"}, ASKS_JAX),
        (TPU | {"TPU_PROCESS_ADDRESSES": "a:1,b:1"}, ASKS_JAX),
        (TPU | {"TPU_WORKER_HOSTNAMES": "localhost"}, None),
        (TPU | {"TPU_WORKER_HOSTNAMES": "a", "MEGASCALE_NUM_SLICES": "2"}, ASKS_JAX),
    ],
)
def test_the_job_follows_from_the_variables(variables, wanted):
    assert job_arguments(HostOptions(), variables) == wanted


def test_options_come_before_the_variables():
    assert job_arguments(HostOptions(distributed=True), {}) == ASKS_JAX
    slurm = {"SLURM_STEP_NUM_TASKS": "4"}
    far = job_arguments(HostOptions("a:1", 2, 1), slurm)
    near = job_arguments(HostOptions("localhost:1", 2, 1), slurm)
    assert (far["cluster_detection_method"], far["num_processes"], far["process_id"]) == ("deactivate", 2, 1)
    assert (far["coordinator_bind_address"], near["coordinator_bind_address"]) == (None, "localhost:1")


@pytest.mark.parametrize("options", [("a:1",), (None, 2, 0), ("a", 2, 0), ("a:1", 2, 2), ("a:1", 0, 0), ("a:1", 2, -1)])
def test_wrong_options_are_refused(options):
    with pytest.raises(InputError, match="--"):
        job_arguments(HostOptions(*options), {})


def sees(listed, **others):
    return {"CUDA_VISIBLE_DEVICES": listed, **others}


@pytest.mark.parametrize(
    ("machines", "variables", "wanted"),
    [
        ("aabb", [sees("0", SLURM_GPUS_PER_TASK="1")] * 4, [[0]] * 4),
        ("aa", [sees("0")] * 2, [[0]] * 2),  # --gpu-bind=single:1
        ("aa", [sees("0,1", SLURM_GPUS_PER_TASK="a100:2")] * 2, [[0, 1]] * 2),
        ("aa", [sees("0,1", SLURM_TRES_PER_TASK="cpu=8,gres/gpu=2")] * 2, [[0, 1]] * 2),
        ("aa", [sees("0,1", SLURM_TRES_PER_TASK="cpu=2")] * 2, [[0], [1]]),
        ("aa", [sees("0,1", SLURM_GPUS_PER_TASK="1")] * 2, [[0], [1]]),  # --gpu-bind=none
        ("ab", [sees("0,1,2,3")] * 2, [[0, 1, 2, 3]] * 2),  # one task for each node
        ("abab", [sees("0,1")] * 4, [[0], [0], [1], [1]]),
        ("aa", [{}] * 2, [[0, 1], [2, 3]]),
        ("aaa", [{}] * 3, [[0], [1], [2]]),
        ("aa", [sees("0,1"), sees("2,3")], [[0, 1]] * 2),
        ("aa", [{"ROCR_VISIBLE_DEVICES": "4,5"}] * 2, [[0], [1]]),
        ("aa", [sees(""), sees("-1")], [[], []]),
    ],
)
def test_each_process_gets_gpus_of_its_own(machines, variables, wanted):
    views = [gpu_view(environment, machine, 4) for machine, environment in zip(machines, variables, strict=True)]
    assert [gpus_of_process(views, process) for process in range(len(views))] == wanted


@pytest.mark.parametrize(
    ("variables", "tasks", "shared"),
    [
        ({}, 4, False),
        ({}, 5, True),
        (sees("0"), 2, True),
        (sees("0", SLURM_JOB_ID="1"), 4, False),  # each may be bound to its own
        (sees("0", SLURM_JOB_ID="1"), 5, True),
        (sees(""), 9, False),
    ],
)
def test_too_few_gpus_are_noticed(variables, tasks, shared):
    assert shares_a_gpu([gpu_view(variables, "a", 4)] * tasks, 0) == shared


def test_open_mpi_is_found_by_its_variables():
    def found(job, local):
        sizes = {"OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_LOCAL_SIZE": local, "OMPI_COMM_WORLD_RANK": "3"}
        return job_arguments(HostOptions(distributed=True), sizes | {"PMIX_NAMESPACE": job})

    version5 = found("prterun-gpu-node-7-15674@1", "2")
    assert version5["coordinator_address"].startswith("gpu-node-7:6")
    assert (version5["num_processes"], version5["process_id"]) == (4, 3)
    assert found("1371602945", "4")["coordinator_bind_address"].startswith("127.0.0.1:")
    assert found("1371602945", "2") == ASKS_JAX


def test_kubernetes_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "kubernetes", None)
    with pytest.raises(InputError, match=r"jaxvrd\[k8s\]"):
        job_arguments(HostOptions(distributed=True), {"KUBERNETES_SERVICE_HOST": "127.0.0.1"})


def test_a_host_of_a_pod_that_has_not_joined_is_told_how(monkeypatch):
    monkeypatch.setattr(jax, "process_count", lambda: 4)
    with pytest.raises(InputError, match="Add --distributed"):
        hosts.gather(0)


def test_no_module_needs_what_only_posix_has():
    program = (
        "import sys; sys.modules['fcntl'] = None; from jaxvrd import RelationDetector; import jaxvrd.training.workdir"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
