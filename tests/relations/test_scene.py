"""Scene models: the ready one with a stand-in for SigLIP, a user's own, and teaching from examples."""

import shutil
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest

import jaxvrd
from jaxvrd import Detections, InputError, PatchEncoder, RelationDetector
from jaxvrd.core.arrays import NONE
from jaxvrd.datasets.example_folders import open_examples
from jaxvrd.datasets.scenes import _draw
from jaxvrd.metrics.search import search_metrics
from jaxvrd.relations import features
from jaxvrd.relations.calibration import Calibration
from jaxvrd.relations.scene import predict
from jaxvrd.relations.scene.loss import CANDIDATE, settled
from jaxvrd.vision.load import as_patch_encoder
from jaxvrd.vision.named import _round_robin_order
from jaxvrd.vision.patches import patch_shares
from jaxvrd.vision.siglip.weights import SIGLIP, sentence_vectors
from tests.helpers import MOUNT, RIDER, ROOT, Finder, blank, coco, load, save

RIDING = Detections([RIDER, MOUNT], ["person", "horse"], [0.95, 0.9])
DARK, BRIGHT = (np.full((240, 320, 3), level, np.uint8) for level in (0, 255))


class Brightness(PatchEncoder):
    """Stands in for SigLIP. A bright picture shows a rider, and a dark one someone who only stands."""

    fingerprint = SIGLIP.revision
    cosine = 0.15  # as near as real pictures come to a sentence

    def __init__(self):
        self.seen = []

    def patches(self, images):
        self.seen += [image.shape[:2] for image in images]
        standing, riding = self.sentences(["a photo of a person standing.", "a photo of a person riding a horse."])
        return np.array([np.tile(riding if image.mean() > 100 else standing, (14, 14, 1)) for image in images])

    def pool(self, tokens, shares):
        return self.cosine * super().pool(tokens, shares)

    def sentences(self, texts):
        return sentence_vectors()(texts)


@pytest.fixture
def encoder(monkeypatch):
    encoder = Brightness()
    monkeypatch.setattr(features, "as_patch_encoder", lambda *_: encoder)
    return encoder


def scores(relations):
    return {(found.subject, found.predicate, found.object): found.score for found in relations}


def test_pixels_count_for_every_kind_of_predicate_and_subject(encoder):
    detector = RelationDetector(detector=Finder(RIDING), config={"top": 0, "min_score": 0})
    dark, bright = (scores(detector(image)) for image in (DARK, BRIGHT))
    assert bright["person", "ride", "horse"] > dark["person", "ride", "horse"] + 0.1
    for triplet in (("person", "on", "horse"), ("person", "wear", "horse"), ("horse", "under", "person")):
        assert bright[triplet] != pytest.approx(dark[triplet], rel=0.02)


def test_a_score_does_not_depend_on_the_other_names(encoder):
    more = Detections([RIDER, MOUNT, [135, 28, 180, 60], [0, 0, 60, 200]], [*RIDING.labels, "hat", "tree"])
    more = replace(more, scores=np.append(RIDING.scores, [0.8, 0.7]))
    alone = RelationDetector(predicates=["ride"])(BRIGHT, RIDING)[0]
    assert scores(RelationDetector()(BRIGHT, more))[alone[:3]] == pytest.approx(alone.score, abs=1e-4)


def test_weak_boxes_of_its_classes_leave_a_relations_score_as_it_is(encoder):
    """A short list of classes leaves room for many of them, and a long one for none."""
    boxes = [RIDER, MOUNT, np.add(RIDER, 9), np.add(MOUNT, 7), np.add(MOUNT, 40)]
    crowded = Detections(boxes, ["person", "horse", "person", "horse", "horse"], [0.95, 0.9, 0.1, 0.15, 0.01])
    few, many = (RelationDetector(detector=Finder(each), predicates=["ride"])(DARK) for each in (RIDING, crowded))
    assert [row.score for row in many if (row.subject_id, row.object_id) == (0, 1)] == pytest.approx([few[0].score])


@pytest.mark.slow
def test_padding_and_rounds_change_no_score(encoder, monkeypatch):
    crowd = Detections(np.array([RIDER, MOUNT] * 3) + 20 * np.arange(6)[:, None], ["person", "horse"] * 3)
    before = RelationDetector()(BRIGHT, crowd)
    monkeypatch.setattr(predict, "_USUAL_OBJECTS", 7)
    monkeypatch.setattr(predict, "_PAIRS_PER_ROUND", 11)
    np.testing.assert_allclose(RelationDetector()(BRIGHT, crowd).scores, before.scores, atol=1e-4)


