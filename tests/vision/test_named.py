"""Objects by name, with stand-ins for the two networks."""

from types import SimpleNamespace

import numpy as np
import pytest

from jaxvrd import Detections, InputError, RelationDetector
from jaxvrd.formats import weights as downloads
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.knowledge.names import names_for
from jaxvrd.vision.detr.weights import DETR
from jaxvrd.vision.keyframes import KeyframeDetector
from jaxvrd.vision.named import NamedDetector
from jaxvrd.vision.owlvit.weights import OWLVIT, name_vectors
from jaxvrd.vision.queries import base_classes
from jaxvrd.vision.sightings import Sighting, class_logits
from jaxvrd.vision.siglip.weights import SIGLIP
from tests.outside.detector import find_riders

IMAGE = np.zeros((400, 600, 3), np.uint8)
PERSON, HAT, TRUCK, LEG = [100, 50, 199, 349], [120, 50, 179, 99], [300, 100, 579, 329], [20, 300, 39, 379]
COCO = list(everyday_classes())[:80]


def detector_of(wanted, detr, owlvit, detr_classes=COCO, weights=""):
    """`detr()` gives DETR's objects, and `owlvit()` a box and {name: logit} for each proposal."""
    passes = []

    class StandIn(NamedDetector):
        def sightings(self, images):
            passes.append(len(images))
            boxes = np.array([box for box, _ in owlvit()], float)
            logits = np.array([[named.get(name, -9.0) for name in self.queries.names] for _, named in owlvit()])
            return [Sighting(boxes, logits, class_logits(logits, self.queries), 400 * 600)] * len(images)

    network = SimpleNamespace(detect=lambda images, least: [detr() for _ in images], classes=detr_classes, sizes=[])
    network.scaling = SimpleNamespace(shorter=448)
    network.at_size = lambda size: network.sizes.append(size) or network
    return StandIn(None, name_vectors(weights), network, tuple(wanted)), passes


def keyframes_of(detector):
    return KeyframeDetector(detector, lambda image: None, weak=False)


def scores(detector):
    (found,) = detector([IMAGE])
    return dict(zip(found.labels, found.scores.tolist(), strict=True))


def test_owlvit_confirms_detr_and_finds_the_rest():
    known = Detections([PERSON, LEG], ["person", "remote"], [0.98, 0.98])
    seen = [(PERSON, {"person": -1.0}), (HAT, {"hat": -1.0}), (TRUCK, {"truck": -1.0})]
    found = scores(detector_of(list(everyday_classes()), lambda: known, lambda: seen)[0])
    assert min(found["person"], found["hat"]) > 0.7
    assert found["hat"] > found["truck"] > 0.3
    assert found.get("remote", 0) < 0.1


def test_a_short_list_does_not_claim_every_object():
    def forklift(**others):
        seen = [(TRUCK, {"forklift": -2.5, **others})]
        return scores(detector_of(["forklift"], lambda: Detections([], []), lambda: seen)[0]).get("forklift", 0)

    assert forklift(tractor=0.5) < 0.1
    assert forklift() > 0.5


def test_names_are_given_back_as_asked():
    known = Detections([PERSON, TRUCK, LEG], ["person", "bicycle", "dog"], [0.99] * 3)
    seen = [(PERSON, {"person": 0.0}), (TRUCK, {"bicycle": 0.0}), (LEG, {"dog": 0.0})]
    assert scores(detector_of(["bike", "animal"], lambda: known, lambda: seen)[0]).keys() == {"bike", "animal"}
    assert names_for(["hot dog", "teddy bear", "dog", "bear"], ["animal", "Dog"]) == {"dog": 1, "bear": 0}
    assert not names_for(["car"], ["red car", "blue car"])
    relations = RelationDetector(detector=find_riders, classes=["People", "animal"])(IMAGE)
    assert relations.objects.labels == ("People", "animal")


def test_between_keyframes_a_hat_moves_with_its_wearer():
    shift = np.zeros(4)
    detector, passes = detector_of(
        ["person", "hat"],
        lambda: Detections([PERSON + shift], ["person"], [0.99]),
        lambda: [(PERSON + shift, {"person": -1.0}), (HAT + shift, {"hat": -1.0})],
    )
    frames = keyframes_of(detector)
    for frame in range(11):
        (found,) = frames([IMAGE], [frame / 3])
        assert found.scores.min() > 0.7
        np.testing.assert_allclose(found.boxes[found.labels.index("hat")], HAT + shift)
        shift += (30, 0, 30, 0)
    assert len(passes) == 3
    for frame in range(11, 24):  # nothing moves any more
        frames([IMAGE], [frame / 3])
    assert len(passes) == 4


