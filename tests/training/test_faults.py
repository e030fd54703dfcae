import shutil
import signal
import time

import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxvrd import Config
from jaxvrd.core.errors import TrainingError
from jaxvrd.training import checkpoints
from jaxvrd.training.loop import fit
from jaxvrd.training.stage import Stage
from jaxvrd.training.workdir import Workdir
from tests.helpers import TINY, finish, load, parameters, start


def assert_same_run(workdir, unbroken):
    np.testing.assert_array_equal(parameters(workdir), parameters(unbroken))
    assert (workdir / "losses.jsonl").read_text() == (unbroken / "losses.jsonl").read_text()


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def test_more_steps_equal_an_unbroken_run(cli, image_run, tmp_path):
    cli("train", *TINY, "steps=30", "--workdir", tmp_path)
    assert "Resuming head from step 30" in cli("train", *TINY, "--workdir", tmp_path).err
    assert_same_run(tmp_path, image_run)


def test_a_killed_run_resumes_exactly(cli, image_run, tmp_path):
    rng = np.random.default_rng(0)
    for landmark in ("config.json", "checkpoints/head/20"):
        process = start("train", *TINY, "--workdir", tmp_path)
        wait_for(tmp_path / landmark, process)
        time.sleep(rng.uniform(0, 0.05))
        process.kill()
        finish(process, status=-signal.SIGKILL)
    cli("train", *TINY, "--workdir", tmp_path)
    assert_same_run(tmp_path, image_run)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_then_exits(number, cli, image_run, tmp_path):
    process = start("train", *TINY, "--workdir", tmp_path)
    wait_for(tmp_path / "checkpoints/transe/20", process)
    process.send_signal(number)
    ((_, error),) = finish(process, status=128 + number)
    assert "Stopped and saved" in error and "Traceback" not in error
    cli("train", *TINY, "--workdir", tmp_path)
    assert_same_run(tmp_path, image_run)


@pytest.mark.parametrize(
    "damage", [lambda content: content[: len(content) // 2], lambda content: content[:900] + bytes(64) + content[964:]]
)
def test_a_damaged_newest_checkpoint_is_set_aside(damage, cli, image_run, tmp_path):
    workdir = shutil.copytree(image_run, tmp_path / "run")
    for file in (workdir / "checkpoints/head/60").rglob("d/*"):
        file.write_bytes(damage(file.read_bytes()))
    assert "is damaged" in cli("train", *TINY, "--workdir", workdir).err
    assert_same_run(workdir, image_run)
    assert list((workdir / "checkpoints/head").glob("damaged-60*"))


def test_a_full_disk_is_one_message_and_loses_nothing(cli, image_run, tmp_path, monkeypatch):
    def no_space(*_, **__):
        raise ValueError("RESOURCE_EXHAUSTED: No space left on device [os_error_code='28']")

    cli("train", *TINY, "steps=30", "--workdir", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.ocp, "save", no_space)
        assert (
            "No space left on device). Earlier ones are kept"
            in cli("train", *TINY, "--workdir", tmp_path, status=1).err
        )
    cli("train", *TINY, "--workdir", tmp_path)
    assert_same_run(tmp_path, image_run)


def test_a_second_run_is_kept_out(cli, image_run):
    with Workdir(image_run).locked():
        assert "Another run is using" in cli("train", *TINY, "--workdir", image_run, status=2).err


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    def loss(params, earlier, batch, key):
        return {"falling": params["x"] + 0 * jnp.sqrt(params["x"]) + 0 * batch.sum()}

    stage = Stage(
        "fall",
        20,
        2,
        lambda rng, count: np.ones(count),
        lambda rows: rows,
        lambda *_: {"x": jnp.float32(6.5)},
        loss,
        optax.sgd(1),
    )
    with pytest.raises(TrainingError, match="NaN or infinite at step 8"):
        fit([stage], Config(checkpoint_every=3), Workdir(tmp_path))
    assert checkpoints.Checkpoints(Workdir(tmp_path).checkpoints / "fall").steps() == [3, 6]


@pytest.mark.parametrize("change", ["learning_rate=0.5", "steps=50", "holdout=true"])
def test_other_settings_are_refused_and_overwrite_nothing(change, cli, image_run):
    before = load(image_run / "config.json")
    assert change.partition("=")[0] in cli("train", *TINY, change, "--workdir", image_run, status=2).err
    assert load(image_run / "config.json") == before
