"""From `detect` through Label Studio's files to a better model."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import jaxvrd
from jaxvrd import Detections, InputError, RelationDetector
from jaxvrd.core.records import Vocabulary
from jaxvrd.datasets.named import image_dataset
from jaxvrd.formats.label_studio import read_export
from jaxvrd.relations.growth import with_more_names
from tests.helpers import MOUNT, RIDER, blank, coco, copied_scenes, load, save

RIDING = Detections([RIDER, MOUNT], ["person", "horse"])


def region(name, label, **value):
    value = {"x": 10, "y": 20, "width": 30, "height": 40, "rectanglelabels": [label]} | value
    return {"id": name, "type": "rectanglelabels", "original_width": 1000, "original_height": 500, "value": value}


def arrow(subject, object_, *labels, direction="right"):
    return {"type": "relation", "from_id": subject, "to_id": object_, "direction": direction, "labels": list(labels)}


def scores(model, objects):
    found = RelationDetector(model, config={"top": 0, "per_pair": 0, "min_score": 0})(None, objects)
    return {relation[:3]: relation.score for relation in found}


def test_an_export_as_label_studio_writes_it(tmp_path):
    boxes = [region("a", "Person"), region("b", "cart", x=30, height=20, rotation=90), region("c", "dog")]
    newest = [
        *boxes,
        arrow("a", "b", "pull", direction="left"),
        arrow("a", "c", "near", direction="bi"),
        arrow("b", "c"),
    ]
    offered = [
        {"result": [*boxes, arrow("a", "b", "ride", "push"), arrow("a", "c", "near"), arrow("a", "gone", "hold")]}
    ]
    reviews = [
        {"result": newest, "updated_at": "2026-02-01T00:00:00Z"},
        {"result": [], "updated_at": "2026-01-01T00:00:00Z"},
        {"result": [], "updated_at": "2026-03-01T00:00:00Z", "was_cancelled": True},
    ]
    tasks = [
        {"data": {"image": "/data/local-files/?d=x/my%20cart.jpg"}, "annotations": reviews, "predictions": offered},
        {"data": {"image": "skipped.jpg"}, "annotations": reviews[2:], "predictions": [7]},
        {"data": {"image": "unseen.jpg"}, "predictions": offered},
    ]
    names, (image,), left_out, _ = read_export(save(tmp_path / "export.json", tasks))
    assert image.name.endswith("/my cart.jpg") and sum(left_out.values()) == 3
    assert image.boxes[:2].tolist() == [[100, 100, 399, 299], [200, 100, 299, 399]]
    true, refuted = ({(s, names.predicates[p], o) for s, p, o in rows.tolist()} for rows in (image.rows, image.refuted))
    assert true == {(1, "pull", 0), (0, "near", 2), (2, "near", 0)} and refuted == {(0, "ride", 1), (0, "push", 1)}
    for content, message in ((tasks[1:], "no task has been reviewed"), ([{"image": "a.jpg", "label": []}], "JSON-MIN")):
        with pytest.raises(InputError, match=message):
            read_export(save(tmp_path / "export.json", content))


@pytest.mark.slow
def test_the_loop(cli, tmp_path):
    """The reviewer finds that each bicycle is a forklift, which the person does not ride but steers."""
    pictures = [blank(tmp_path / f"photos/my {number}.png", colour=(number, 0, 0)) for number in range(6)]
    boxes = coco(
        tmp_path / "boxes.json", [({"file_name": picture.name}, 2) for picture in pictures], ("person", "bicycle")
    )
    cli("detect", *pictures, "--detections", boxes, "--label-studio", tmp_path / "tasks.json", "-o", tmp_path / "out")
    config, tasks = ElementTree.parse(tmp_path / "tasks.xml"), load(tmp_path / "tasks.json")
    assert {"person", "bicycle", "ride"} <= {element.get("value") for element in config.iter()}
    assert re.fullmatch(r"/data/local-files/\?d=pictures/\w+/my%200.png", tasks[0]["data"]["image"])
    for task in tasks[:5]:
        results = task["predictions"][0]["result"]
        results[1]["value"]["rectanglelabels"] = ["forklift"]
        ride = next(item for item in results if "ride" in item.get("labels", ()))
        ride["labels"] = [*set(ride["labels"]) - {"ride"}, "steer"]
        task |= {"annotations": [{"result": results}], "predictions": [1]}
    export = save(tmp_path / "export.json", tasks)
    assert read_export(export).images[0].boxes.tolist() == [RIDER, MOUNT]

    options = (
        "--set",
        "dataset=label_studio",
        "init=ready",
        "steps=200",
        "--data",
        export,
        "--workdir",
        tmp_path / "run",
    )
    assert "1 tasks that nobody reviewed are left out" in cli("train", *options).err
    model, ready = jaxvrd.load_model(tmp_path / "run"), jaxvrd.load_model()
    assert model.metadata.vocabulary == Vocabulary(
        (*ready.metadata.vocabulary.objects, "forklift"), (*ready.metadata.vocabulary.predicates, "steer")
    )
    driving = Detections([RIDER, MOUNT], ["person", "forklift"])
    after, before = scores(model, driving), scores(ready, driving)
    assert after["person", "steer", "forklift"] > 0.8 and after["person", "ride", "forklift"] < 0.1
    assert before["person", "ride", "forklift"] > 0.1
    after, before = scores(model, RIDING), scores(ready, RIDING)
    assert after["person", "steer", "horse"] < 0.4
    assert all(abs(after[key] - score) < 0.2 for key, score in before.items())
    assert "Resuming scene from step 200" in cli("train", "--config", tmp_path / "run", "--set", "steps=202").err


@pytest.mark.slow
def test_growing_changes_no_old_answer():
    ready = jaxvrd.load_model()
    model = with_more_names(ready, Vocabulary(("forklift", "worker"), ("steer", "tow")))
    for labels in (["person", "horse"], ["worker", "forklift"], ["person", "camel"]):
        after, before = (scores(candidate, Detections([RIDER, MOUNT], labels)) for candidate in (model, ready))
        assert {key: after[key] for key in before} == pytest.approx(before, abs=2e-3)


@pytest.mark.slow
def test_starting_from_a_workdir(image_run, tmp_path):
    config = jaxvrd.load_config("vrd_kg", {"init": image_run, "steps": 20, "batch_size": 32, "learning_rate": 1e-4})
    run = jaxvrd.train(config, copied_scenes(tmp_path / "data"), tmp_path / "run")
    start = load(image_run / "metrics.json")["metrics"]["predicate/k=1/R@50"]
    assert run.model.config.model.width == 32 and run.metrics["predicate/k=1/R@50"] == pytest.approx(start, abs=4)


@pytest.mark.slow
def test_a_retrained_model_is_scored_on_its_datasets_predicates_as_they_are_spelled(tmp_path):
    content = load(coco(tmp_path / "train.json", [({"file_name": "a.png"}, 2)], ("person", "horse")))
    for number, record in enumerate(content["annotations"]):
        record["id"] = number
    content["relations"] = [{"subject_id": 0, "predicate": "feeding", "object_id": 1}]
    for split in ("train", "test"):
        save(tmp_path / f"{split}.json", content)
    run = jaxvrd.train(jaxvrd.load_config("retrain", {"dataset": "coco", "steps": 1}), tmp_path, tmp_path / "run")
    assert run.metrics["predicate/k=1/R@50"] == 100
    assert jaxvrd.evaluate(run.model, preset="detect").metrics["predicate/k=1/R@50"] == 0  # it answers `ride`


def test_coco_boxes_with_relations(tmp_path):
    content = load(coco(tmp_path / "train.json", [({"file_name": "a.png"}, 2), ({"file_name": "b.png"}, 1)]))
    for number, record in enumerate(content["annotations"]):
        record["id"] = 10 + number
        del record["score"]
    content["relations"] = [{"subject_id": 10, "predicate": "ride", "object_id": 11}]
    dataset = image_dataset("coco", save(tmp_path / "train.json", content).parent)
    first, second = dataset.split("train")
    assert dataset.vocabulary.names(first.triplets[0]) == ("person", "ride", "zebra") and not len(second.rows)
    np.testing.assert_array_equal(first.boxes, [RIDER, MOUNT])
    for identity, message in ((12, "two boxes of one image"), (99, "ids of annotations")):
        content["relations"][0]["object_id"] = identity
        with pytest.raises(InputError, match=f"relation 0: .*{message}"):
            image_dataset("coco", save(tmp_path / "train.json", content))