def test_a_relation_that_the_pixels_support_raises_its_weak_object(encoder):
    encoder.cosine = 0.3
    finder = Finder(Detections([RIDER, MOUNT, [0, 0, 20, 20]], ["person", "horse", "kite"], [0.95, 0.04, 0.01]))
    bright, dark = RelationDetector(detector=finder, predicates=["ride"])([BRIGHT, DARK])
    assert bright[0][:3] == ("person", "ride", "horse")
    assert bright[0].score > 0.05  # the least score of an object
    assert bright.objects.labels == ("person", "horse")
    assert bright.objects[1].score == pytest.approx(bright[0].score)
    assert all(found.score < bright[0].score / 2 for found in dark)


def test_weak_boxes_come_in_turns_by_class():
    scores, classes = np.array([0.04, 0.03, 0.02, 0.001, 0.01]), np.array([0, 0, 1, 2, 1])
    assert _round_robin_order(scores, classes).tolist() == [0, 2, 3, 1, 4]


def test_a_box_below_the_least_score_is_no_subject(encoder):
    finder = Finder(Detections([RIDER, MOUNT], ["person", "horse"], [0.4, 0.9]))
    assert "person" in {found.subject for found in RelationDetector(detector=finder)(BRIGHT)}
    strict = RelationDetector(detector=finder, config={"confidence": 0.5})
    assert "person" not in {found.subject for found in strict(BRIGHT)}


def test_one_can_hold_two_things():
    person, cup, phone = [100, 50, 299, 449], [90, 220, 129, 269], [270, 200, 299, 249]
    detector = RelationDetector(predicates=["hold"])
    one = scores(detector(None, Detections([person, cup], ["person", "cup"])))
    two = scores(detector(None, Detections([person, cup, phone], ["person", "cup", "cell phone"])))
    assert two["person", "hold", "cup"] == pytest.approx(one["person", "hold", "cup"], abs=1e-4)
    assert min(two["person", "hold", "cup"], two["person", "hold", "cell phone"]) > 0.3


@pytest.mark.parametrize(("crops", "close_ups"), [(0, None), (1, 0), (3, 2), (9, 4)])
def test_small_people_get_close_ups_within_the_budget(encoder, crops, close_ups):
    small = [[40 * place, 10, 40 * place + 19, 59] for place in range(5)]
    objects = Detections([RIDER, MOUNT, *small], ["person", "horse", *["woman"] * 4, "dog"])
    RelationDetector(config={"crops": crops})(BRIGHT, objects)
    assert [size[0] for size in encoder.seen] == ([] if close_ups is None else [240, *[60] * close_ups])


@pytest.mark.parametrize(("still", "least", "most"), [(0, 29, 31), (4, 4, 7)])
def test_pixels_in_a_video_follow_the_picture_within_the_budget(encoder, still, least, most):
    frames = np.array([BRIGHT] * 100 + [DARK] * 100)
    frames[:, 0, 0, 0] = range(200)  # a sensor's noise, so that no two are equal
    sure = replace(RIDING, scores=np.ones(2))
    between = np.mean([found[0].score for found in RelationDetector(predicates=["ride"])([BRIGHT, DARK], [sure] * 2)])
    encoder.seen.clear()
    settings = {"cuts": False, "association.hysteresis.threshold": float(between), "association.hysteresis.release": 1}
    detector = RelationDetector(predicates=["ride"], config=settings | {"fps": 10, "still": still})
    (relation,) = detector(frames, dict.fromkeys(range(0, 200, 3), sure))
    assert relation.seconds == pytest.approx((0, 10), abs=1.6)
    assert least <= len(encoder.seen) <= most


