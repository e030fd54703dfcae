"""The ready model: actions, any class, any predicate, and pixels."""

from dataclasses import replace

import numpy as np
import pytest

from jaxvrd import Detections, InputError, RelationDetector
from jaxvrd.knowledge.predicates import gerund, predicate_forms
from jaxvrd.knowledge.telling import informativeness
from jaxvrd.knowledge.words import predicate_words
from jaxvrd.report.highlights import edges_of, highlights
from tests.helpers import MOUNT, RIDER

RIDING = Detections([RIDER, MOUNT], ["person", "horse"])


def scores(relations, subject=0):
    return {relation.predicate: relation.score for relation in relations if relation.subject_id == subject}


def test_several_predicates_hold_and_the_most_telling_is_shown():
    relations = RelationDetector()(None, RIDING)
    found = scores(relations)
    assert min(found["ride"], found["sit on"], found["on"]) > 0.4
    assert found.get("milk", 0) < 0.05
    assert [edge.text for edge in highlights(edges_of(relations), 400)] == ["person #0 ride horse #1"]


def test_only_people_do_what_only_people_were_judged_for():
    detector = RelationDetector(config={"top": 0})
    assert scores(detector(None, replace(RIDING, labels=["lamp", "horse"]))).get("straddle", 0) < 0.01
    woman = detector(None, replace(RIDING, labels=["Woman", "horse"]))
    assert scores(woman) == pytest.approx(scores(detector(None, RIDING)))


def test_a_second_seat_makes_the_first_less_likely():
    alone, beside = (Detections([RIDER, *[MOUNT] * count], ["person", *["horse"] * count]) for count in (1, 2))
    first, second = (RelationDetector(predicates=["ride"])(None, scene)[0].score for scene in (alone, beside))
    assert second < first - 0.01


def test_predicates_keep_the_callers_words():
    usual = scores(RelationDetector()(None, RIDING))
    found = scores(RelationDetector(predicates=["Riding", "sits on", "on top of", "riding"])(None, RIDING))
    assert found == pytest.approx({"Riding": usual["ride"], "sits on": usual["sit on"], "on top of": usual["on"]})
    assert [gerund(verb) for verb in ("sit on", "lie on", "ride", "swing", "see", "next to", "open")] == [
        "sitting on", "lying on", "riding", "swinging", "seeing", "next to", "opening"
    ]  # fmt: skip
    assert {gerund(verb) for verb in ("carry", "carries", "is carrying")} == {"carrying"}
    assert gerund("around") == "around"
    assert predicate_words("sitting on") >= predicate_words("sit on")
    assert informativeness("watching") == informativeness("watch")
    assert predicate_forms(["carry", "watch"]).keys() >= {"carries", "watches", "carrying", "carried"}
    with pytest.raises(InputError, match="must be names"):
        RelationDetector(predicates=["ride", " "])


def test_named_predicates_in_a_video(video_run):
    frames, given = np.zeros((50, 240, 320, 3), np.uint8), dict.fromkeys(range(0, 50, 7), RIDING)
    assert {relation.predicate for relation in RelationDetector(predicates=["riding"])(frames, given)} == {"riding"}
    assert {relation.predicate for relation in RelationDetector(video_run, predicates=["Left"])(frames, given)} == {
        "Left"
    }
    with pytest.raises(InputError, match="not trained on juggle"):
        RelationDetector(video_run, predicates=["juggle"])


def test_an_untrained_predicate_borrows_from_its_neighbours(weights):
    found = scores(RelationDetector(weights=weights, predicates=["gallop on", "pour into", "sew"])(None, RIDING))
    assert found["gallop on"] > 4 * max(found["pour into"], found["sew"])


def test_an_untrained_class_is_placed_by_its_name(weights):
    detector = RelationDetector(weights=weights)
    assert {"cup", "wine glass", "bottle"} & dict(detector.nearest_classes("mug", 2)).keys()
    assert detector.likely_predicates("person", "hard hat", 1)[0][0] == "wear"