def test_an_object_takes_the_narrower_name_only_if_that_is_likely(weights):
    known = Detections([PERSON, TRUCK], ["person"] * 2, [0.99] * 2)
    seen = [(PERSON, {"person": 0.0, "woman": 0.0}), (TRUCK, {"person": 0.0, "woman": -3.0})]
    (found,) = detector_of(["person", "woman"], lambda: known, lambda: seen, weights=weights)[0]([IMAGE])
    assert {each.label: each.box.tolist() for each in found} == {"woman": PERSON, "person": TRUCK}
    assert len(found) == 2
    assert found.scores.min() > 0.75


def test_an_everyday_kind_replaces_its_class_only_if_it_was_asked_for():
    known, seen = Detections([TRUCK], ["boat"], [0.99]), [(TRUCK, {"boat": -0.5, "kayak": 0.0})]
    assert scores(detector_of([], lambda: known, lambda: seen)[0]).keys() == {"boat", "kayak"}
    assert scores(detector_of(["boat", "kayak"], lambda: known, lambda: seen)[0]).keys() == {"kayak"}


def test_a_phrase_finds_its_head_and_not_its_other_noun(weights):
    known = Detections([PERSON], ["person"], [0.99])
    seen = [(PERSON, {"person": 0.0, "woman in jeans": -0.5}), (HAT, {"jeans": 1.0, "woman in jeans": 1.0})]
    (found,) = detector_of(["woman in jeans"], lambda: known, lambda: seen, weights=weights)[0]([IMAGE])
    assert found.boxes.tolist() == [PERSON]


def test_a_name_is_not_marked_down_for_its_everyday_twin(weights):
    seen = [(HAT, {"cup": 0.0, "mug": -0.3})]
    detector, _ = detector_of(["mug"], lambda: Detections([], []), lambda: seen, weights=weights)
    assert scores(detector)["mug"] > 0.7


def test_a_parent_that_wordnet_has_wrong_is_not_used(weights):
    names = ["worker", "loader", "hard hat", "red car", "corn dog"]
    assert base_classes(names, [], name_vectors(weights)) == ["person", "loader", "helmet", "car", "corn dog"]


@pytest.mark.parametrize("wanted", [[], ["forklift", "Hard hats"], ["vehicle", "helmet"]])
def test_the_classes_of_the_users_own_detr_are_found(wanted):
    known = Detections([TRUCK, HAT], ["Forklift", "hard_hat"], [0.9, 0.8])
    detector, _ = detector_of(wanted, lambda: known, lambda: [(LEG, {})], ["Forklift", "hard_hat"])
    assert scores(detector) == pytest.approx(dict(zip(wanted or ["Forklift", "hard_hat"], [0.9, 0.8], strict=True)))


def test_one_message_names_every_download_and_how_to_bring_it(cli, tmp_path, monkeypatch, caplog):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setenv("JAXVRD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    (tmp_path / "a.jpg").touch()
    message = cli("detect", tmp_path / "a.jpg", "-o", tmp_path / "out", status=2).err
    assert "DETR (167 MB), OWL-ViT (613 MB)" in message
    assert message.count("error:") == 1
    assert all(f"--revision {network.revision}" in message for network in (DETR, OWLVIT))
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match=r"(?s)lacks files of SigLIP.*--local-dir FOLDER/siglip-base"):
        downloads.fetch([SIGLIP], str(tmp_path))


@pytest.mark.parametrize(("person", "sizes"), [(PERSON, [320] * 3), (LEG, [320])])
def test_detr_sees_a_frame_at_full_size_only_for_small_people(person, sizes):
    known, seen = Detections([person], ["person"], [0.99]), [(person, {"person": -1.0})]
    detector, _ = detector_of(["person"], lambda: known, lambda: seen)
    keyframes_of(detector)([IMAGE] * 3, [0, 0.33, 0.67])
    assert detector.detr.sizes == sizes  # of the frames that were not seen at its usual size


def test_a_carried_box_shrinks_with_the_one_that_holds_it():
    person = [np.array(PERSON)]
    detector, _ = detector_of(
        ["person", "hat"],
        lambda: Detections(person, ["person"], [0.99]),
        lambda: [(PERSON, {"person": -1.0}), (HAT, {"hat": -1.0})],
    )
    frames = keyframes_of(detector)
    frames([IMAGE], [0])
    person[0] = np.array([125, 200, 174, 349])  # half the size, on the same feet
    (found,) = frames([IMAGE], [0.3])
    np.testing.assert_allclose(found.boxes[found.labels.index("hat")], [135, 200, 164, 224], atol=0.5)


def test_a_hat_leaves_with_its_person_though_the_rest_stands_still():
    known = [Detections([TRUCK, PERSON], ["truck", "person"], [0.99, 0.99])]
    seen = [(TRUCK, {"truck": -1.0}), (PERSON, {"person": -1.0}), (HAT, {"hat": -1.0})]
    frames = keyframes_of(detector_of(["truck", "person", "hat"], lambda: known[0], lambda: seen)[0])
    assert "hat" in frames([IMAGE], [0])[0].labels
    known[0] = known[0].take(np.array([0]))
    del seen[1:]
    assert frames([IMAGE], [1])[0].labels == ("truck",)
