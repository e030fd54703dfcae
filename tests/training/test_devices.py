import shutil
import socket

import numpy as np
import pytest

from jaxvrd.training.history import read_rows
from tests.helpers import TINY, finish, load, parameters, start


def assert_close(workdir, reference):
    ours, theirs = ([row["loss"] for row in read_rows(folder / "losses.jsonl")] for folder in (workdir, reference))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(parameters(workdir), parameters(reference), atol=2e-3)
    ours, theirs = (load(folder / "metrics.json") for folder in (workdir, reference))
    assert ours["protocol"] == theirs["protocol"] and ours["metrics"] == pytest.approx(theirs["metrics"])


def two_hosts(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return finish(
        *(start(*arguments, "--coordinator", address, "--num-processes", 2, "--process-id", host) for host in (0, 1))
    )


def test_eight_devices_equal_one_and_checkpoints_move_both_ways(cli, image_run, tmp_path):
    finish(start("train", *TINY, "steps=20", "--workdir", tmp_path, devices=8))  # its 36 rows do not divide by 8
    assert "from step 20" in cli("train", *TINY, "steps=40", "--workdir", tmp_path).err
    assert "from step 40" in finish(start("train", *TINY, "--workdir", tmp_path, devices=8))[0][1]
    assert_close(tmp_path, image_run)


def test_two_hosts_equal_one_and_only_the_first_prints(image_run, tmp_path):
    (first, _), (second, _) = two_hosts("train", *TINY, "eval_every=40", "--workdir", tmp_path)
    assert "predicate/k=1" in first and "predicate/k=1" not in second
    assert_close(tmp_path, image_run)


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
