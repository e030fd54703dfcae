"""V-COCO and HICO-DET as published, the three datasets together, and the photographs that join them."""

from collections import defaultdict

import numpy as np
import pytest

import jaxvrd
from jaxvrd import InputError
from jaxvrd.core.arrays import NONE
from jaxvrd.datasets.builders import HicoDet, Vcoco
from jaxvrd.datasets.images import open_images
from jaxvrd.datasets.joint import open_joint
from jaxvrd.datasets.labelling import Labelling, Objects
from jaxvrd.datasets.pairs import MultiLabelTable
from tests.helpers import Finder, blank, coco, save

RIDER, MOUNT, AWAY = [130, 30, 190, 170], [70, 100, 270, 230], [400, 100, 600, 230]


def vcoco(names):
    record = {"boxes_h": [RIDER] * 3, "boxes_o": [MOUNT, MOUNT, RIDER], "actions": [0, 1, 2], "objects": [2, 2, 1]}
    return {
        "annotations": [record | {"file_name": name} for name in names],
        "classes": ["ride instr", "sit instr", "look obj", "talk_on_phone instr", "cut instr"],
        "objects": ["background", "person", "bicycle"],
    }


def vrd(folder, objects, predicates, images):
    """`images` has rows of (class, box, predicate, class, box)."""

    def item(label, box):
        return {"category": objects.index(label), "bbox": [box[1], box[3], box[0], box[2]]}

    save(folder / "objects.json", objects)
    save(folder / "predicates.json", predicates)
    records = {
        name: [
            {"subject": item(*row[:2]), "predicate": predicates.index(row[2]), "object": item(*row[3:])} for row in rows
        ]
        for name, rows in images.items()
    }
    save(folder / "annotations_train.json", records)


@pytest.fixture
def data(tmp_path):
    save(tmp_path / "vcoco/instances_vcoco_trainval.json", vcoco(["COCO_val2014_000000000001.jpg"]))
    save(tmp_path / "vcoco/instances_vcoco_test.json", vcoco(["COCO_val2014_000000000002.jpg"]))
    again = [131, 31, 191, 171]
    record = {"boxes_h": [RIDER, again, RIDER], "boxes_o": [MOUNT, MOUNT, AWAY], "verb": [0, 2, 1], "object": [0, 0, 0]}
    empty = {key: [] for key in record}
    hico = {"annotation": [record, empty], "filenames": ["h1.jpg", "h2.jpg"], "objects": ["bicycle", "person"]}
    save(tmp_path / "hico/instances_test2015.json", hico | {"verbs": ["ride", "no_interaction", "straddle"]})
    rows = [("person", RIDER, "on", "bike", MOUNT), ("bike", MOUNT, "beside", "tree", AWAY)]
    vrd(tmp_path / "vrd", ["person", "bike", "tree"], ["on", "beside", "ride"], {"v.jpg": rows})
    return tmp_path


def rows_of(dataset, image):
    return sorted(dataset.vocabulary.names(triplet) for triplet in image.triplets)


def test_the_published_files(data):
    dataset = open_images("vcoco", data / "vcoco")
    assert dataset.vocabulary.predicates == ("ride", "sit on", "look at", "talk on", "cut with")
    (image,) = dataset.split("test")
    assert rows_of(dataset, image) == [("person", "ride", "bicycle"), ("person", "sit on", "bicycle")]
    assert image.boxes.tolist() == [[130, 30, 189, 169], [70, 100, 269, 229]]
    source = HicoDet(data / "hico").prepare_quietly().as_data_source(split="test")
    assert sorted(len(source[row]["relations"]) for row in range(len(source))) == [0, 3]
    assert open_images("hico", data / "hico").split("test")[0].boxes[0].tolist() == [129, 29, 189, 169]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"actions": [0]}, "equally long"), ({"objects": [2, 2, 9]}, "9 is no index"), ({"file_name": 3}, "name")],
)
def test_a_bad_record_is_named(change, message, tmp_path):
    content = vcoco(["a.jpg"])
    content["annotations"][0] |= change
    with pytest.raises(InputError, match=f"annotation 0: .*{message}"):
        Vcoco(save(tmp_path / "instances_vcoco_test.json", content).parent).prepare_quietly()


def test_each_dataset_judges_only_what_it_looked_for(data):
    dataset = open_joint(data)
    table, names = MultiLabelTable(dataset), dataset.vocabulary
    assert "bike" not in names.objects and "no interaction" not in names.predicates
    rows = np.unique(table.sample(np.random.default_rng(0), 4000, negatives=3), axis=0)
    sources = np.repeat(
        [image.source for image in dataset.split("train")], [len(image.boxes) for image in dataset.split("train")]
    )
    (pairs, labels), found = table.load(rows), {}
    for source, ends, pair_labels in zip(sources[rows[:, 0]], pairs.classes, labels, strict=True):
        judged = {name: int(label) for name, label in zip(names.predicates, pair_labels, strict=True) if label != NONE}
        found.setdefault((source, *(names.objects[end] for end in ends)), []).append(judged)
    assert found[0, "person", "bicycle"][0] == {"ride": 1, "sit on": 1, "look at": 0, "talk on": 0, "cut with": 0}
    # HICO-DET's two boxes of the rider are one, and V-COCO has the say on `ride` for a person and a bicycle.
    assert found[1, "person", "bicycle"] == [{"straddle": 1}, {"straddle": 0}]
    assert found[2, "person", "bicycle"] == [{"on": 1, "next to": 0}]
    assert found[2, "bicycle", "tree"] == [{"on": 0, "next to": 1, "ride": 0}]
    assert {subject for source, subject, _ in found if source < 2} == {"person"}


