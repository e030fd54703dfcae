"""Single files as 0.2.0 wrote them. test_release.py opens the stored workdirs, and test_folder.py the folders."""

import csv
import shutil
from xml.etree import ElementTree

import pytest

import jaxvrd
from jaxvrd.datasets.generated_videos import generate_videos
from jaxvrd.datasets.named import image_dataset
from jaxvrd.formats.label_studio import read_export
from jaxvrd.formats.mot import read_mot
from jaxvrd.formats.vidvrd import read_tracks
from jaxvrd.metrics.causes import CAUSES, Miss
from tests.helpers import MOUNT, RIDER, ROOT, load, save

FILES = ROOT / "tests/stored/format2/files"
RIDE = ("person", "ride", "horse")


def test_predictions_keep_their_ids():
    (ride,) = jaxvrd.read_image_predictions(FILES / "image-predictions.json")["ride.png"]
    assert (ride[:3], ride.subject_id, ride.object_id, ride.object_box.tolist()) == (RIDE, 0, 1, MOUNT)
    ((best,),) = jaxvrd.read_video_predictions(FILES / "video-predictions.json").values()
    assert (best.subject_id, best.object_id, best.subject_boxes.shape) == (0, 3, (165, 4))


def test_a_long_videos_relations_take_their_boxes_from_its_tracks(tmp_path):
    file = shutil.copy(FILES / "long.relations.json", tmp_path)
    assert "sub_traj" not in load(file)["results"]["long"][0]
    (ride,) = jaxvrd.read_video_predictions(file)["long"]
    assert ride[:3] == RIDE and ride.subject_boxes.tolist() == [RIDER] * 33
    (row,) = jaxvrd.search(tmp_path, object="animal")
    assert (row.source, row.end_seconds, list(row[-4:])) == ("/photos/long.mp4", 660, MOUNT)


def test_tracks():
    tracks = read_tracks(FILES / "tracks.json")["yard"]
    assert [(track.label, track.boxes.tolist()) for track in tracks] == [
        ("person", [RIDER] * 8),
        ("horse", [MOUNT] * 8),
    ]
    frames = read_mot(FILES / "tracks.txt", with_ids=True).detections
    assert list(frames) == list(range(8)) and frames[7].ids.tolist() == [1, 2]
    assert frames[7].boxes.tolist() == [RIDER, MOUNT]


def test_segments_with_features():
    (video,) = jaxvrd.read_segments(FILES / "segments-with-features.npz").values()
    known = video.segments.ids >= 0
    assert known.any() and (video.segments.features[known] == video.segments.ids[known][:, None] + 1).all()


def test_label_studios_tasks_are_read_once_someone_has_corrected_them(tmp_path):
    """This reviewer keeps the boxes and removes the relation that was offered."""
    tasks = load(FILES / "tasks.json")
    for task in tasks:
        boxes = [item for item in task.pop("predictions")[0]["result"] if item["type"] != "relation"]
        task["annotations"] = [{"result": boxes}]
    names, images, *_ = read_export(save(tmp_path / "export.json", tasks))
    assert [(image.boxes.tolist(), image.refuted.tolist()) for image in images] == [([RIDER, MOUNT], [[0, 0, 1]])] * 2
    offered = {element.get("value") for element in ElementTree.parse(FILES / "tasks.xml").iter()}
    assert names.predicates == ("ride",) and {*names.objects, *names.predicates} <= offered


def test_coco_boxes_with_relations():
    dataset = image_dataset("coco", FILES / "coco-relations.json")
    (image,) = dataset.split("train")
    assert dataset.vocabulary.names(image.triplets[0]) == RIDE and image.boxes.tolist() == [RIDER, MOUNT]


def test_a_retrained_model_predicts_without_the_one_that_it_started_from():
    """The score is the one that 0.2.0 gives without its correction."""
    detector = jaxvrd.RelationDetector(FILES / "taught", config={"crops": 0})
    relations = detector(None, jaxvrd.Detections([RIDER, MOUNT], ["person", "horse"]))
    assert next(relation.score for relation in relations if relation[:3] == RIDE) == pytest.approx(0.4903, abs=1e-3)


def test_a_model_that_an_earlier_release_taught_can_be_taught_more(cli, tmp_path):
    taught = shutil.copytree(FILES / "taught", tmp_path / "taught")
    record = load(taught / "config.json")
    record["settings"]["init"] = "ready"
    save(taught / "config.json", record)
    options = "--data", FILES / "coco-relations.json", "--set", "dataset=coco", "steps=2"
    assert f"--set init={taught}" in cli("train", "--workdir", taught, *options, status=2).err
    cli("train", "--workdir", tmp_path / "more", *options, f"init={taught}")
    assert jaxvrd.load_model(tmp_path / "more").metadata.vocabulary == jaxvrd.load_model(taught).metadata.vocabulary


def test_the_reports_that_programs_read_keep_their_keys(cli, tmp_path):
    """jaxvrd only writes these, so today's must have all that the stored ones have."""
    video = FILES.parent / "video"
    data = generate_videos(load(video / "config.json")["settings"]["generated"])
    jaxvrd.evaluate(video, split="train", save_segments=tmp_path / "segments.npz")
    split = "--data", data, "--split", "train"
    cli("sweep", tmp_path / "segments.npz", *split, "--grid", "smoothing=0.1,0.5", "--cross-fit", "-o", tmp_path)
    then, now = load(FILES / "cross_fit.json"), load(tmp_path / "cross_fit.json")
    assert then.keys() <= now.keys() and then["metrics"].keys() <= now["metrics"].keys()

    truth = jaxvrd.read_truth(data, "train")
    jaxvrd.compare({"truth": jaxvrd.score(truth, truth)}).write(tmp_path / "comparison.json")
    then, now = load(FILES / "comparison.json"), load(tmp_path / "comparison.json")
    assert then.keys() <= now.keys() and then["rows"][0].keys() <= now["rows"][0].keys()

    missed = list(csv.DictReader((FILES / "missed.csv").read_text("utf-8-sig").splitlines()))
    assert missed[0].keys() <= set(Miss._fields) and {row["cause"] for row in missed} <= CAUSES.keys()
