import errno
import itertools
import shutil
import signal
import time

import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxvrd import Config
from jaxvrd.core.errors import TrainingError
from jaxvrd.formats.seals import SEAL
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


def fall(workdir, steps, start=6.5):
    """Trains one number, which falls by 1 a step. Below 0 its loss is NaN."""

    def loss(params, earlier, batch, key):
        return {"falling": params["x"] + 0 * jnp.sqrt(params["x"]) + 0 * batch.sum()}

    examples = 2, lambda rng, count: np.ones(count), lambda rows: rows
    stage = Stage("fall", steps, *examples, lambda *_: {"x": jnp.float32(start)}, loss, optax.sgd(1))
    return fit([stage], Config(checkpoint_every=3), Workdir(workdir))["fall"]["x"]


def saved(workdir):
    return sorted(path.name for path in (workdir / "checkpoints/fall").iterdir())


def remove_seals(workdir):
    """Makes the checkpoints look like those of an old release."""
    for path in list(workdir.rglob(SEAL)):
        path.unlink()


@pytest.mark.slow
def test_more_steps_equal_an_unbroken_run(cli, image_run, tmp_path):
    cli("train", *TINY, "steps=30", "--workdir", tmp_path)
    assert "Resuming head from step 30" in cli("train", *TINY, "--workdir", tmp_path).err
    assert_same_run(tmp_path, image_run)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_then_exits(number, cli, image_run, tmp_path):
    process = start("train", *TINY, "--workdir", tmp_path)
    wait_for(tmp_path / "checkpoints/transe/20", process)
    process.send_signal(number)
    ((_, error),) = finish(process, status=128 + number)
    assert "Stopped and saved" in error
    assert "Traceback" not in error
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


@pytest.mark.parametrize("cause", ["No space left on device", "Input/output error"])
def test_a_failed_save_names_its_cause_and_loses_nothing(cause, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise ValueError(f"Error writing local file: {cause} [source locations='a.cc:1']")

    fall(tmp_path, 3)
    with monkeypatch.context() as patch, pytest.raises(TrainingError, match=rf"{cause}\)\. Earlier ones are") as raised:
        patch.setattr(checkpoints.orbax.Checkpointer, "save", fail)
        fall(tmp_path, 6)
    assert ("Free some space" in str(raised.value)) == ("space" in cause)
    assert saved(tmp_path) == ["3"]
    assert fall(tmp_path, 6) == 0.5


@pytest.mark.parametrize("sealed", [True, False])
@pytest.mark.parametrize("fault", [MemoryError(), OSError(errno.EIO, "Input/output error"), ValueError("UNAVAILABLE")])
def test_a_passing_fault_sets_no_checkpoint_aside(fault, sealed, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise fault

    fall(tmp_path, 6)
    if not sealed:
        remove_seals(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(TrainingError, match="Nothing was changed"):
        patch.setattr(checkpoints.ocp, "load", fail)
        fall(tmp_path, 6)
    assert saved(tmp_path) == ["3", "6"]


def test_damage_to_any_file_of_a_checkpoint_is_survived(tmp_path):
    fall(tmp_path / "whole", 6)
    files = [path for path in (tmp_path / "whole/checkpoints/fall/6").rglob("*") if path.is_file()]
    for number, (file, removed) in enumerate(itertools.product(files, (False, True))):
        workdir = shutil.copytree(tmp_path / "whole", tmp_path / str(number))
        copy = workdir / file.relative_to(tmp_path / "whole")
        if removed:
            copy.unlink()
        else:
            copy.write_bytes(copy.read_bytes()[:9] + b"?")
        assert fall(workdir, 6) == 0.5
        is_harmless = file.name == "commit_success.txt" or (removed and file.name == SEAL)
        assert saved(workdir)[-1].startswith("6" if is_harmless else "damaged-6")


def test_a_checkpoint_without_a_seal_resumes_and_is_never_set_aside(tmp_path):
    fall(tmp_path, 6)
    remove_seals(tmp_path)
    assert fall(tmp_path, 6, start=100) == 0.5
    for file in (tmp_path / "checkpoints/fall/6").rglob("d/*"):
        file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises(TrainingError, match="move that folder away"):
        fall(tmp_path, 6)
    assert saved(tmp_path) == ["3", "6"]


def test_a_run_that_stops_before_sealing_resumes_from_the_step_before(tmp_path, monkeypatch):
    def stop(folder):
        raise KeyboardInterrupt

    fall(tmp_path, 3)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "seal", stop)
        fall(tmp_path, 6)
    assert saved(tmp_path) == ["3", "6.tmp"]
    assert fall(tmp_path, 6, start=100) == 0.5
    assert saved(tmp_path) == ["3", "6"]


def test_brackets_in_a_workdirs_path_are_no_pattern(tmp_path):
    workdir = tmp_path / "lr[1] *?"
    fall(workdir, 3)
    (workdir / "checkpoints/fall/6.orbax-checkpoint-tmp").mkdir()
    assert fall(workdir, 6, start=100) == 0.5
    assert saved(workdir) == ["3", "6"]


def test_a_longer_run_that_stops_leaves_the_model_and_the_ways_back_and_on(cli, image_run, tmp_path, monkeypatch):
    workdir = shutil.copytree(image_run, tmp_path / "run")
    save = checkpoints.Checkpoints.save

    def finished():
        return [(workdir / name).read_bytes() for name in ("config.json", "model.safetensors", "metrics.json")]

    def save_and_stop(self, step, state):
        save(self, step, state)
        if step == 120:
            raise KeyboardInterrupt

    before = finished()
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.Checkpoints, "save", save_and_stop)
        cli("train", *TINY, "steps=200", "--workdir", workdir, status=130)
    assert finished() == before
    assert "(60, 100, 120)" in cli("train", *TINY, "steps=70", "--workdir", workdir, status=2).err
    cli("train", *TINY, "--workdir", workdir)
    assert finished() == before
    assert "from step 120" in cli("train", *TINY, "steps=121", "--workdir", workdir).err
    assert load(workdir / "config.json")["settings"]["steps"] == 121
    assert finished()[1] != before[1]


def test_a_second_run_is_kept_out(cli, image_run):
    with Workdir(image_run).locked():
        assert "Another run is using" in cli("train", *TINY, "--workdir", image_run, status=2).err


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(TrainingError, match="NaN or infinite at step 8"):
        fall(tmp_path, 20)
    assert saved(tmp_path) == ["3", "6"]
    assert fall(tmp_path, 3) == 3.5


@pytest.mark.parametrize("change", ["learning_rate=0.5", "steps=50", "holdout=true"])
def test_other_settings_are_refused_and_overwrite_nothing(change, cli, image_run):
    before = load(image_run / "config.json")
    assert change.partition("=")[0] in cli("train", *TINY, change, "--workdir", image_run, status=2).err
    assert load(image_run / "config.json") == before
