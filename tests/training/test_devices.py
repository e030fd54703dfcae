import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from jaxvrd.training.history import read_rows
from tests.helpers import ROOT, TINY, finish, free_address, load, parameters, start, start_two


def assert_close(workdir, reference):
    ours, theirs = ([row["loss"] for row in read_rows(folder / "losses.jsonl")] for folder in (workdir, reference))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(parameters(workdir), parameters(reference), atol=2e-3)
    ours, theirs = (load(folder / "metrics.json") for folder in (workdir, reference))
    assert ours["protocol"] == theirs["protocol"]
    assert ours["metrics"] == pytest.approx(theirs["metrics"])


def two_hosts(*arguments):
    """The second has two devices, and the first one."""
    return finish(*start_two(*arguments, devices=(1, 2)))


def two_commands(body, status=0, **variables):
    """Runs some lines as a command's body, in two processes of one job."""
    program = f"""
import sys, time, types, jax
from pathlib import Path
from jax.experimental import multihost_utils
from jaxvrd import InputError, cli
from jaxvrd.cli.options import add_hosts
from jaxvrd.core import hosts
def run(options):
{textwrap.indent(textwrap.dedent(body), "    ")}
sys.modules["jaxvrd.cli.train"] = types.SimpleNamespace(add_options=add_hosts, run=run)
sys.exit(cli.main(["train", "--coordinator", "{free_address()}", "--num-processes=2", "--process-id", sys.argv[1]]))
"""
    options = {"cwd": ROOT, "env": os.environ | {"JAX_PLATFORMS": "cpu"} | variables, "text": True}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return finish(
        *(subprocess.Popen([sys.executable, "-c", program, rank], **options, **pipes) for rank in "01"), status=status
    )


def test_the_hosts_wait_for_the_leader_and_a_shared_host_splits_its_gpus(tmp_path):
    body = f"""
        prepared = Path("{tmp_path}/prepared")
        large = hosts.by_leader(lambda: time.sleep(1) or prepared.touch() or bytes(20_000_000))
        print("GPUs", jax.config.values["jax_cuda_visible_devices"], prepared.exists(), len(large))
    """
    (first, said), (second, _) = two_commands(body, CUDA_VISIBLE_DEVICES="4,5,6,7")
    assert "GPUs 0,1 True 20000000" in first
    assert "GPUs 2,3 True 20000000" in second
    assert "Running on 2 x cpu in 2 processes" in said


@pytest.mark.parametrize(
    ("failing", "error", "others", "status"),
    [
        (1, "InputError", "time.sleep(1000)", 2),
        (0, "ZeroDivisionError", "multihost_utils.process_allgather(1)", 1),
        (0, "InputError", "return", 2),
    ],
)
def test_a_host_that_fails_ends_the_other_with_its_message(failing, error, others, status):
    body = f"""
        hosts.gather(0)
        if jax.process_index() == {failing}:
            raise {error}("the very cause")
        {others}
    """
    errors = [error for _, error in two_commands(body, status)]
    assert all("the very cause" in printed for printed in errors)
    assert f"in process {failing}" in errors[1 - failing]
    assert "Traceback" not in errors[1 - failing]


@pytest.mark.slow
def test_eight_devices_equal_one_and_checkpoints_move_both_ways(cli, image_run, tmp_path):
    finish(start("train", *TINY, "steps=20", "--workdir", tmp_path, devices=8))  # its 36 rows do not divide by 8
    assert "from step 20" in cli("train", *TINY, "steps=40", "--workdir", tmp_path).err
    assert "from step 40" in finish(start("train", *TINY, "--workdir", tmp_path, devices=8))[0][1]
    assert_close(tmp_path, image_run)


@pytest.mark.slow
def test_two_hosts_resume_and_equal_one_and_only_the_first_prints(cli, image_run, tmp_path):
    cli("train", *TINY, "steps=20", "--workdir", tmp_path)
    (first, said), (second, _) = two_hosts("train", *TINY, "eval_every=40", "--workdir", tmp_path)
    assert "from step 20" in said
    assert "predicate/k=1" in first
    assert "predicate/k=1" not in second
    assert_close(tmp_path, image_run)
    assert "damaged" not in cli("train", *TINY, "--workdir", tmp_path).err


@pytest.mark.slow
def test_a_sweep_is_the_same_on_eight_devices_and_on_two_hosts(cli, tmp_path):
    from tests.tasks.test_sweep import write_study

    sweep = "sweep", *write_study(tmp_path), "--method", "greedy", "--grid", "gate=0.3,0.7,0.9", "-o"
    cli(*sweep, tmp_path / "one")
    finish(start(*sweep, tmp_path / "eight", devices=8))
    two_hosts(*sweep, tmp_path / "two")
    assert len({(tmp_path / name / "sweep.csv").read_text() for name in ("one", "eight", "two")}) == 1


def test_a_moved_workdir_still_resumes(cli, image_run, tmp_path):
    moved = shutil.copytree(image_run, tmp_path / "moved")
    assert "predicate/k=1" in cli("train", *TINY, "log_every=5", "--workdir", moved).out
    np.testing.assert_array_equal(parameters(moved), parameters(image_run))
