import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxvrd.datasets.builders import Vrd
from jaxvrd.datasets.generated_scenes import generate_scenes
from jaxvrd.datasets.generated_videos import generate_videos
from jaxvrd.datasets.images import open_images
from jaxvrd.formats.downloads import Remote, download
from jaxvrd.vision.cache import read_entry, write_entry
from tests.helpers import ROOT, copied_scenes, needs


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A user's dataset, and an empty cache."""
    folder = copied_scenes(tmp_path / "data")
    monkeypatch.setenv("JAXVRD_CACHE", str(tmp_path / "cache[1]"))
    return folder


def python(program, *before):
    run = subprocess.run([*before, sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run


def test_two_builders_that_start_on_a_cold_cache_both_get_the_dataset(data):
    for builder in [Vrd(data), Vrd(data)]:
        builder.prepare_quietly()
        assert "person" in builder.info.metadata["objects"]
        assert len(builder.as_data_source(split="test")) == 15


@pytest.mark.parametrize("name", ["*train.array_record*", "dataset_info.json", "metadata.json", ".digests"])
def test_a_damaged_prepared_dataset_is_made_again(name, data):
    before = open_images("vrd", data).fingerprint()
    (file,) = (data.parent / "cache[1]").rglob(name)
    file.write_bytes(file.read_bytes()[:50])
    assert open_images("vrd", data).fingerprint() == before
    assert file.stat().st_size > 50


@pytest.mark.parametrize("generate", [lambda: generate_scenes(4, False, True), lambda: generate_videos(4)])
def test_damaged_generated_data_are_made_again(generate, data):
    files = {path: path.read_bytes() for path in generate().rglob("*.json")}
    min(files).write_text("{")
    assert {path: path.read_bytes() for path in generate().rglob("*.json")} == files


def test_a_damaged_download_is_fetched_again(server, tmp_path):
    (server.folder / "plain.json").write_text("[1]")
    shutil.make_archive(tmp_path / "packed", "zip", server.folder)
    shutil.move(tmp_path / "packed.zip", server.folder)
    remote = Remote(server.url, {"plain.json": None, "packed.zip": None})
    for name in ("plain.json", "packed/plain.json"):
        (download("mine", remote, "demo") / name).write_text("[2]")
        assert (download("mine", remote, "demo") / name).read_text() == "[1]"
    assert len(server.requests) == 4


@given(st.data())
def test_a_damaged_entry_of_features_is_absent_or_right(tmp_path_factory, draws):
    path, features = tmp_path_factory.getbasetemp() / "entry.npz", np.arange(3000.0).reshape(30, 100)
    write_entry(path, {"features": features})
    content = bytearray(path.read_bytes())
    content[draws.draw(st.integers(-100, 200))] ^= draws.draw(st.integers(1, 255))  # the headers are at the ends
    path.write_bytes(content)
    np.testing.assert_array_equal(read_entry(path).get("features", features), features)


def test_a_compiled_program_that_is_cut_off_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXVRD_CACHE", str(tmp_path / "cache[1]"))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    program = """
import jax
from jaxvrd.core.cache import cache_folder, keep_compiled_code
keep_compiled_code()
def double(x): return 2 * x
assert jax.jit(double)(1) == 2
(entry,) = cache_folder("compiled").glob("jit_double*")
assert entry.stat().st_size > 20
entry.write_bytes(entry.read_bytes()[:20])
jax.clear_caches()
assert jax.jit(double)(1) == 2
"""
    assert "Warning" not in python(program).stderr
    assert "Warning" not in python(program).stderr  # it starts with the entry that the first run cut off


def test_a_read_only_cache_stops_only_what_must_write(data):
    # The root user is bound by permissions only without this capability.
    bound = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    needs(not bound or shutil.which("setpriv"), "needs setpriv, or a user other than root")
    open_images("vrd", data)
    generate_scenes(4, False, False)
    cache = data.parent / "cache[1]"
    subprocess.run(["chmod", "-R", "a-w", cache], check=True)
    program = f"""
import numpy as np
from jaxvrd.cli import main
from jaxvrd.datasets.generated_scenes import generate_scenes
from jaxvrd.vision.cache import cache_entry, on_disk, write_entry
generate_scenes(4, False, False)
open("{data}/none.json", "w").write('{{"000060.png": []}}')
scoring = ["evaluate", "--predictions", "{data}/none.json", "--dataset", "vrd", "--data", "{data}"]
assert main(scoring) == 0
write_entry(cache_entry("encoder", "key"), {{"features": np.ones(2)}})
assert on_disk([np.ones((2, 3))]).sum() == 6
open("{data}/objects.json", "a").write(" ")
assert main(scoring) == 2
"""
    error = python(program, *bound).stderr
    subprocess.run(["chmod", "-R", "u+w", cache], check=True)
    assert "features are not kept" in error
    assert "Run the command again. JAXVRD_CACHE can name" in error
