import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jaxvrd import read_segments
from jaxvrd.settings import flatten
from jaxvrd.tasks.configs import CONFIGS
from tests.helpers import ROOT, load

STORED = Path(__file__).parent / "stored"


def test_importing_is_light_and_changes_nothing():
    program = """
import sys, jax
before = dict(jax.config.values)
import jaxvrd
from jax._src import xla_bridge
assert not {"tensorflow_datasets", "matplotlib", "av", "flax"} & sys.modules.keys()
assert jax.config.values == before and not xla_bridge.backends_are_initialized()
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


@pytest.mark.parametrize("task", ["image", "video"])
def test_workdirs_of_format_1_open_and_resume(task, cli, metrics, tmp_path):
    workdir = shutil.copytree(STORED / f"format1/{task}", tmp_path / "run")
    assert metrics("--workdir", workdir) == pytest.approx(load(workdir / "metrics.json")["metrics"], abs=1)
    settings = load(workdir / "config.json")["settings"]
    options = [f"{key}={value}" for key, value in (settings | {"steps": settings["steps"] + 2}).items()]
    resumed = cli(
        "train", "--config", "demo" if task == "image" else "demo_video", "--set", *options, "--workdir", workdir
    )
    assert f"from step {settings['steps']}" in resumed.err


def test_segments_of_format_1_open():
    assert [
        int(video.segments.mask.sum()) > 0 for video in read_segments(STORED / "format1/segments.npz", "test").values()
    ] == [True]


def test_a_workdir_from_a_later_release_is_refused(cli, tmp_path):
    (tmp_path / "config.json").write_text('{"format_version": 99}')
    assert "Upgrade jaxvrd" in cli("evaluate", "--workdir", tmp_path, status=2).err


def test_the_association_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/association.md").read_text(), re.DOTALL)
    assert len(blocks) >= 5
    exec("\n".join(blocks), {})


def test_every_setting_is_documented():
    text = (ROOT / "docs/configs.md").read_text()
    keys = {key for kind in CONFIGS.values() for key in flatten(kind()) if not key.startswith("association.")}
    assert [key for key in sorted(keys) if f"`{key}`" not in text] == []
