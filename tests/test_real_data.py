"""The published evaluators' and the reference's figures, on real files."""

import numpy as np
import pytest

from jaxvrd import (
    Detections,
    GreedyConfig,
    InputError,
    MHAConfig,
    RelationDetector,
    SeqNMS,
    associate,
    find_paths,
    load_model,
    read_segments,
    write_predictions,
)
from jaxvrd.datasets.photographs import open_photographs
from jaxvrd.datasets.sources import REMOTES
from jaxvrd.datasets.videos import open_videos
from jaxvrd.datasets.zero_shot import open_zero_shot
from jaxvrd.formats.files import file_digest
from jaxvrd.formats.images import read_image
from jaxvrd.formats.videos import VideoSource
from jaxvrd.formats.vidvrd import read_tracks
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.inference.models import READY_MODELS
from jaxvrd.metrics import match_video, video_metrics
from jaxvrd.metrics.search import search_metrics
from jaxvrd.tasks.study import read_study
from jaxvrd.vision.vgg16 import load_vgg16
from tests.helpers import ROOT, TINY, assert_same_paths, load, needs
from tests.oracles import association as oracle


def downloaded(load_model):
    try:
        return load_model()
    except InputError as error:
        return needs(False, f"needs the network: {error}")


def test_the_image_evaluator_gives_the_expected_hits(real, metrics):
    found = metrics(
        "--predictions", real / "vrd-extra/predictions_test.json.gz", "--dataset", "vrd", "--data", real / "vrd"
    )
    hits = [
        found[f"{task}/R@{cut}"] * 76.38 for task in ("relationship", "phrase", "zero_shot/phrase") for cut in (50, 100)
    ]
    assert hits == pytest.approx([1417, 1804, 1724, 2194, 0, 0])
    assert {name: file_digest(real / "vrd" / name) for name in REMOTES["vrd"].files} == REMOTES["vrd"].files


def test_the_ready_model_keeps_its_figures(real, metrics):
    found = metrics("--workdir", "ready", "--data", real)
    bars = {"predicate/k=1/R@50": 60.5, "zero_shot/predicate/k=1/R@50": 32.5, "predicate/k=all/R@50": 82}
    assert all(found[key] >= bar for key, bar in bars.items()), found
    assert sum(file.stat().st_size for file in READY_MODELS["ready"].iterdir()) < 3e6


@pytest.fixture(scope="module")
def study(real):
    return read_study(str(real / "association/segments.npz"), str(real / "vidvrd-rules"), "test")


def scores(study, config):
    return list(
        video_metrics(
            [match_video(study[1][name], relations) for name, relations in associate(study[0], config).items()]
        ).values()
    )


@pytest.mark.parametrize(
    ("config", "wanted"),
    [
        (MHAConfig(), [24.096, 19.116, 25.826, 70.330, 69.890, 63.407]),
        (GreedyConfig(), [20.319, 18.388, 26.606, 52.747, 62.418, 59.780]),
        (GreedyConfig(pool="max"), [21.997, 20.364, 28.453, 67.033, 70.330, 63.297]),
        (GreedyConfig(pool="sum"), [26.454, 19.818, 27.880, 80.220, 74.286, 65.165]),
    ],
)
def test_association_gives_the_references_figures(config, wanted, study):
    assert scores(study, config) == pytest.approx(wanted, abs=0.02)


def test_association_gives_the_oracles_paths(real, study):
    plain = oracle.read(real / "association/segments.npz", "test")[0]
    for config, method in ((MHAConfig(), oracle.mha), (GreedyConfig(), oracle.greedy)):
        for name, paths in find_paths(study[0], config).items():
            assert_same_paths(paths, method(plain[name]))


def test_the_ready_video_model_keeps_its_figures_and_its_association_leads(real, metrics, tmp_path):
    segments = tmp_path / "segments.npz"
    found = metrics("--workdir", "ready_video", "--data", real / "vidvrd", "--save-segments", segments)
    assert found["detection/mAP"] > 50.3
    assert found["detection/mAP"] > scores(read_study(str(segments), str(real / "vidvrd"), "test"), MHAConfig())[0] + 4
    assert sum(file.stat().st_size for file in READY_MODELS["ready_video"].iterdir()) < 3e6


def test_third_party_video_files(real, metrics):
    folder = real / "vidvrd-real"
    found = metrics("--predictions", folder / "predictions_00066007.json", "--dataset", "vidvrd", "--data", folder)
    assert list(found.values()) == pytest.approx([0, 0, 0, 0, 40, 40])
    assert (
        associate(read_segments(folder / "segment_predictions.json"), GreedyConfig())[
            "segment_predictions"
        ].durations.max()
        == 45
    )


@pytest.mark.parametrize(("name", "split", "classes"), [("vidvrd", "test", 35), ("vidor", "training", 80)])
def test_ground_truth_scores_100(name, split, classes, real, metrics, tmp_path):
    dataset = open_videos(name, real / f"{name}-real")
    write_predictions(
        tmp_path / "truth.json", {video.name: video.relations(dataset.vocabulary) for video in dataset.split(split)}
    )
    assert (
        metrics(
            "--predictions", tmp_path / "truth.json", "--dataset", name, "--data", dataset.folder, "--split", split
        )["detection/mAP"]
        == 100
    )
    assert len(dataset.vocabulary.objects) == classes


