"""The examples in docstrings, in the manual and in `--help`."""

import doctest
import importlib
import inspect
import pkgutil
import re
import shlex

import flax.linen as nn
import jax
import numpy as np
import pytest

import jaxvrd
from jaxvrd.cli import COMMANDS, main
from jaxvrd.datasets.generated_videos import generate_videos
from jaxvrd.inference.models import CONFIGS
from tests.helpers import ROOT, blank, copied_scenes, tube

MODULES = [
    info.name for info in pkgutil.walk_packages(jaxvrd.__path__, "jaxvrd.") if not info.name.endswith("__main__")
]


@pytest.fixture(scope="module")
def names(image_run, detector_run, tmp_path_factory):
    """What an example may use, as docs/api.md lists it."""

    def segment(start):
        boxes = [tube(0, 50, 2, start), tube(200, 100, 2, start, 40)]
        scores = [(0.9, 0.8, 0.9), (0.9, 0.3, 0.9)]
        return jaxvrd.Segment.from_arrays(boxes, [(0, 0, 1), (0, 1, 1)], [(0, 1)] * 2, scores, ids=[4, 9])

    segments = jaxvrd.stack_segments([segment(15 * number) for number in range(6)])
    detections = jaxvrd.Detections([[130, 30, 189, 169], [70, 100, 269, 229]], ["person", "horse"], [0.9, 0.8])
    folder = tmp_path_factory.mktemp("results")
    finder = "tests.outside.detector:find_riders"
    assert not main(["detect", str(blank(folder / "ride.png")), "--detector", finder, "-o", str(folder)])
    return {name: getattr(jaxvrd, name) for name in jaxvrd.__all__} | {
        "results": folder,
        "np": np,
        "jax": jax,
        "nn": nn,
        "jnp": jax.numpy,
        "segment": segment(0),
        "observations": jaxvrd.Observations(segments, ("dog", "ball"), ("chase", "watch")),
        "image": np.zeros((240, 320, 3), np.uint8),
        "detections": detections,
        "image_relations": jaxvrd.RelationDetector()(None, detections),
        "image_workdir": image_run,
        "image_data": copied_scenes(tmp_path_factory.mktemp("examples") / "data"),
        "video_data": generate_videos(16),
        "detector_workdir": detector_run,
    }


@pytest.mark.slow
def test_the_docstrings_examples_run(names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reference, runner = (ROOT / "docs/api.md").read_text("utf-8"), doctest.DocTestRunner(verbose=False)
    for module in map(importlib.import_module, MODULES):
        for test in doctest.DocTestFinder().find(module):
            # A reader of the reference has none of the module's imports.
            is_published = all(example.source.splitlines()[0] in reference for example in test.examples)
            test.globs = dict(names) if is_published else names | vars(module)
            runner.run(test)
    assert runner.failures == 0 and runner.tries > 60


def test_every_public_function_has_arguments_and_an_example():
    public = {name: getattr(jaxvrd, name) for name in jaxvrd.__all__}
    functions = {name: inspect.getdoc(value) or "" for name, value in public.items() if not inspect.isclass(value)}
    assert [name for name, text in functions.items() if "Args:" not in text or ">>>" not in text] == []


@pytest.mark.slow
def test_the_association_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/association.md").read_text(), re.DOTALL)
    assert len(blocks) >= 5
    exec("\n".join(blocks), {})


def test_the_manual_shows_the_parts_that_the_tests_use():
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("extending", "training", "scenes"))
    files = [file for file in (ROOT / "tests/outside").glob("*.py") if file.name != "__init__.py"]
    assert len(files) == 7 and [file.name for file in files if file.read_text() not in manual] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example_that_parses(command, capsys, monkeypatch):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    examples = re.findall(rf"^  jaxvrd ({command} .*)", capsys.readouterr().out, re.MULTILINE)
    monkeypatch.setattr(f"jaxvrd.cli.{command}.run", lambda options: 0)
    assert examples and [main(shlex.split(example)) for example in examples] == [0] * len(examples)


def test_the_version(capsys):
    for arguments in (["--version"], ["train", "--version"]):
        with pytest.raises(SystemExit):
            main(arguments)
        assert capsys.readouterr().out == f"jaxvrd {jaxvrd.__version__}\n"


def test_every_setting_has_a_meaning(cli):
    configs = [kind() for kind in CONFIGS] + [jaxvrd.RelationDetector().config]
    assert [row.key for config in configs for row in jaxvrd.list_settings(config) if not row.meaning] == []
    for name, key in (("vrd_kg", "model.dropout"), ("detect", "association.top"), ("track", "fps"), ("mha", "gate")):
        assert re.search(rf"^{key} +[\d.]+ +\w", cli("settings", name).out, re.MULTILINE)
