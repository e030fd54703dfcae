import pytest

from jaxvrd.formats.wordnet import installed_folder
from jaxvrd.knowledge.lexicon import choose_senses
from jaxvrd.knowledge.senses import find_senses
from jaxvrd.knowledge.words import class_words
from tests.helpers import needs

SINGULARS = {
    "children": "child",
    "feet": "foot",
    "knives": "knife",
    "shoes": "shoe",
    "men": "man",
    "women": "woman",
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
}


def test_a_plural_has_its_singulars_sense():
    senses = choose_senses(list(SINGULARS))
    assert all(senses) and senses == choose_senses(list(SINGULARS.values()))


def test_so_it_has_in_the_installed_wordnet():
    needs(installed_folder(), "needs WordNet: apt install wordnet-base")
    senses = find_senses(list(SINGULARS), {}, {})[1]
    assert all(senses) and senses == find_senses(list(SINGULARS.values()), {}, {})[1]
    assert find_senses(["cranes"], {"crane": "crane.n.04"}, {})[1] == ["crane.n.04"]


def test_a_listed_classes_plural_needs_no_wordnet(monkeypatch, tmp_path):
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    assert find_senses(["knives", "Zebras"], {}, {})[1] == ["knife.n.01", "zebra.n.01"]


@pytest.mark.parametrize(
    ("name", "sense"),
    [("glasses", "spectacles"), ("trunks", "short_pants"), ("cola", "cola"), ("gas", "gas"), ("goggles", "goggles")],
)
def test_a_word_that_only_looks_plural_keeps_its_sense(name, sense):
    assert choose_senses([name])[0].startswith(f"{sense}.n.")


def test_a_search_for_a_plural_finds_its_singular():
    assert [plural for plural, singular in SINGULARS.items() if plural not in class_words(singular)] == []
    assert "giraffes" in class_words("giraffe")
