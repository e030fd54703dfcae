import shutil

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from jaxvrd import evaluate_all, load_detector
from jaxvrd.core.settings import assignments
from jaxvrd.datasets.images import open_images
from jaxvrd.formats import images
from jaxvrd.formats.coco import write_detections
from jaxvrd.tasks.config_files import load_config, shipped_configs
from jaxvrd.training.history import read_rows
from jaxvrd.training.stage import last_optimizer
from jaxvrd.vision.cache import cached
from tests.helpers import TINY, copied_scenes, load, parameters, save

RECALL = "predicate/k=1/R@50"
OWN = [*TINY, "dataset=vrd"]


@pytest.mark.slow
def test_training_leaves_a_whole_workdir_and_beats_the_baseline(image_run):
    assert {"config.json", "metrics.json", "losses.jsonl", "losses.png", "recall.png", "checkpoints"} <= {
        path.name for path in image_run.iterdir()
    }
    result = load(image_run / "metrics.json")
    assert result["metrics"][RECALL] > result["baselines"]["frequency baseline"][RECALL] + 5
    assert (result["protocol"]["split"], result["protocol"]["rows"], result["protocol"]["features"]) == (
        "test",
        60,
        "none",
    )


def test_saved_predictions_score_as_the_model_does(metrics, image_run, tmp_path):
    data, saved = copied_scenes(tmp_path / "data"), tmp_path / "saved.json.gz"
    dataset = open_images("vrd", data)
    write_detections(
        tmp_path / "boxes.json",
        {f"pictures/{image.name}": image.detections(dataset.vocabulary) for image in dataset.split("test")[1:]},
    )
    for boxes, task in (([], "predicate"), (["--detections", tmp_path / "boxes.json"], "relationship")):
        direct = metrics("--workdir", image_run, *boxes, "--save", saved)
        assert direct[RECALL] == load(image_run / "metrics.json")["metrics"][RECALL]
        assert (
            0
            < metrics("--predictions", saved, "--dataset", "vrd", "--data", data)["relationship/R@50"]
            == direct[f"{task}/k=1/R@50"]
        )


def test_predictions_for_something_else_are_refused(cli, tmp_path):
    row = {"triplet": ["x", "y", "z"], "score": 1, "sub_box": [0, 0, 9, 9], "obj_box": [0, 0, 9, 9]}
    options = "--dataset", "vrd", "--data", copied_scenes(tmp_path / "data")
    for name, cause in (("other.jpg", "none of its images"), ("000060.png", "none of its classes")):
        assert (
            cause in cli("evaluate", "--predictions", save(tmp_path / "p.json", {name: [row]}), *options, status=2).err
        )


def test_users_data_trains_without_a_test_split_and_may_not_change(cli, tmp_path):
    data = copied_scenes(tmp_path / "data")
    (data / "annotations_test.json").unlink()
    command = "train", *OWN, "scored=false", "--data", data, "--workdir", tmp_path / "run"
    assert cli(*command).out == ""
    assert "split: train" in cli("evaluate", "--workdir", tmp_path / "run", "--split", "train").out
    save(data / "annotations_train.json", dict(list(load(data / "annotations_train.json").items())[1:]))
    assert "changed: annotations" in cli(*command, status=2).err


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("learnig_rate=1", "Did you mean 'learning_rate'"),
        ("width=1", "'model.width'"),
        ("steps=many", "whole number"),
        ("knowledge.steps=0", "knowledge.steps must be 1 or more"),
        ("model.name=x", "pair_head"),
        ("model.graph_layers=1", "no setting 'model.graph_layers'"),
        ("schedule=linear", "constant, cosine"),
        ("appearance=vgg61", "appearance must be"),
        ("knowledge.senses=none.json", "no such file"),
    ],
)
def test_bad_settings(setting, message, cli, tmp_path):
    assert message in cli("train", *TINY, setting, "--workdir", tmp_path / "run", status=2).err
    assert not (tmp_path / "run").exists()


def test_evaluate_refuses_a_setting_of_training(cli, image_run):
    assert (
        "seed cannot change after training" in cli("evaluate", "--workdir", image_run, "--set", "seed=1", status=2).err
    )


@pytest.mark.slow
def test_a_users_model_can_be_compared_with_a_shipped_one(cli, image_run, tmp_path):
    setting = "model.name=tests.outside.image_model:LayoutOnly"
    options = [option for option in TINY if not option.startswith("model.")]
    cli("train", *options, setting, "knowledge.graph=none", "steps=2", "--workdir", tmp_path)
    found = evaluate_all([image_run, tmp_path], settings=assignments([setting]))
    wanted = [load(workdir / "metrics.json")["metrics"] for workdir in (image_run, tmp_path)]
    assert [evaluation.metrics for (evaluation,) in found.values()] == wanted


def test_every_shipped_config_loads():
    assert {load_config(name).TASK for name in shipped_configs()} == {"image", "video", "detector"}


@pytest.mark.slow
@pytest.mark.parametrize("config", ["vrd_kg_paper", "vrd_vtranse"])
def test_the_baselines_learn(config, cli, tmp_path):
    cli(
        "train",
        "--config",
        config,
        "--set",
        "dataset=generated",
        "generated=60",
        "appearance=none",
        "steps=300",
        "learning_rate=0.03",
        "knowledge.steps=400",
        "knowledge.corrupt_predicates=true",
        "knowledge.by_frequency=true",
        "--workdir",
        tmp_path,
    )
    assert load(tmp_path / "metrics.json")["metrics"][RECALL] > 30  # chance is 1 in 7