def test_each_scene_is_judged_as_its_pairs_are(data):
    dataset = open_joint(data)
    labelling, names, found = Labelling(dataset, np.ones(len(dataset.vocabulary.objects), bool)), dataset.vocabulary, {}
    for image in dataset.split("train"):
        _, scene, labels, _ = labelling.annotated(image)
        for ends, row in zip(scene.labels[scene.pairs], labels.tolist(), strict=True):
            judged = {
                names.predicates[p]: label for p, label in zip(scene.predicates, row, strict=True) if label != NONE
            }
            found.setdefault((image.source, *(names.objects[end] for end in ends)), []).append(judged)
    assert found[0, "person", "bicycle"][0] == {"ride": 1, "sit on": 1, "look at": 0, "talk on": 0, "cut with": 0}
    assert {"straddle": 1} in found[1, "person", "bicycle"]  # V-COCO has the say on `ride`
    assert found[2, "bicycle", "tree"] == [{"on": 0, "next to": 1, "ride": 0}]
    assert {subject for source, subject, _ in found if source < 2} == {"person"}


def test_things_and_false_people_do_no_action(data):
    dataset = open_joint(data)
    names = dataset.vocabulary
    person, bicycle = names.objects.index("person"), names.objects.index("bicycle")
    image = next(image for image in dataset.split("train") if image.source == 0)
    boxed = Objects(np.array([RIDER, MOUNT], float), np.ones(2), np.array([person, bicycle]))
    found = Objects(np.array([RIDER, MOUNT, MOUNT], float), np.ones(3), np.array([person, bicycle, person]))
    labelling = Labelling(dataset, np.arange(len(names.objects)) == person)
    _, scene, labels, _ = labelling.of_bystanders(image, found, np.ones(3, bool), boxed)
    ride, talk = (list(scene.predicates).index(names.predicates.index(name)) for name in ("ride", "talk on"))
    assert scene.pairs[:, 0].tolist() == [1, 1, 2, 2]
    assert labels[:, talk].tolist() == [0, 0, 0, 0]
    assert labels[:, ride].tolist() == [NONE, NONE, 0, 0]  # VRD judges `ride` for a bicycle too


def test_the_ready_recipe_learns_from_boxes_annotations_and_examples(data, monkeypatch, cli):
    """In the photographs a rider rides only if the picture is red. In the examples, green ones show `wash`."""
    folder, scene = data / "photos", jaxvrd.Detections([RIDER, MOUNT], ["person", "bicycle"], [0.9, 0.06])
    images = {f"{n:012}.jpg": [("person", RIDER, ["look at", "ride"][n % 2], "bicycle", MOUNT)] for n in range(2, 42)}
    vrd(folder, ["person", "bicycle"], ["ride", "sit on", "look at", "talk on", "cut with"], images)
    for number, name in enumerate(images):
        blank(folder / name, colour=(200 * (number % 2), number, 60))
    for number in range(12):
        blank(data / f"examples/person, wash, bicycle/{number}.png", colour=(number, 200, 60))
        blank(data / f"examples/none/{number}.png", colour=(number, 0, 60))
        blank(data / f"others/person, juggle, bicycle/{number}.png", colour=(number, 0, 250))
    boxes = [({"file_name": name}, 2) for name in images]
    coco(folder / "boxes.json", boxes, ("person", "bicycle"))
    monkeypatch.setattr("jaxvrd.tasks.scene.cached_detector", lambda *_: lambda picture, patches, classes: scene)
    encoder = "tests.outside.scene_model:Colours"
    settings = f"appearance={encoder} photographs=photos,examples zero_shot=others scored=false"
    settings += " least_pictures=20 steps=250 batch_size=256 learning_rate=0.02"
    settings += " model.width=8 model.region_width=16 knowledge.graph=none class_dropout=0 predicate_dropout=0"
    cli("train", "--config", "ready", "--data", data, "--workdir", data / "run", "--set", *settings.split())
    detector = jaxvrd.RelationDetector(data / "run", Finder(scene), config={"appearance": encoder})

    def scores(colour):
        relations = detector(np.full((240, 320, 3), colour, np.uint8))
        return defaultdict(float, {found.predicate: found.score for found in relations if found.subject == "person"})

    red, dark, green = scores((200, 20, 60)), scores((0, 20, 60)), scores((0, 200, 60))
    assert min(red["ride"], green["wash"]) > 0.6  # far above the bicycle's own score
    assert max(dark["ride"], dark["wash"]) < 0.3
    metadata = detector.model.metadata
    scoped = {metadata.vocabulary.predicates[row] for scope in metadata.scopes for row in scope.predicates}
    assert set(metadata.vocabulary.predicates) - scoped == {"juggle"}
    probes = dict(
        zip(metadata.vocabulary.predicates, detector.model.params["scene"]["probes"]["kernel"].T, strict=True)
    )
    assert probes["wash"].any()
    assert not probes["straddle"].any()
