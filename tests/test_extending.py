"""Each kind of part, added from one small file outside the package."""

import pickle
import shutil

import flax.linen as nn
import jax
import numpy as np
import pytest
from PIL import Image

import jaxvrd
from jaxvrd import InputError, RelationDetector, associate
from tests.helpers import ROOT, TINY, load, observations, random_video
from tests.outside.associator import Unlinked
from tests.outside.detector import find_riders
from tests.outside.encoder import MeanColour
from tests.outside.image_model import LayoutOnly
from tests.outside.tracker import ByRow
from tests.outside.video_model import MotionOnly

OUTSIDE = ROOT / "tests/outside"
FRAMES = np.zeros((45, 240, 320, 3), np.uint8)


def test_a_detector_a_tracker_and_an_associator_as_objects():
    detector = RelationDetector(detector=find_riders, tracker=ByRow(7), associator=Unlinked(0.01))
    for candidate in (detector, pickle.loads(pickle.dumps(detector))):
        relations = candidate(FRAMES)
        assert {(found.begin, found.end) for found in relations} == {(0, 30), (15, 45)}
        assert (relations[0].subject, relations[0].subject_id, relations[0].object_id) == ("person", 7, 8)


def test_the_same_by_name_from_the_command_line(cli, tmp_path):
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(tmp_path / f"frames/{number}.png")
    parts = f"tracker.method={OUTSIDE}/tracker.py:ByRow", "association.method=tests.outside.associator:Unlinked"
    options = "--detector", f"{OUTSIDE}/detector.py:find_riders", "--set", *parts, "tracker.first=3"
    cli("detect", tmp_path / "frames", *options, "-o", tmp_path / "out")
    best = load(tmp_path / "out/frames.relations.json")["results"]["frames"][0]
    assert (best["subject_id"], best["duration"]) == (3, [0, 30])


def test_an_associator_sees_one_video_at_a_time():
    class OnePath(Unlinked):
        def step(self, seen, segment):
            return seen, (jax.numpy.where(segment.mask & (jax.numpy.arange(200) == 0), 0, -1), segment.scores[:, 1])

    videos = {seed: observations(random_video(seed, length=3, crowd=2)) for seed in range(3)}
    assert [
        [(relation.begin, relation.end) for relation in found] for found in associate(videos, OnePath()).values()
    ] == [[(0, 60)]] * 3


@pytest.mark.slow
def test_an_image_model_in_a_file_is_run_only_when_named(cli, metrics, tmp_path):
    file = shutil.copy(OUTSIDE / "image_model.py", tmp_path / "mine.py")
    settings = f"model.name={file}:LayoutOnly", "model.hidden=16,16", "knowledge.graph=none"
    command = "train", *(option for option in TINY if not option.startswith("model.")), *settings
    cli(*command, "--workdir", tmp_path / "run")
    wanted = load(tmp_path / "run/metrics.json")["metrics"]
    assert wanted["predicate/k=1/R@50"] > 50
    assert "widths of the hidden" in cli("settings", "demo", "--set", settings[0]).out
    assert metrics("--workdir", tmp_path / "run", "--set", settings[0]) == wanted
    assert jaxvrd.evaluate(tmp_path / "run", settings={"model.name": LayoutOnly}).metrics == wanted
    detector = pickle.loads(
        pickle.dumps(RelationDetector(tmp_path / "run", find_riders, {"model.name": settings[0][11:]}))
    )
    assert len(detector(FRAMES[0])) == 2

    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for refused in (["evaluate", "--workdir"], ["train", "--config"], ["detect", "a.jpg", "-o", tmp_path, "--model"]):
        assert f"--set {settings[0]}" in cli(*refused, tmp_path / "run", status=2).err
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_video_model_as_an_object(tmp_path):
    settings = {"generated": 16, "steps": 150, "batch_size": 12, "learning_rate": 0.02, "knowledge.graph": "none"}
    run = jaxvrd.train(jaxvrd.load_config("demo_video", settings | {"model": MotionOnly(width=24)}), workdir=tmp_path)
    assert run.metrics["detection/mAP"] > 50
    assert jaxvrd.load_model(tmp_path, {"model.name": MotionOnly}).config.model.width == 24
    with pytest.raises(InputError, match=":LayoutOnly"):
        jaxvrd.load_model(tmp_path, {"model.name": LayoutOnly})


@pytest.mark.slow
def test_an_encoder_as_an_object(image_run, tmp_path):
    run = jaxvrd.train(jaxvrd.load_config(image_run, {"appearance": MeanColour(), "steps": 5}), workdir=tmp_path)
    assert run.model.metadata.appearance_width == 3
    assert jaxvrd.evaluate(tmp_path, settings={"appearance": "tests.outside.encoder:MeanColour"}).metrics == run.metrics


class TooNarrow(jaxvrd.ImageModel):
    @nn.compact
    def __call__(self, inputs, train=False):
        return nn.Dense(self.predicates)(inputs.features[:, 0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TooNarrow, r"self.predicates \+ 1"),
        (MotionOnly, "subclass of jaxvrd.ImageModel"),
        ("none.py:Net", "No such file"),
    ],
)
def test_a_wrong_model_is_refused_before_anything_is_written(model, message, image_run, tmp_path):
    with pytest.raises(InputError, match=message):
        jaxvrd.train(jaxvrd.load_config(image_run, {"model.name": model}), workdir=tmp_path / "run")
    assert not (tmp_path / "run").exists()