@pytest.mark.slow
def test_missing_and_unreadable_pictures_are_reported_together(cli, tmp_path):
    data = copied_scenes(tmp_path / "data", drawn=True)
    (data / "000003.png").unlink()
    (data / "000070.png").write_text("not a picture")
    error = cli("train", "--config", "vrd_kg_paper", "--data", data, "--workdir", tmp_path / "run", status=2).err
    assert all(part in error for part in ("000003.png: missing", "000070.png: unreadable", "--set appearance=none"))


@pytest.mark.slow
def test_users_features_carry_what_boxes_cannot(cli, tmp_path):
    data, arrays = copied_scenes(tmp_path / "data", looks=True), {}
    dataset = open_images("vrd", data)
    for image in (*dataset.split("train"), *dataset.split("test")):
        striped = np.isin(
            np.arange(len(image.boxes)), image.rows[image.rows[:, 1] == dataset.vocabulary.predicates.index("guard"), 0]
        )
        arrays |= {
            f"{image.name}/boxes": image.boxes[::-1],
            f"{image.name}/features": np.eye(2)[striped[::-1].astype(int)],
        }
    np.savez(tmp_path / "features.npz", **arrays)
    for name, source in (("none", "none"), ("given", tmp_path / "features.npz")):
        cli("train", *OWN, "steps=200", f"appearance={source}", "--data", data, "--workdir", tmp_path / name)
    without, given = (load(tmp_path / name / "metrics.json")["metrics"][RECALL] for name in ("none", "given"))
    assert given > without + 20


@pytest.mark.slow
def test_a_detector_learns_and_serves_the_other_models(metrics, detector_run, image_run, tmp_path):
    assert metrics("--workdir", detector_run, "--save", tmp_path / "boxes.json")["objects/AP50"] > 30
    from_file = metrics("--workdir", image_run, "--detections", tmp_path / "boxes.json")
    assert from_file["relationship/k=1/R@50"] > 0
    assert metrics("--workdir", image_run, "--detector", detector_run) == from_file


@pytest.mark.slow
def test_the_published_method_names_objects_from_pixels(cli, detector_run, tmp_path):
    settings = "dataset=generated", "generated=60", f"appearance={detector_run}", "steps=500", "knowledge.steps=200"
    cli("train", "--config", "vrd_kg_paper", "--set", *settings, "--workdir", tmp_path)
    assert load(tmp_path / "metrics.json")["metrics"]["object/accuracy"] > 60


def test_the_feature_cache_resumes_and_knows_its_images_and_boxes(detector_run, tmp_path, monkeypatch):
    paths, read = sorted(copied_scenes(tmp_path / "data", drawn=True).glob("*.png"))[:3], []
    encoder, boxes = cached(load_detector(detector_run)), [np.array([[1.0, 2, 60, 70]])] * 3
    original = images.read_image
    monkeypatch.setattr(images, "read_image", lambda path: read.append(path) or original(path))

    def extract(count):
        read.clear()
        return np.concatenate(encoder.regions(list(map(images.ImageSource, paths[:count])), boxes[:count]))

    first = extract(2)
    np.testing.assert_array_equal(extract(3)[:2], first)
    assert read == paths[2:]
    boxes[1] = boxes[1] + 20
    shutil.copy(paths[0].with_name("000009.png"), paths[0])
    assert (extract(3)[:2] != first).any(1).all() and read == paths[:2]


@pytest.mark.slow
def test_a_model_notices_that_its_encoder_was_trained_further(cli, detector_run, tmp_path):
    encoder = shutil.copytree(detector_run, tmp_path / "detector")
    cli("train", *TINY, "steps=5", f"appearance={encoder}", "--workdir", tmp_path / "run")
    cli("train", "--config", encoder, "--set", "steps=152")
    assert "trained further" in cli("evaluate", "--workdir", tmp_path / "run", status=2).err


def test_validation_curves_and_tensorboard_change_no_training(cli, image_run, tmp_path):
    assert "on the test split" in cli("train", *TINY, "eval_every=25", "--workdir", tmp_path).err
    rows = read_rows(tmp_path / "validation.jsonl")
    assert [row["step"] for row in rows] == [25, 50, 60] and (tmp_path / "validation.png").exists()
    assert rows[-1][RECALL] == load(image_run / "metrics.json")["metrics"][RECALL]
    np.testing.assert_array_equal(parameters(tmp_path), parameters(image_run))

    (content,), scalars = (file.read_bytes() for file in (tmp_path / "tensorboard/head").iterdir()), {}
    while content:  # TFRecord: a length, its checksum, the event, and its checksum
        length = int.from_bytes(content[:8], "little")
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        scalars |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    assert scalars[f"validation/{RECALL}", 25] == pytest.approx(rows[0][RECALL])
    assert scalars["train/loss", 60] == pytest.approx(read_rows(tmp_path / "losses.jsonl")[-1]["loss"])


def test_a_cosine_schedule_falls_to_nothing_and_cannot_be_extended(cli, image_run, tmp_path):
    optimizer, params = last_optimizer(load_config("demo", {"schedule": "cosine", "steps": 400})), np.zeros(1)
    state, update, sizes = optimizer.init(params), jax.jit(optimizer.update), []
    for _ in range(400):
        change, state = update(np.ones(1), state, params)
        sizes.append(-float(change[0]))
    assert [sizes[200], sizes[-1]] == pytest.approx([0.001, 0], abs=1e-6)
    record = load(image_run / "config.json")
    save(tmp_path / "config.json", record | {"settings": record["settings"] | {"schedule": "cosine", "steps": 5}})
    assert "steps (5 there" in cli("train", *TINY, "schedule=cosine", "--workdir", tmp_path, status=2).err
