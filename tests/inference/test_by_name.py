"""The ready model: actions, any class, any predicate, and pixels."""

from dataclasses import replace

import numpy as np
import pytest

from jaxvrd import Detections, InputError, RelationDetector
from jaxvrd.formats import wordnet
from jaxvrd.knowledge.lexicon import choose_senses, lineage
from jaxvrd.knowledge.spellings import gerund, predicate_forms
from jaxvrd.knowledge.telling import tellingness
from jaxvrd.knowledge.words import predicate_words
from jaxvrd.relations.image.predict import ImagePredictor
from jaxvrd.report.highlights import edges_of, highlights
from jaxvrd.vision.owlvit.weights import name_vectors
from jaxvrd.vision.siglip.weights import SiglipEncoder, sentence_vectors
from tests.helpers import MOUNT, RIDER

RIDING = Detections([RIDER, MOUNT], ["person", "horse"])


def scores(relations, subject=0):
    return {own.predicate: own.score for own in relations if own.subject_id == subject}


def test_several_predicates_hold_and_the_most_telling_is_shown():
    relations = RelationDetector()(None, RIDING)
    found = scores(relations)
    assert min(found["ride"], found["sit on"], found["on"]) > 0.4 and found.get("milk", 0) < 0.05
    assert [edge.text for edge in highlights(edges_of(relations), 400)] == ["person #0 ride horse #1"]


def test_only_people_do_what_only_people_were_judged_for():
    detector = RelationDetector(config={"top": 0})
    assert scores(detector(None, replace(RIDING, labels=["lamp", "horse"]))).get("straddle", 0) == 0
    woman = detector(None, replace(RIDING, labels=["Woman", "horse"]))
    assert scores(woman) == pytest.approx(scores(detector(None, RIDING)))


def test_a_second_seat_makes_the_first_less_likely():
    alone, beside = (Detections([RIDER, *[MOUNT] * count], ["person", *["horse"] * count]) for count in (1, 2))
    first, second = (RelationDetector(predicates=["ride"])(None, own)[0].score for own in (alone, beside))
    assert second < first - 0.2


def test_predicates_keep_the_callers_words():
    own = scores(RelationDetector()(None, RIDING))
    found = scores(RelationDetector(predicates=["Riding", "sits on", "on top of", "riding"])(None, RIDING))
    assert found == pytest.approx({"Riding": own["ride"], "sits on": own["sit on"], "on top of": own["on"]})
    assert [gerund(own) for own in ("sit on", "lie on", "ride", "swing", "see", "next to", "open")] == [
        "sitting on", "lying on", "riding", "swinging", "seeing", "next to", "opening"
    ]  # fmt: skip
    assert {gerund(own) for own in ("carry", "carries", "is carrying")} == {"carrying"} and gerund("around") == "around"
    assert predicate_words("sitting on") >= predicate_words("sit on") and tellingness("watching") == tellingness(
        "watch"
    )
    assert predicate_forms(["carry", "watch"]).keys() >= {"carries", "watches", "is carrying"}
    with pytest.raises(InputError, match="must be names"):
        RelationDetector(predicates=["ride", " "])


def test_named_predicates_in_a_video(video_run):
    frames, given = np.zeros((50, 240, 320, 3), np.uint8), dict.fromkeys(range(0, 50, 7), RIDING)
    assert {own.predicate for own in RelationDetector(predicates=["riding"])(frames, given)} == {"riding"}
    assert {own.predicate for own in RelationDetector(video_run, predicates=["Left"])(frames, given)} == {"Left"}
    with pytest.raises(InputError, match="not trained on juggle"):
        RelationDetector(video_run, predicates=["juggle"])


def test_an_untrained_predicate_borrows_from_its_neighbours(weights):
    found = scores(RelationDetector(weights=weights, predicates=["gallop on", "pour into", "sew"])(None, RIDING))
    assert found["gallop on"] > 4 * max(found["pour into"], found["sew"])


def test_text_chooses_the_sense_without_wordnet_installed(weights, monkeypatch):
    monkeypatch.setattr(wordnet, "read_wordnet", None)
    names = ["hard hat", "crane", "mug", "safety vest", "nurse", "zzyzx"]
    kinds = dict(zip(names, map(lineage, choose_senses(names, name_vectors(weights))), strict=True))
    assert [name for name in names if "person.n.01" in kinds[name]] == ["nurse"] and not kinds["zzyzx"]
    detector = RelationDetector(weights=weights)
    assert {"cup", "wine glass", "bottle"} & dict(detector.nearest_classes("mug", 2)).keys()
    assert detector.likely_predicates("person", "hard hat", 1)[0][0] == "wear"


@pytest.fixture
def crops(monkeypatch):
    """SigLIP's stand-in sees a rider in a bright crop, and the opposite in a dark one. Lists the crops' brightness."""
    seen, rider = [], sentence_vectors()(["a photo of a person riding a horse."])

    def describe(self, pixels):
        seen.extend(pixels.mean((1, 2, 3)))
        return rider * np.where(pixels.mean((1, 2, 3))[:, None] > 100, 0.15, -0.5)

    monkeypatch.setattr(ImagePredictor, "reads_pixels", True)
    monkeypatch.setattr(SiglipEncoder, "describe", describe)
    monkeypatch.setattr("jaxvrd.inference.perception.fetch", lambda *arguments: None)
    return seen


def test_pixels_correct_the_best_pairs_within_the_budget(crops):
    places = np.arange(5)[:, None, None] * np.array([400, 0, 400, 0])
    riders = Detections((places + np.array([RIDER, MOUNT])).reshape(-1, 4), ["person", "horse"] * 5)
    image = np.zeros((240, 2000, 3), np.uint8)
    detector = RelationDetector(predicates=["ride"], config={"crops": 3, "min_score": 0})

    def rides(pixels):
        return np.sort(
            [
                own.score
                for own in detector(pixels, riders)
                if own.object_id == own.subject_id + 1 and own.subject == "person"
            ]
        )

    blind, dark, bright = rides(None), rides(image), rides(image + 255)
    assert len(crops) == 2 * 3 and dark[2] < blind[0] - 0.2 and bright[2] > blind[4]
    assert [*dark[3:], *bright[:2]] == pytest.approx([blind.mean()] * 4, abs=0.03)


@pytest.mark.parametrize(("still", "least", "most"), [(0, 15, 23), (4, 2, 2)])
def test_pixels_in_a_video_follow_the_picture_within_the_budget(crops, still, least, most):
    frames = np.zeros((200, 240, 320, 3), np.uint8)
    frames[:100] = 255
    settings = {"cuts": False, "association.hysteresis.threshold": 0.6, "association.hysteresis.release": 0.9}
    detector = RelationDetector(predicates=["ride"], config=settings | {"fps": 10, "still": still})
    (relation,) = detector(frames, dict.fromkeys(range(0, 200, 3), RIDING))
    assert relation.seconds == pytest.approx((0, 10), abs=1.6) and least <= len(crops) <= most


def test_a_real_photograph_with_no_options(real, weights):
    relations = RelationDetector(weights=weights)(real / "vcoco-photos/sg_train_images/000000003553.jpg")
    assert ("person", "skateboard on", "skateboard") in [own[:3] for own in relations[:3]]
