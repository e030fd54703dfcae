import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import jaxvrd
from jaxvrd import associate, read_segments
from jaxvrd.cli import COMMANDS
from tests.helpers import ROOT, load

STORED = Path(__file__).parent / "stored"


def test_importing_is_light_and_changes_nothing():
    program = """
import sys, jax
before = dict(jax.config.values)
from jaxvrd import MHAConfig, associate, mha_step, read_segments
from jax._src import xla_bridge
assert not {"tensorflow_datasets", "matplotlib", "av", "flax"} & sys.modules.keys()
assert jax.config.values == before and not xla_bridge.backends_are_initialized()
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


def test_detect_imports_neither_tfds_nor_orbax(tmp_path):
    Image.new("RGB", (320, 240)).save(tmp_path / "a.png")
    program = f"""
import sys
from jaxvrd.cli import main
options = ["--detector", "tests.outside.detector:find_riders", "--set", "crops=0"]
assert not main(["detect", "{tmp_path}/a.png", *options, "-o", "{tmp_path}"])
assert not {{"tensorflow_datasets", "orbax"}} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("stored", sorted(STORED.glob("*/*/config.json")), ids=lambda path: "-".join(path.parts[-3:-1]))
def test_stored_workdirs_open_and_resume(stored, cli, metrics, tmp_path):
    workdir, steps = shutil.copytree(stored.parent, tmp_path / "run"), load(stored)["settings"]["steps"]
    then, now = load(workdir / "metrics.json")["metrics"], metrics("--workdir", workdir)
    assert {key: now[key] for key in then} == pytest.approx(then, abs=1)
    assert f"from step {steps}" in cli("train", "--config", workdir, "--set", f"steps={steps + 2}").err


@pytest.mark.parametrize("stored", sorted(STORED.glob("*/segments.npz")), ids=lambda path: path.parent.name)
def test_stored_segments_open(stored):
    (relations,) = associate(read_segments(stored, "test")).values()
    assert len(relations) and relations[0].subject_id is not None


def test_a_workdir_from_a_later_release_is_refused(cli, tmp_path):
    (tmp_path / "config.json").write_text('{"format_version": 99}')
    assert "Upgrade jaxvrd" in cli("evaluate", "--workdir", tmp_path, status=2).err


def test_the_benchmark_of_interfaces_misses_none():
    workloads = runpy.run_path(str(ROOT / "benchmarks/workloads.py"))
    public = {name: getattr(jaxvrd, name) for name in jaxvrd.__all__}
    functions = {name for name, value in public.items() if callable(value) and not isinstance(value, type)}
    assert functions <= workloads["CALLS"].keys() | workloads["NOT_TIMED"]
    assert {name.split()[0] for name in workloads["COMMANDS"]} == COMMANDS.keys() - {"serve"}  # it never ends
