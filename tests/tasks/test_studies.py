"""`compare`, `--diagnose`, the scene-graph tasks and the baselines, as users call them."""

import csv
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from jaxvrd import RelationDetector, associate, evaluate, read_segments, read_truth, score, write_predictions
from jaxvrd.association.siamese import same_object_logits
from jaxvrd.datasets.generated_videos import generate_videos, generated_video
from jaxvrd.datasets.images import open_images
from jaxvrd.formats.coco import write_detections
from tests.helpers import ROOT, TINY, copied_scenes, load

MAP, RECALL = "detection/mAP", "predicate/k=1/R@50"


@pytest.fixture(scope="module")
def study(video_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    evaluate(video_run, save_segments=folder / "segments.npz")
    (folder / "vidvrd").symlink_to(generate_videos(16))
    return folder


def test_score_gives_evaluates_figures_and_each_videos(study, video_run):
    scores = score(associate(read_segments(study / "segments.npz")), read_truth(study / "vidvrd"))
    assert scores.metrics == pytest.approx(load(video_run / "metrics.json")["metrics"])
    assert any(key.startswith("zero_shot") for key in scores.metrics) and len(scores.per_video) == 4
    some = pickle.loads(pickle.dumps(read_truth(study / "vidvrd").only(list(scores.per_video)[1:])))
    assert isinstance(score(some, some).protocol["zero_shot_relations"], int)
    assert np.mean([video[MAP] for video in scores.per_video.values()]) == pytest.approx(scores.metrics[MAP])


@pytest.mark.slow
def test_the_study_of_the_manual_runs_and_learns(study, monkeypatch):
    monkeypatch.chdir(study)
    page, names = (ROOT / "docs/studies.md").read_text().replace("steps=300", "steps=30"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert list(names["results"]) == ["MHA", "greedy", "fading link", "learned"]
    assert names["results"]["learned"].metrics[MAP] > names["results"]["MHA"].metrics[MAP]
    assert names["latex"].count(r"\\" + "\n") == 1 + 4 + 3


def test_compare_and_diagnose_take_video_files(cli, study, tmp_path):
    truth = read_truth(study / "vidvrd")
    write_predictions(tmp_path / "all.json", truth)
    write_predictions(tmp_path / "some.json", {name: relations[1:] for name, relations in truth.items()})
    data = "--data", study / "vidvrd", "--dataset", "vidvrd"
    printed = cli("compare", tmp_path / "all.json", tmp_path / "some.json", *data, "--format", "csv").out
    row = next(row for row in csv.DictReader(printed.splitlines()) if (row["run"], row["measure"]) == ("some", MAP))
    assert float(row["difference"]) == pytest.approx(
        -100 * np.mean([1 / len(relations) for relations in truth.values()])
    )
    assert "need --dataset" in cli("compare", tmp_path / "all.json", status=2).err

    cli("evaluate", "--predictions", tmp_path / "some.json", *data, "--diagnose", tmp_path / "why")
    missed = list(csv.DictReader((tmp_path / "why/missed.csv").read_text().splitlines()))
    assert [(row["example"], row["row"]) for row in missed] == [(name, "0") for name in truth]
    assert Image.open(tmp_path / "why/causes.png").width > 600


def test_a_video_model_is_diagnosed(video_run):
    scores = evaluate(video_run, diagnose=True)
    share = len(scores.diagnosis.misses) / scores.diagnosis.relations
    assert 0 < 100 * share == pytest.approx(100 - scores.metrics["detection/R@50"])


@pytest.fixture
def boxes(tmp_path):
    """The annotated boxes as detections, in which every second image's classes are wrong."""
    dataset = open_images("vrd", copied_scenes(tmp_path / "data"))
    found = {image.name: image.detections(dataset.vocabulary) for image in dataset.split("test")}
    for name in list(found)[::2]:
        found[name] = replace(found[name], labels=["kite"] * len(found[name]))
    write_detections(tmp_path / "boxes.json", found)
    return tmp_path / "boxes.json"


def test_the_scene_graph_tasks(image_run, boxes):
    scores = evaluate(image_run, detections=boxes, diagnose=True)
    images = list(scores.per_video.values())
    assert [image["sgcls/k=1/R@20"] for image in images[::2]] == [0] * len(images[::2])
    for key in ("k=1/R@20", "k=all/R@100"):
        assert [image[f"sgcls/{key}"] for image in images[1::2]] == [image[f"predcls/{key}"] for image in images[1::2]]
    counted = scores.baselines["frequency baseline"]
    assert 50 < counted["predcls/k=all/R@20"] < counted["predcls/k=all/R@100"]
    assert max(scores.diagnosis.causes, key=lambda cause: cause.missed).cause == "class"
    assert not any(key.startswith("sgcls") for key in evaluate(image_run).metrics)


@pytest.mark.slow
def test_compare_pools_seeds_and_sets_files_beside_runs(cli, boxes, tmp_path):
    first = tmp_path / "tiny-seed0"
    for seed in (0, 1):
        options = "dataset=vrd", f"seed={seed}", "--data", tmp_path / "data", "--workdir", tmp_path / f"tiny-seed{seed}"
        cli("train", *TINY, *options)
    seeds = [evaluate(workdir, detections=boxes).metrics for workdir in (first, tmp_path / "tiny-seed1")]
    evaluate(first, detections=boxes, save=tmp_path / "saved.json")
    runs = first, f"{first}/", tmp_path / "saved.json", tmp_path / "tiny-seed1", "--detections", boxes
    assert "tiny (2 seeds)" in cli("compare", *runs, "--json", tmp_path / "figures.json").out
    rows = {(row["run"], row["measure"]): row["value"] for row in load(tmp_path / "figures.json")["rows"]}
    assert rows["tiny", RECALL] == pytest.approx(np.mean([metrics[RECALL] for metrics in seeds]))
    assert rows["saved", "relationship/k=1/R@50"] == pytest.approx(seeds[0]["relationship/k=1/R@50"])


@pytest.mark.slow
def test_lus_language_prior_helps_its_visual_module(cli, tmp_path):
    data, recalls = copied_scenes(tmp_path / "data", drawn=True), {}
    settings = "--data", data, "--set", "appearance=tests.outside.encoder:MeanColour", "steps=200", "learning_rate=0.05"
    for name in ("vrd_lu_v", "vrd_lu_vlk"):
        cli("train", "--config", name, *settings, "--workdir", tmp_path / name)
        recalls[name] = load(tmp_path / name / "metrics.json")["metrics"][RECALL]
    assert 20 < recalls["vrd_lu_v"] < recalls["vrd_lu_vlk"] - 10
    assert "needs pixels" in cli("train", "--config", "vrd_lu_v", "--set", "appearance=none", status=2).err


@pytest.mark.slow
def test_the_siamese_network_learns_what_tells_objects_apart(cli, tmp_path):
    """An object keeps the first four of its features. The other twelve are louder, and change with every frame."""
    arrays = {}
    for seed in range(75):
        rng, video = np.random.default_rng(seed), generated_video(seed)
        for track in video.tracks:
            identity = np.tile(rng.normal(size=4), (video.frames, 1))
            arrays[f"{video.name}/{track.id}"] = np.hstack([identity, rng.normal(0, 10, (video.frames, 12))])
    np.savez(tmp_path / "looks.npz", **arrays)
    settings = f"appearance={tmp_path / 'looks.npz'}", "steps=400", "learning_rate=0.005", "model.graph_layers=0"
    data, run = generate_videos(60), tmp_path / "run"
    cli("train", "--config", "vidvrd_gcn_siamese", "--data", data, "--set", *settings, "--workdir", run)
    assert evaluate(run, save_segments=tmp_path / "segments.npz").protocol["association"] == "siamese"
    said, same = [], []
    for video in read_segments(tmp_path / "segments.npz").values():
        ids, features = video.segments.ids[:, :2], video.segments.features[:, :2]
        said.append(np.ravel(same_object_logits(features[:-2], features[2:])) > 0)
        same.append(np.ravel(ids[:-2, :, None] == ids[2:, None]))
    assert np.mean(np.concatenate(said) == np.concatenate(same)) > 0.7  # chance is a half

    tracks = [replace(track, features=arrays[f"video00000/{track.id}"]) for track in generated_video(0).tracks]
    late = [replace(track, frames=track.frames + 60, feature_frames=track.frames + 60) for track in tracks]
    assert RelationDetector(run).video(np.zeros((late[0].end, 8, 8, 3), np.uint8), late)[0].begin >= 60


@pytest.mark.slow
def test_gsteg_learns(cli, tmp_path):
    settings = "dataset=generated_video", "generated=16", "steps=150", "batch_size=8", "model.rounds=1"
    cli("train", "--config", "vidvrd_gsteg", "--set", *settings, "learning_rate=0.03", "--workdir", tmp_path)
    assert load(tmp_path / "metrics.json")["metrics"][MAP] > 30
