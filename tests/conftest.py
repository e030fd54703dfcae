import http.server
import json
import os
import threading
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

from jaxvrd.cli import main
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.datasets.splits import stable_hash
from jaxvrd.formats.weights import fetch
from jaxvrd.relations import features
from jaxvrd.vision.detr.weights import DETR
from jaxvrd.vision.load import as_patch_encoder, load_detector
from jaxvrd.vision.owlvit import weights as owlvit
from jaxvrd.vision.owlvit.weights import OWLVIT
from jaxvrd.vision.siglip.weights import SIGLIP
from jaxvrd.vision.smollm import weights as smollm
from jaxvrd.vision.smollm.weights import SMOLLM
from tests.colours import colour_detector
from tests.helpers import ROOT, TINY, TINY_DETECTOR, TINY_VIDEO, needs

# Most of the time goes to compiling tiny models, which run as fast with less optimising.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
USUAL_CACHE = os.environ.get("JAXVRD_CACHE", "")
REAL_TEXT, REAL_LANGUAGE = owlvit.load_owlvit_text, smollm.load_smollm


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


def pytest_runtest_setup(item):
    wanted = item.config.getoption("--slow") or os.environ.get("JAXVRD_NO_SKIPS")
    if item.get_closest_marker("slow") and not wanted:
        pytest.skip("slow; give --slow to run it")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """One for all workers and child processes, so that nothing compiles twice."""
    base = tmp_path_factory.getbasetemp()
    os.environ["JAXVRD_CACHE"] = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")
    os.environ.pop("JAXVRD_DATA", None)
    os.environ["JAXVRD_PRECISION"] = "float32"  # so that results do not depend on the processor
    keep_compiled_code()


def stand_in_text(weights=""):
    """A fixed random vector for each text."""
    return lambda texts: np.array(
        [np.random.default_rng(stable_hash(text)).normal(0, 512**-0.5, 512) for text in texts]
    )


def stand_in_language(weights=""):
    """Every word is about equally unlikely after every text."""

    def vector(text):
        return np.append(
            np.random.default_rng(stable_hash(text)).normal(0, 0.02, 576), 1 if text.startswith(" ") else -9
        )

    return lambda texts: np.array(list(map(vector, texts)))


def without_siglip(given, weights=""):
    return None if given == "siglip" else as_patch_encoder(given, weights)


@pytest.fixture(scope="session", autouse=True)
def no_networks():
    """Tests download nothing: the ready model looks at no pixels, and new names and lessons have stand-ins."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(features, "as_patch_encoder", without_siglip)
        patch.setattr("jaxvrd.tasks.scene.as_patch_encoder", without_siglip)
        patch.setattr("jaxvrd.tasks.detector_lessons.load_detector", colour_detector)
        patch.setattr(smollm, "load_smollm", stand_in_language)
        patch.setattr(owlvit, "load_owlvit_text", stand_in_text)
        yield


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """A folder with the real networks, from the user's own cache. Only CI downloads them."""
    folder, networks = tmp_path_factory.mktemp("weights"), (DETR, OWLVIT, SIGLIP, SMOLLM)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAXVRD_CACHE", USUAL_CACHE)
        if os.environ.get("JAXVRD_NO_SKIPS"):
            fetch(networks)
        needs(
            not any(network.missing("") for network in networks),
            "needs the pretrained networks; run jaxvrd detect once",
        )
        for network in networks:
            (folder / Path(network.repository).name).symlink_to(network.file("model.safetensors").parent)
    return folder


@pytest.fixture
def weights(published, monkeypatch):
    """The folder of real networks, with the stand-ins and their cached vectors out of the way."""
    monkeypatch.setattr(features, "as_patch_encoder", as_patch_encoder)
    monkeypatch.setattr("jaxvrd.tasks.scene.as_patch_encoder", as_patch_encoder)
    monkeypatch.setattr("jaxvrd.tasks.detector_lessons.load_detector", load_detector)
    monkeypatch.setattr(smollm, "load_smollm", REAL_LANGUAGE)
    monkeypatch.setattr(owlvit, "load_owlvit_text", REAL_TEXT)
    monkeypatch.setenv("JAXVRD_CACHE", str(published / "cache"))
    return str(published)


@pytest.fixture(scope="session")
def real():
    """Real annotations and media, which are not part of the project."""
    folder = Path(os.environ.get("JAXVRD_TEST_DATA", ROOT.parent / "shared/data"))
    needs(folder.is_dir(), "needs the real test data; set JAXVRD_TEST_DATA")
    return folder


@pytest.fixture
def cli(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        returned = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert returned == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def metrics(cli, tmp_path):
    def evaluate(*arguments):
        cli("evaluate", *arguments, "--json", tmp_path / "scores.json")
        return json.loads((tmp_path / "scores.json").read_text())["metrics"]

    return evaluate


def trained(factory, options):
    workdir = factory.mktemp("run")
    assert main(["train", *options, "--workdir", str(workdir)]) == 0
    return workdir


@pytest.fixture(scope="session")
def image_run(tmp_path_factory):
    return trained(tmp_path_factory, TINY)


@pytest.fixture(scope="session")
def video_run(tmp_path_factory):
    return trained(tmp_path_factory, TINY_VIDEO)


@pytest.fixture(scope="session")
def detector_run(tmp_path_factory):
    return trained(tmp_path_factory, TINY_DETECTOR)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `folder` on loopback, to an empty cache. While `cut` is set, it breaks off halfway."""
    state = SimpleNamespace(folder=tmp_path / "served", requests=[], cut=False)
    state.folder.mkdir()
    monkeypatch.setenv("JAXVRD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, target):
            content = source.read()
            target.write(content[: len(content) // 2] if state.cut else content)

        def log_message(self, *_):
            state.requests.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=state.folder)) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        state.url = f"http://127.0.0.1:{running.server_port}/"
        yield state
        running.shutdown()
