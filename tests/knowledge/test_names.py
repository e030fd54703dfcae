"""Names as people type them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxvrd import Detections, InputError, RelationDetector
from jaxvrd.formats.files import read_names
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.knowledge.names import everyday_parent, kinds_among, read_class, usual_class
from jaxvrd.knowledge.plurals import plurals
from jaxvrd.knowledge.predicates import active_form, gerund
from jaxvrd.knowledge.wordnet import lineage
from jaxvrd.knowledge.words import finds_class, finds_exchanged, finds_predicate
from jaxvrd.tasks.knowledge import choose_senses
from tests import colours
from tests.helpers import MOUNT, RIDER

SINGULARS = {
    "children": "child",
    "feet": "foot",
    "knives": "knife",
    "shoes": "shoe",
    "men": "man",
    "women in jeans": "woman in jeans",
    "teeth": "tooth",
    "mice": "mouse",
    "geese": "goose",
    "leaves": "leaf",
    "tomatoes": "tomato",
    "puppies": "puppy",
    "buses": "bus",
    "buns": "bun",
    "wings": "wing",
    "paring knives": "paring knife",
    "firemen": "fireman",
    "syringes": "syringe",
    "red cars": "red car",
    "roombas": "roomba",
}
RIDING = Detections([RIDER, MOUNT], ["person", "horse"])
SCENE = colours.picture([("horse", MOUNT), ("person", RIDER), ("hat", (140, 20, 179, 44))])
DISGUISES = st.sampled_from([str, str.upper, str.title, '"{}"'.format, "'{}'".format, " {}. ".format, "“{}”".format])
SEPARATORS = st.sampled_from([" ", "-", "_", "  "])


@pytest.fixture(scope="module")
def detector():
    return RelationDetector(detector=colours.colour_detector(), config={"top": 0})


@pytest.mark.parametrize(("plural", "singular"), SINGULARS.items())
def test_a_plural_means_its_singular_everywhere(plural, singular):
    assert usual_class(plural) == singular
    assert choose_senses([plural], {}, {}) == [read_class(singular).sense]
    assert finds_class(plural, singular)


def test_every_everyday_class_is_its_own_usual_name_and_that_of_its_plurals():
    for name in everyday_classes():
        forms = {name} if name.endswith("s") else {name, *plurals(name)}
        assert set(map(usual_class, forms)) == {name}


@pytest.mark.parametrize(
    ("name", "sense"),
    [
        ("glasses", "spectacles"),
        ("trunks", "short_pants"),
        ("cola", "cola"),
        ("hard hat", "helmet"),
        ("mug", "container"),
        ("nurse", "person"),
        ("chest of drawers", "furniture"),
    ],
)
def test_a_word_has_the_sense_that_a_picture_would_show(name, sense):
    assert any(synset.startswith(f"{sense}.n.") for synset in lineage(read_class(name).sense))


@pytest.mark.parametrize(
    ("name", "usual"),
    [("human", "person"), ("a bike", "bicycle"), ("automobiles", "car"), ("Hardhats", "hard hat"), ("ski", "skis")],
)
def test_a_synonym_has_the_usual_name(name, usual):
    assert usual_class(name) == usual


@pytest.mark.parametrize(
    ("name", "parent"),
    [
        ("woman in jeans", "person"),
        ("man wearing a hat", "person"),
        ("cup of coffee", "cup"),
        ("electric washing machine", "washing machine"),
        ("person riding horse", "person"),
        ("man standing", "person"),
        ("man dressed in black", "person"),
        ("truck carrying logs", "truck"),
        ("NO-Mask", None),
        ("no parking sign", None),
        ("puppy", "dog"),
        ("pallet jack", None),
    ],
)
def test_a_phrase_is_a_kind_of_its_head(name, parent):
    assert everyday_parent(name) == parent


def test_a_class_that_is_listed_with_a_hypernym_does_not_take_in_its_other_kinds():
    assert kinds_among(["car", "golf cart"], ["golf cart", "vehicle"]).tolist() == [[False, True], [False, True]]
    assert not finds_class("golf cart", "car")


@pytest.mark.parametrize(
    ("predicate", "words"),
    [
        ("part of", "part of"),
        ("larger than", "larger than"),
        ("close to", "close to"),
        ("made of", "made of"),
        ("consist of", "consisting of"),
        ("held", "holding"),
        ("is carrying", "carrying"),
        ("control", "controlling"),
        ("text on", "texting on"),
        ("dye", "dyeing"),
        ("saw", "sawing"),
        ("upon", "upon"),
        ("be on", "on"),
    ],
)
def test_a_predicate_makes_a_sound_sentence(predicate, words):
    assert gerund(predicate) == words


def test_only_a_participle_with_by_is_passive():
    names = ["ridden by", "is being held by", "looked at by", "hit by", "being fed", "stand by", "parked by", "by"]
    assert list(map(active_form, names)) == ["ride", "hold", "look at", "hit", "feed", None, None, None]


def test_what_a_search_finds():
    assert finds_predicate("sit", "sit on")
    assert not finds_predicate("sit on", "sit next to")
    assert finds_predicate("held", "hold")
    assert finds_exchanged("held by", "hold")
    assert finds_exchanged("holds", "held by")
    assert not finds_predicate("hold", "held by")
    assert finds_predicate("are holding", "hold")
    assert finds_class("the fork lift", "forklift")
    assert finds_class("vehicles", "bus")
    assert not finds_class("mask", "NO-Mask")
    assert finds_class("human", "woman in jeans")
    assert [name for name in ("jeans", "shoe", "hat", "horse") if not finds_class("clothes", name)] == ["horse"]


@pytest.mark.slow
def test_a_passive_predicate_exchanges_its_ends():
    active, passive = RelationDetector(predicates=["ride", "ridden by"])(None, RIDING)[:2]
    assert passive[:4] == ("horse", "ridden by", "person", active.score)
    assert (passive.subject_id, passive.subject_box.tolist()) == (1, MOUNT)
    frames, objects = SCENE[None].repeat(50, 0), dict.fromkeys(range(0, 50, 7), RIDING)
    relations = RelationDetector(predicates=["ridden by"])(frames, objects)
    assert relations[0][:3] == ("horse", "ridden by", "person")
    assert relations.objects[relations[0].subject_id].label == "horse"
    assert relations[0].subject_boxes[0].tolist() == MOUNT


@pytest.mark.parametrize("name", ["not wearing", "without", "doesn't hold", "doesn\u2019t hold", "with no", "lacks"])
def test_a_negation_is_refused(name):
    with pytest.raises(InputError, match="search --absent"):
        RelationDetector(predicates=["ride", name])


@pytest.mark.parametrize(
    ("name", "message"),
    [("人", "must be English"), ("собака", "must be English"), ("42", "must be English"), ("no-helmet", "negation")],
)
def test_a_class_that_cannot_be_understood_is_refused(detector, name, message):
    with pytest.raises(InputError, match=message):
        detector(SCENE, classes=["person", name])


@pytest.mark.slow
def test_the_run_says_how_it_reads_names(cli, tmp_path):
    colours.save(SCENE, tmp_path / "a.png")
    names = "--classes", "humans,horse,horse in snow,Pferd", "--predicates", "riding,fed by"
    printed = cli("detect", tmp_path / "a.png", "--detector", "tests.colours:DETECTOR", *names, "-o", tmp_path)
    message = " ".join(printed.err.split())
    assert '"humans" as "person"; "horse in snow" as a kind of "horse".' in message
    assert '"riding" as "ride"; "fed by" as "feed", with the subject and the object exchanged.' in message
    assert 'WordNet knows: "Pferd"' in message
    assert '"horse" as' not in message


def test_a_file_of_names_may_have_commas_and_quotes(tmp_path):
    (tmp_path / "names.csv").write_text("\"person\"\t horse\r\n'hat',dog,\n")
    assert read_names("person; horse") == ["person", "horse"]
    assert read_names(str(tmp_path / "names.csv")) == ["person", "horse", "hat", "dog"]
    (tmp_path / "labels.txt").write_text("tench, Tinca tinca\ngoldfish\n")
    assert read_names(str(tmp_path / "labels.txt"), numbered=True) == ["tench, Tinca tinca", "goldfish"]


def scores(detector, classes, predicates):
    """By the places of the names in their lists."""
    relations = detector(SCENE, classes=classes, predicates=predicates)
    classes, predicates = ([name.lower().strip() for name in names] for names in (classes, predicates))
    return {
        (
            classes.index(row.subject.lower().strip()),
            predicates.index(row.predicate.lower().strip()),
            classes.index(row.object.lower().strip()),
        ): row.score
        for row in relations
        if row.score > 0.01
    }


@settings(max_examples=12)
@given(
    st.tuples(*map(st.sampled_from, (["person", "people", "human"], ["horse", "horses"], ["hat", "hats"]))),
    st.tuples(*map(st.sampled_from, (["sit on", "sits on", "is sitting on"], ["wear", "wore", "wearing"]))),
    DISGUISES,
    SEPARATORS,
)
def test_all_forms_of_a_name_give_one_result(detector, classes, predicates, disguise, separator):
    typed = [[disguise(name.replace(" ", separator)) for name in names] for names in (classes, predicates)]
    plain = scores(detector, ["person", "horse", "hat"], ["sit on", "wear"])
    assert {(0, 0, 1), (0, 1, 2)} <= plain.keys()
    assert scores(detector, *typed) == plain


@pytest.mark.slow
@settings(max_examples=10)
@given(
    st.lists(st.sampled_from(["helmet", "cow", "scarf", "saddle", "mug", "vehicle", "jeans"]), unique=True, max_size=3),
    st.sampled_from([(), ("ride", "hold"), ("feed", "next to")]),
)
def test_more_names_leave_the_scores_as_they_are(detector, classes, predicates):
    few = scores(detector, ["person", "horse", "hat"], ["sit on", "wear"])
    more = scores(detector, ["person", "horse", "hat", *classes], ["sit on", "wear", *predicates])
    assert {key: more[key] for key in few} == pytest.approx(few, abs=1e-3)


def test_two_synonyms_give_one_object(detector):
    objects = detector(SCENE, classes=["people", "person"]).objects
    assert [each.label for each in objects if each.score > 0.3] == ["people"]


def test_other_names_load_no_network_again(monkeypatch):
    loads = []
    monkeypatch.setattr("jaxvrd.vision.load.load_detector", lambda *_: loads.append(1) or colours.colour_detector())
    detector = RelationDetector(classes=["person", "horse"], predicates=["ride"])
    assert detector(SCENE, classes=["person", "hat"], predicates=["wear"])[0][:3] == ("person", "wear", "hat")
    assert detector(SCENE)[0][:3] == ("person", "ride", "horse")
    assert {"person", "horse", "hat"} <= set(detector(SCENE, classes=[]).objects.labels)
    assert len(loads) == 1
