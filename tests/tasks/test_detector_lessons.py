"""Teaching the detector, with a stand-in that takes every yellow patch for a sports ball."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import jaxvrd
from jaxvrd import Detections, RelationDetector
from jaxvrd.core.geometry import to_xywh
from tests import colours
from tests.helpers import ROOT, load, parameters, save

NAME = "安全帽"  # which no network understands


def worker(x):
    return [("person", (x, 100, x + 79, 349)), ("sports ball", (x + 15, 70, x + 64, 109))]


def write_coco(folder, split, places, names=("person", NAME), related=False, boxed=(0, 1)):
    content = {"images": [], "annotations": [], "categories": [{"id": n, "name": name} for n, name in enumerate(names)]}
    for x in places:
        colours.save(colours.picture(worker(x)), folder / f"{x}.png")
        content["images"].append({"id": x, "file_name": f"{x}.png", "width": 600, "height": 400})
        for kind in boxed if x != places[0] else (0, 1):
            box = to_xywh(np.array(worker(x)[kind][1])).tolist()
            content["annotations"].append({"id": 2 * x + kind, "image_id": x, "category_id": kind, "bbox": box})
        if related:
            content.setdefault("relations", []).append(
                {"subject_id": 2 * x, "predicate": "don", "object_id": 2 * x + 1}
            )
    return save(folder / f"{split}.json", content)


def scores(model, detr=None, **names):
    found = RelationDetector(model, colours.colour_detector(detr=detr), **names)(colours.picture(worker(333))).objects
    return {label: max(each.score for each in found if each.label == label) for label in found.labels}


def teach(cli, data, workdir, *settings):
    return cli("train", "--set", "dataset=coco", "steps=5", *settings, "--data", data, "--workdir", workdir)


@pytest.mark.slow
def test_boxes_alone_teach_a_class_and_leave_the_relations_as_they_were(cli, tmp_path):
    write_coco(tmp_path / "data", "train", range(20, 500, 20))
    write_coco(tmp_path / "data", "test", [111, 222])
    printed = teach(cli, tmp_path / "data", tmp_path / "run")
    assert "only the detector is taught" in printed.err
    result = load(tmp_path / "run/metrics.json")
    assert result["metrics"]["objects/AP50"] == 100
    assert result["baselines"]["by name alone"]["objects/AP50"] < 60

    before, after = scores("ready"), scores(tmp_path / "run")
    assert before["sports ball"] > 0.7 > 0.3 > after.get("sports ball", 0)
    assert min(after[NAME], after["person"]) > 0.7
    assert scores(tmp_path / "run", classes=[NAME]) == {NAME: pytest.approx(after[NAME])}
    riding = Detections([[130, 30, 189, 169], [70, 100, 269, 229]], ["person", "horse"])
    old, new = (RelationDetector(model)(None, riding) for model in ("ready", tmp_path / "run"))
    np.testing.assert_allclose(new.scores, old.scores, atol=1e-4)

    first = parameters(tmp_path / "run")
    teach(cli, tmp_path / "data", tmp_path / "run")
    np.testing.assert_array_equal(parameters(tmp_path / "run"), first)


@pytest.mark.slow
def test_a_taught_class_overrules_detr_and_outlasts_the_next_lesson(cli, tmp_path):
    teach(cli, write_coco(tmp_path / "a", "train", range(20, 500, 20), related=True), tmp_path / "first")
    ball = Detections([worker(333)[1][1]], ["sports ball"], [0.99])
    detr = SimpleNamespace(classes=("sports ball",), detect=lambda images, least: [ball])
    detr.at_size = lambda size: detr
    assert scores("ready", detr)["sports ball"] > 0.7 > 0.3 > scores(tmp_path / "first", detr).get("sports ball", 0)

    others = write_coco(tmp_path / "b", "train", range(20, 500, 20), ("Workers", "person"), boxed=[0])
    content = load(others)
    save(others, content | {"annotations": [box for box in content["annotations"] if box["category_id"] == 0]})
    teach(cli, others, tmp_path / "second", f"init={tmp_path / 'first'}")
    assert min(scores(tmp_path / "second", classes=["worker", NAME]).values()) > 0.7
    assert "don" in jaxvrd.load_model(tmp_path / "second").metadata.vocabulary.predicates


def test_a_class_that_was_boxed_only_here_and_there_is_not_unlearned(cli, tmp_path):
    printed = teach(cli, write_coco(tmp_path / "data", "train", range(20, 500, 20), boxed=[1]), tmp_path / "run")
    assert "have no box, for: person." in printed.err
    assert scores(tmp_path / "run")["person"] >= scores("ready")["person"]


def test_corrections_in_label_studio_find_their_pictures(cli, tmp_path):
    """The originals have one name, and are gone."""
    for x in range(20, 300, 20):
        colours.save(colours.picture(worker(x)), tmp_path / f"photos/{x}/IMG_0001.png")
    options = "--detector", "tests.colours:DETECTOR", "--no-draw", "-o", tmp_path / "out"
    cli("detect", tmp_path / "photos", "--label-studio", tmp_path / "tasks.json", *options)
    shutil.rmtree(tmp_path / "photos")
    tasks = load(tmp_path / "tasks.json")
    for task in tasks:
        regions = [result for result in task["predictions"][0]["result"] if result["type"] != "relation"]
        for region in regions:
            if region["value"]["rectanglelabels"] == ["sports ball"]:
                region["value"]["rectanglelabels"] = ["hard hats"]
        task["annotations"] = [{"result": regions}]
    cli("train", "--data", save(tmp_path / "export.json", tasks), "--workdir", tmp_path / "run")
    assert scores("ready", classes=["hard hat"]).get("hard hat", 0) < 0.1
    assert scores(tmp_path / "run", classes=["hard hat"])["hard hat"] > 0.5


def test_boxes_that_can_teach_nothing_are_refused(cli, tmp_path):
    data = write_coco(tmp_path / "data", "train", [20, 40])
    options = "--set", "dataset=coco", "--data", data, "--workdir", tmp_path / "run"
    assert "train without --config" in cli("train", "--config", "vrd_kg", *options, status=2).err
    for picture in data.parent.glob("*.png"):
        picture.unlink()
    assert "their pictures in or below" in cli("train", *options, status=2).err
    assert not (tmp_path / "run").exists()


def test_the_stored_lessons_still_find_their_class():
    assert scores(ROOT / "tests/stored/format3/files/lessons")[NAME] > 0.7