@pytest.mark.slow
def test_a_users_model_and_encoder_in_one_file_learn_from_pixels(cli, tmp_path):
    """The boxes are the same in every picture, and its colour tells `ride` from `feed`."""
    for split, count in (("train", 24), ("test", 8)):
        names = [f"{split}{number}.png" for number in range(count)]
        content = load(coco(tmp_path / f"{split}.json", [({"file_name": name}, 2) for name in names]))
        for number, record in enumerate(content["annotations"]):
            record["id"] = number
        content["relations"] = [
            {"subject_id": 2 * number, "predicate": ["feed", "ride"][number % 2], "object_id": 2 * number + 1}
            for number in range(count)
        ]
        save(tmp_path / f"{split}.json", content)
        for number, name in enumerate(names):
            blank(tmp_path / name, colour=(220 * (number % 2), number, 90))
    file = shutil.copy(ROOT / "tests/outside/scene_model.py", tmp_path / "mine.py")
    parts = {"model.name": f"{file}:RelationTransformer", "appearance": f"{file}:Colours"}
    settings = [f"{key}={value}" for key, value in parts.items()]
    settings += ["dataset=coco", "steps=200", "batch_size=128", "learning_rate=0.01", "knowledge.graph=none"]
    cli("train", "--config", "scene", "--set", *settings, "--data", tmp_path, "--workdir", tmp_path / "run")
    assert load(tmp_path / "run/metrics.json")["metrics"]["predicate/k=1/R@50"] == 100
    with pytest.raises(InputError, match="never run unasked"):
        RelationDetector(tmp_path / "run")
    detector = RelationDetector(tmp_path / "run", config=parts)
    objects = [Detections([RIDER, MOUNT], ["person", "zebra"], [1, score]) for score in (1, 0.5)]
    sure, doubtful = (relations[0] for relations in detector([tmp_path / "test1.png"] * 2, objects))
    assert (sure.predicate, doubtful.predicate) == ("ride", "ride")
    assert doubtful.score == pytest.approx(sure.score / 2)  # it never met a detector's scores, so they multiply its own


