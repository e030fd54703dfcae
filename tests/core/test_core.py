import shutil
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from jaxvrd import Detections, ImageConfig, InputError, MHAConfig, Segment, Track, load_config
from jaxvrd.core.settings import flatten, override
from jaxvrd.core.threads import dot_rows
from tests.helpers import ROOT, tube

BOX = [0, 0, 9, 9]


def test_a_setting_takes_its_declared_type_whatever_the_config_wrote():
    assert override(ImageConfig(weight_decay=0), {"weight_decay": "0.1"}).weight_decay == 0.1
    config = ImageConfig(steps=1e4, holdout="True", learning_rate=np.float32(0.5))
    assert [type(value) for value in (config.steps, config.holdout, config.learning_rate)] == [int, bool, float]


@pytest.mark.parametrize(
    "values", [{"steps": 2.5}, {"mirror": "yes"}, {"seed": None}, {"dataset": 3}, {"jitter": "inf"}]
)
def test_a_value_of_the_wrong_kind_is_named(values):
    with pytest.raises(InputError, match=f"{next(iter(values))} must be"):
        override(ImageConfig(), values)


def test_another_model_starts_from_its_own_defaults():
    config = load_config("vrd_kg", {"model.width": 8})
    assert override(config, {"model.name": "pair_head"}).model.width == 8
    changed = flatten(override(config, {"model.name": "vtranse"}))
    assert changed["model.width"] == 256
    assert "model.dropout" not in changed


def test_a_config_serves_as_in_axes():
    axes = MHAConfig(alpha=None, beta=None, gamma=None, gate=0, scale=None)
    sums = jax.vmap(lambda config: config.gate + config.alpha, (axes,))(replace(MHAConfig(), gate=np.arange(2.0)))
    assert sums.tolist() == pytest.approx([0.6, 1.6])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([BOX], ["a", "b"]), "one label"),
        (([BOX], "a"), "must be a list"),
        (([BOX], [3]), "class names"),
        (([[9, 0, 0, 9]], ["a"]), "ends before it starts"),
        (([[0, 0, 0.5, 0.5]], ["a"]), "normalised"),
        (([BOX, BOX[:3]], ["a", "b"]), "rows of one length"),
        (([BOX], ["a"], [np.nan]), "NaN"),
        (([BOX], ["a"], None, [1, 2]), "features"),
        (([BOX], ["a"], None, [[1e39]]), "features must be smaller"),
        (([BOX, BOX], ["a", "b"], None, None, [4, 4]), "same id"),
    ],
)
def test_detections_are_checked_when_they_are_made(arguments, message):
    with pytest.raises(InputError, match=message):
        Detections(*arguments)


def test_a_suppressed_box_suppresses_nothing():
    boxes = [[0, 0, 99, 99], [20, 0, 119, 99], [40, 0, 139, 99], [0, 0, 99, 99]]
    kept = Detections(boxes, ["dog", "dog", "dog", "cat"], [0.9, 0.8, 0.7, 0.6], ids=[5, 6, 7, 8]).distinct(0.5)
    assert kept.ids.tolist() == [5, 7, 8]


def test_tracks_and_segments_are_checked_too():
    assert Track(1, "dog", 1, [3, 1], [BOX, [5, 5, 9, 9]], [[3], [1]]).features.tolist() == [[1], [3]]
    with pytest.raises(InputError, match="two boxes in one frame"):
        Track(1, "dog", 1, [3, 3], [BOX, BOX])
    with pytest.raises(InputError, match="same id"):
        Segment.from_arrays([tube(0), tube(9)], [], [], [], ids=[2, 2])


def test_searching_results_needs_no_jax(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/format2/results", tmp_path / "out")
    program = """
import sys, jaxvrd
assert jaxvrd.search(sys.argv[1], min_score=0)
assert not {"jax", "scipy", "rich"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", program, folder], cwd=ROOT).returncode == 0


def test_a_product_of_rows_takes_one_blas_thread_and_lifts_that_limit_again():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    class Rows:
        def __matmul__(self, other):
            return other.shape, threads()

    with threadpool_limits(2, "blas"):
        shape, during = dot_rows(Rows(), np.ones((5, 3)))
        assert shape == (3, 5) and 1 in during
        assert threads() == {2}
