"""V-COCO and HICO-DET as published, the three datasets together, and the correction that photographs fit."""

import numpy as np
import pytest
from PIL import Image

import jaxvrd
from jaxvrd import InputError
from jaxvrd.core.arrays import NONE
from jaxvrd.datasets.builders import HicoDet, Vcoco
from jaxvrd.datasets.images import open_images
from jaxvrd.datasets.joint import open_joint
from jaxvrd.datasets.pairs import MultiLabelTable
from jaxvrd.formats.coco import write_detections
from jaxvrd.relations.image.predict import ImagePredictor
from jaxvrd.vision.siglip import weights as siglip
from tests.helpers import save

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
            {"subject": item(*own[:2]), "predicate": predicates.index(own[2]), "object": item(*own[3:])} for own in rows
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
        [own.source for own in dataset.split("train")], [len(own.boxes) for own in dataset.split("train")]
    )
    (pairs, labels), found = table.load(rows), {}
    for source, ends, own in zip(sources[rows[:, 0]], pairs.classes, labels, strict=True):
        judged = {name: int(label) for name, label in zip(names.predicates, own, strict=True) if label != NONE}
        found.setdefault((source, *(names.objects[end] for end in ends)), []).append(judged)
    assert found[0, "person", "bicycle"][0] == {"ride": 1, "sit on": 1, "look at": 0, "talk on": 0, "cut with": 0}
    # HICO-DET's two boxes of the rider are one, and V-COCO has the say on `ride` for a person and a bicycle.
    assert found[1, "person", "bicycle"] == [{"straddle": 1}, {"straddle": 0}]
    assert found[2, "person", "bicycle"] == [{"on": 1, "next to": 0}]
    assert found[2, "bicycle", "tree"] == [{"on": 0, "next to": 1, "ride": 0}]
    assert {subject for source, subject, _ in found if source < 2} == {"person"}


def test_photographs_are_left_out_and_fit_the_correction(data, monkeypatch, cli):
    """In the photographs a rider rides only if the picture is bright, which no box shows."""
    folder, scene = data / "photos", jaxvrd.Detections([RIDER, MOUNT], ["person", "bicycle"])
    images = {f"{n:012}.jpg": [("person", RIDER, ["look at", "ride"][n % 2], "bicycle", MOUNT)] for n in range(2, 42)}
    vrd(folder, ["person", "bicycle"], ["ride", "look at"], images)
    write_detections(folder / "boxes.json", dict.fromkeys(images, scene))
    for number, name in enumerate(images):
        Image.new("RGB", (320, 240), (200 * (number % 2), number, 0)).save(folder / name)
    monkeypatch.setenv("JAXVRD_CACHE", str(data / "cache"))
    monkeypatch.setattr(siglip.SiglipEncoder, "describe", lambda _, crops: np.eye(768)[(crops[:, 0, 0, 0] > 99) * 1])
    monkeypatch.setattr(siglip.sentence_vectors(), "_known", {})
    monkeypatch.setattr(
        siglip.TextVectors, "_tower", property(lambda own: lambda texts: np.ones((len(texts), own._dimension)) / 27)
    )
    monkeypatch.setattr("jaxvrd.inference.perception.fetch", lambda *arguments: None)
    monkeypatch.setattr("jaxvrd.inference.perception.as_detector", lambda *_: lambda images: [scene] * len(images))
    monkeypatch.setattr(ImagePredictor, "reads_pixels", True)
    settings = "photographs=photos steps=30 batch_size=16 model.width=8 knowledge.graph=none knowledge.text=false"
    printed = cli("train", "--config", "ready", "--data", data, "--workdir", data / "run", "--set", *settings.split())
    assert "1 training images are among the photographs" in printed.err
    detector = jaxvrd.RelationDetector(data / "run", predicates=["ride"])
    found = (detector(np.full((240, 320, 3), own, np.uint8), scene) for own in (200, 0))
    bright, dark = (next(own.score for own in relations if own.subject == "person") for relations in found)
    assert bright > 0.8 and dark < 0.2