@pytest.mark.slow
def test_examples_teach_the_ready_model_from_pixels(encoder, monkeypatch, tmp_path):
    """The layout is always a rider's. Dark pictures are taught as a new predicate."""
    monkeypatch.setenv("JAXVRD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("jaxvrd.tasks.scene.as_patch_encoder", lambda *_: encoder)
    monkeypatch.setattr("jaxvrd.tasks.scene.cached_detector", lambda *_: lambda picture, patches, classes: RIDING)
    monkeypatch.setitem(vars(sentence_vectors()), "_tower", lambda texts: np.full((len(texts), 768), 768**-0.5))
    for number in range(4):
        blank(tmp_path / f"data/Person, guard, horse/{number}.png", colour=(number, 0, 0))
        blank(tmp_path / f"data/none/{number}.png", colour=(250 - number, 250, 250))
    config = jaxvrd.load_config(
        "retrain", {"dataset": "examples", "steps": 150, "batch_size": 128, "learning_rate": 0.01}
    )
    model = jaxvrd.train(config, tmp_path / "data", tmp_path / "run").model
    dark, bright = map(scores, RelationDetector(model, config={"top": 0})([DARK, BRIGHT], [RIDING] * 2))
    assert dark["person", "guard", "horse"] > 0.5
    assert bright.get(("person", "guard", "horse"), 0) < 0.2
    before = scores(RelationDetector()(BRIGHT, RIDING))
    assert bright["person", "ride", "horse"] == pytest.approx(before["person", "ride", "horse"], abs=0.1)
    other = scores(RelationDetector(model, config={"top": 0})(DARK, replace(RIDING, labels=["person", "truck"])))
    assert other.get(("person", "guard", "truck"), 0) < dark["person", "guard", "horse"]
    kept = [trained.params["scene"]["judge"] for trained in (model, jaxvrd.load_model())]
    assert jax.tree.all(jax.tree.map(partial(np.allclose, atol=1e-4), *kept))
    evaluation = jaxvrd.evaluate(model, split="train", detector=Finder(RIDING))
    assert evaluation.metrics == {"search/mAP": 100, "search/F1": 100}


@pytest.mark.slow
def test_examples_whose_subject_is_not_found_are_counted(cli, monkeypatch, tmp_path):
    def find(picture, patches, classes):
        return RIDING.take(np.array([1])) if "unseen" in picture.name else RIDING

    monkeypatch.setattr("jaxvrd.tasks.scene.cached_detector", lambda *_: find)
    for number, name in enumerate(("seen", "unseen")):
        blank(tmp_path / f"data/person, ride, horse/{name}.png", colour=(number, 0, 0))
    options = "--set", "dataset=examples", "steps=1", "batch_size=32", "--data", tmp_path / "data"
    printed = cli("train", *options, "--workdir", tmp_path / "run").err
    assert "In 1 of 2 examples, such as person, ride, horse/unseen.png" in printed


def test_an_encoder_needs_a_fingerprint():
    class Nameless(PatchEncoder):
        def patches(self, images):
            return np.zeros((len(images), 1, 1, 1))

    with pytest.raises(InputError, match="with a fingerprint"):
        as_patch_encoder(Nameless)


def test_folders_of_examples(tmp_path):
    blank(tmp_path / "person,wear , Hard_Hat/site/a.PNG")
    shutil.copytree(tmp_path / "person,wear , Hard_Hat", tmp_path / "person, wear, vest")
    blank(tmp_path / "None/b.png", colour="red")
    (tmp_path / "None/notes.txt").write_text("")
    dataset = open_examples(tmp_path)
    shown = [sorted(map(dataset.vocabulary.names, image.triplets)) for image in dataset.split("train")]
    assert shown == [[], [("person", "wear", "hard hat"), ("person", "wear", "vest")]]
    blank(tmp_path / "None/c.png")
    with pytest.raises(InputError, match="both a triplet and none"):
        open_examples(tmp_path)
    blank(tmp_path / "None/c.png", colour="green")
    blank(tmp_path / "person ride horse/d.png", colour="blue")
    with pytest.raises(InputError, match="person ride horse: name this folder by its triplet"):
        open_examples(tmp_path)
    with pytest.raises(InputError, match="has no picture or clip of a triplet"):
        open_examples(tmp_path / "None")


@pytest.mark.parametrize(
    "fault", [{"subject_box": [None, 0, 9, 9]}, {"subject_box": ["n/a", 0, 9, 9]}, {"triplet": "eat"}]
)
def test_a_faulty_label_of_an_example_is_refused(fault, tmp_path):
    save(tmp_path / "labels.json", {"a.jpg": {"triplet": ["person", "ride", "horse"]} | fault})
    with pytest.raises(InputError, match=r"labels\.json"):
        open_examples(tmp_path)


def test_a_pair_model_refuses_examples(tmp_path):
    blank(tmp_path / "data/person, ride, horse/a.png")
    with pytest.raises(InputError, match="Only a scene model"):
        jaxvrd.train(jaxvrd.load_config("demo", {"dataset": "examples"}), tmp_path / "data", tmp_path / "run")


def test_the_best_candidate_carries_the_label():
    pairs = np.array([[[0, 2], [0, 3], [1, 2], [1, 4]]])
    labels = np.array([[[CANDIDATE, 1], [CANDIDATE, 0], [CANDIDATE, NONE], [0, 0]]])
    logits = np.array([[[0.0, 0], [2, 0], [1, 0], [9, 0]]])
    assert settled(labels, logits, pairs).tolist() == [[[0, 1], [1, 0], [NONE, NONE], [0, 0]]]


@pytest.mark.parametrize("positives", [0, 3, 15, 39, 40])
def test_drawn_rows_stand_for_all(positives):
    positive = np.arange(40) < positives
    rows, weights = _draw(np.random.default_rng(0), positive, 16)
    assert len(set(rows)) == 16
    assert (weights[positive[rows]].sum(), weights.sum()) == pytest.approx((positives, 40))


def test_the_calibration_recovers_each_kinds_slope_and_offset():
    rng = np.random.default_rng(0)
    logits, trained = rng.normal(0, 3, 40_000), rng.random(40_000) < 0.5
    chances = 1 / (1 + np.exp(-np.where(trained, logits - 1, 0.5 * logits + 1)))
    fitted = Calibration.fit(logits, trained, np.ones(40_000, bool), rng.random(40_000) < chances)
    np.testing.assert_allclose(fitted(logits, trained, True), chances, atol=0.02)


def test_patch_shares():
    shares = patch_shares(np.array([[0.0, 0, 14, 9], [100, 100, 120, 120]]), (40, 20), (2, 4))
    assert shares.tolist() == [[1, 0.5, 0, 0, 0, 0, 0, 0], [0] * 8]


def test_search_metrics():
    found = np.array([[0.9, 0.4], [0.5, 0], [0.2, 0], [0, 0]])
    truth = np.array([[1, 0], [0, 0], [1, 0], [1, 0]], bool)
    assert search_metrics(found, truth) == pytest.approx({"search/mAP": 100 * (1 + 2 / 3) / 3, "search/F1": 100 / 3})
