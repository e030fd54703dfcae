import shutil

import numpy as np
import pytest

from jaxvrd.datasets.images import open_images
from jaxvrd.formats.coco import write_detections
from jaxvrd.tasks import appearance
from jaxvrd.tasks.config_files import load_config, shipped_configs
from tests.helpers import TINY, load, own_scenes, save

RECALL = "predicate/k=1/R@50"
OWN = [*TINY, "dataset=vrd"]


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
    data, saved = own_scenes(tmp_path / "data"), tmp_path / "saved.json.gz"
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
    options = "--dataset", "vrd", "--data", own_scenes(tmp_path / "data")
    for name, cause in (("other.jpg", "none of its images"), ("000060.png", "none of its classes")):
        assert (
            cause in cli("evaluate", "--predictions", save(tmp_path / "p.json", {name: [row]}), *options, status=2).err
        )


def test_own_data_trains_without_a_test_split_and_may_not_change(cli, tmp_path):
    data = own_scenes(tmp_path / "data")
    (data / "annotations_test.json").unlink()
    command = "train", *OWN, "--data", data, "--workdir", tmp_path / "run"
    assert "test split is absent" in cli(*command).err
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
    ],
)
def test_bad_settings(setting, message, cli, tmp_path):
    assert message in cli("train", *TINY, setting, "--workdir", tmp_path, status=2).err


def test_evaluate_refuses_a_setting_of_training(cli, image_run):
    assert (
        "seed cannot change after training" in cli("evaluate", "--workdir", image_run, "--set", "seed=1", status=2).err
    )


def test_every_shipped_config_loads():
    assert {load_config(name).TASK for name in shipped_configs()} == {"image", "video", "detector"}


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


def test_missing_and_unreadable_pictures_are_reported_together(cli, tmp_path):
    data = own_scenes(tmp_path / "data", drawn=True)
    (data / "000003.png").unlink()
    (data / "000070.png").write_text("not a picture")
    error = cli("train", "--config", "vrd_kg_paper", "--data", data, "--workdir", tmp_path / "run", status=2).err
    assert all(part in error for part in ("000003.png: missing", "000070.png: unreadable", "--set appearance=none"))


def test_own_features_carry_what_boxes_cannot(cli, tmp_path):
    data, arrays = own_scenes(tmp_path / "data", looks=True), {}
    dataset = open_images("vrd", data)
    for image in (*dataset.split("train"), *dataset.split("test")):
        striped = np.isin(
            np.arange(len(image.boxes)), image.rows[image.rows[:, 1] == dataset.vocabulary.predicates.index("guard"), 0]
        )
        arrays |= {
            f"{image.name}/boxes": image.boxes[::-1],
            f"{image.name}/features": np.eye(2)[striped[::-1].astype(int)],
        }
    np.savez(tmp_path / "own.npz", **arrays)
    for name, source in (("none", "none"), ("own", tmp_path / "own.npz")):
        cli("train", *OWN, "steps=200", f"appearance={source}", "--data", data, "--workdir", tmp_path / name)
    without, given = (load(tmp_path / name / "metrics.json")["metrics"][RECALL] for name in ("none", "own"))
    assert given > without + 20


def test_a_detector_learns_and_serves_the_other_models(metrics, detector_run, image_run, tmp_path):
    assert metrics("--workdir", detector_run, "--save", tmp_path / "boxes.json")["objects/AP50"] > 30
    from_file = metrics("--workdir", image_run, "--detections", tmp_path / "boxes.json")
    assert from_file["relationship/k=1/R@50"] > 0
    assert metrics("--workdir", image_run, "--detector", detector_run) == from_file


def test_the_published_method_names_objects_from_pixels(cli, detector_run, tmp_path):
    settings = "dataset=generated", "generated=60", f"appearance={detector_run}", "steps=500", "knowledge.steps=200"
    cli("train", "--config", "vrd_kg_paper", "--set", *settings, "--workdir", tmp_path)
    assert load(tmp_path / "metrics.json")["metrics"]["object/accuracy"] > 60


def test_the_feature_cache_resumes_and_knows_its_pictures_and_boxes(detector_run, tmp_path, monkeypatch):
    paths, read = sorted(own_scenes(tmp_path / "data", drawn=True).glob("*.png"))[:3], []
    source, boxes = appearance.Appearance(str(detector_run)), [np.array([[1.0, 2, 60, 70]])] * 3
    original = appearance.read_picture
    monkeypatch.setattr(appearance, "read_picture", lambda path: read.append(path) or original(path))

    def extract(count):
        read.clear()
        return np.concatenate(source.of_images([], paths[:count], boxes[:count]))

    first = extract(2)
    np.testing.assert_array_equal(extract(3)[:2], first)
    assert read == paths[2:]
    boxes[1] = boxes[1] + 20
    shutil.copy(paths[0].with_name("000009.png"), paths[0])
    assert (extract(3)[:2] != first).any(1).all() and read == paths[:2]