def test_vidor_and_visual_genome_train(real, cli, metrics, tmp_path):
    settings = "steps=200", "knowledge.steps=20", "association.method=greedy"
    command = "train", "--config", "vidor_fusion", "--data", real / "vidor-real", "--workdir", tmp_path / "vidor"
    assert "validation split is absent" in cli(*command, "--set", *settings, status=2).err
    cli(*command, "--set", *settings, "scored=false")
    assert metrics("--workdir", tmp_path / "vidor", "--split", "training")["tagging/P@1"] == 100
    cli("train", *TINY, "dataset=vg", "--data", real / "vg-excerpt", "--workdir", tmp_path / "vg")
    assert load(tmp_path / "vg/metrics.json")["protocol"]["images"] == 1
    assert metrics("--workdir", tmp_path / "vg", "--split", "train")["predicate/k=1/R@50"] > 40


def test_detect_keeps_its_accuracy_on_photographs(real, weights):
    """The default networks and names, on the first test photograph of each of ten actions."""
    labels = load(real / "stanford40/test/labels.json")
    firsts = {tuple(label["triplet"] or ()): name for name, label in sorted(labels.items(), reverse=True)}
    actions = [action for action in sorted(firsts) if action and action[2] in everyday_classes()][:10]
    found = RelationDetector(weights=weights).images([real / "stanford40/test/media" / firsts[a] for a in actions])
    scores = [
        [max((row.score for row in rows if row[:3] == action), default=0) for action in actions] for rows in found
    ]
    figures = search_metrics(np.array(scores), np.eye(10, dtype=bool))
    assert figures["search/mAP"] >= 90
    assert figures["search/F1"] >= 75


def test_the_labels_of_clothing_name_boxed_people(real):
    boxes = open_photographs(real / "vcoco-photos").all_boxes
    labels = load(ROOT / "jaxvrd/data/worn.json")
    assert {boxes[name].labels[label["box"]] for name, label in labels.items()} == {"person"}
    assert len(open_zero_shot(real, "worn").split("train")) == len(labels)


def test_detr_alone_and_the_ready_model_on_a_photograph(real, weights):
    photograph = real / "vrd-photos/sg_train_images/8923030511_05ecbda5e6_b.jpg"
    relations = RelationDetector(detector="detr", weights=weights, config={"crops": 0})(photograph)
    assert ("person", "ride", "motorcycle") in [relation[:3] for relation in relations[:3]]
    with pytest.raises(InputError, match="cannot find kettle"):
        RelationDetector(detector="detr", weights=weights, classes=["person", "kettle"])(photograph)


def test_vgg16_tells_regions_apart(real):
    picture = read_image(real / "vrd-photos/sg_train_images/8923030511_05ecbda5e6_b.jpg")[::3, ::3]
    boxes = np.array([[44.0, 16, 143, 153], [50, 20, 146, 150], [0, 0, 40, 40]])
    (features,) = downloaded(load_vgg16).regions([picture], [boxes])
    rider, shifted, corner = features / np.linalg.norm(features, axis=1, keepdims=True)
    assert rider @ shifted > 0.9 > 0.6 > rider @ corner


def test_dense_trajectories_train_on_generated_videos_and_predict_on_a_real_one(cli, real, tmp_path):
    settings = "dataset=generated_video", "generated=1", "appearance=idt", "steps=20"
    assert "features: idt" in cli("train", "--config", "vidvrd_linear", "--set", *settings, "--workdir", tmp_path).out
    frames = sorted((real / "vidvrd-real/frames").rglob("*.JPEG"))[:30]
    tracks = read_tracks(real / "vidvrd-real/detector_tracks.json")["ILSVRC2015_val_00007010"]
    boxes = {frame: Detections([track.at(np.array(frame)) for track in tracks[:3]], ["car"] * 3) for frame in range(30)}
    detector = RelationDetector(tmp_path)
    images = [read_image(file) for file in frames]
    assert detector.video(np.stack(images), boxes)[0].end == 30
    with pytest.raises(InputError, match="Give it a file"):
        list(detector.stream(iter(images), objects=boxes))


def test_the_papers_pipeline_tracks_real_people_with_fgfa(real, weights):
    model = load_model("ready_video", {"pipeline": "paper", "weights": weights})
    detector = RelationDetector(model, "detr", {"video_size": 224})
    assert (detector.config.fgfa, detector.config.kcf, type(detector.config.tracker)) == (1, True, SeqNMS)
    images = [image for _, image in VideoSource(real / "mot/videos/TUD-Stadtmitte.mp4").images_at(range(10))]
    people = [track for track in detector.video(np.stack(images)).objects.values() if track.label == "person"]
    assert sum(track.end - track.begin == 10 for track in people) >= 4
    with pytest.raises(InputError, match="--detector detr"):
        RelationDetector(model, lambda images: []).video(np.stack(images))
