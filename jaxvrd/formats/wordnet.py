"""The package's word lists, which scripts/build_wordnet.py makes from WordNet 3.0, and tables of senses."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from jaxvrd.core.errors import located, require
from jaxvrd.core.records import label_key
from jaxvrd.formats.files import PACKAGE_DATA, PathLike, read_arrays, read_json

NOUNS, INFLECTIONS = PACKAGE_DATA / "wordnet.npz", PACKAGE_DATA / "inflections.json.gz"
_PUNCTUATION = re.compile(r"[\"`“”„«»()\[\]{}.,;:!?*\u2010-\u2015-]|(?<!\w)'|'(?!\w)")


class Nouns(NamedTuple):
    """WordNet's S noun synsets, and the W words for them."""

    synsets: list[str]  # named like dog.n.01
    physical: np.ndarray  # [S], whether each is a kind of physical thing
    kinds: list[str]  # of links, such as hypernym
    links: np.ndarray  # [3, L]: a synset, the kind of link and the other synset, sorted
    words: list[str]  # as `name_key` writes them
    senses: np.ndarray  # [2, N]: a word and a synset, by word and then with the likeliest sense first


class Inflections(NamedTuple):
    plurals: dict[str, list[str]]  # the irregular ones, by singular: `foot` has `feet`
    verbs: dict[str, list[str]]  # every verb of one word, with its irregular past forms: `ride` has `ridden`, `rode`


def name_key(name: str) -> str:
    """A name without case, quotes and punctuation, so that `"Sit-on"` matches `sit on`."""
    key = re.sub("[\u2018\u2019]", "'", label_key(name))
    return label_key(_PUNCTUATION.sub(" ", key)) or key


def read_nouns() -> Nouns:
    arrays = read_arrays(NOUNS)
    synsets, kinds, words = (arrays[name].tobytes().decode().split("\n") for name in ("synsets", "kinds", "words"))
    return Nouns(synsets, arrays["physical"], kinds, arrays["links"], words, arrays["senses"])


@cache
def read_inflections() -> Inflections:
    return Inflections(**read_json(INFLECTIONS))


@cache
def read_spellings(kind: str) -> dict[str, str]:
    """The usual name for each other spelling of some `classes`, or of some `predicates`."""
    return read_json(PACKAGE_DATA / "spellings.json")[kind]


@cache
def read_other_names() -> dict[str, list[str]]:
    """Model-written synonyms and common kinds of some everyday classes that DETR lacks."""
    return read_json(PACKAGE_DATA / "other_names.json")


@cache
def builtin_senses() -> dict[str, str]:
    """The synset of each class of VRD, COCO, ImageNet-VidVRD and VidOR."""
    return read_senses(PACKAGE_DATA / "senses.json")


@cache
def everyday_classes() -> dict[str, str]:
    """The classes that `detect` looks for unless it is given others, each with its synset or ""."""
    return read_senses(PACKAGE_DATA / "classes.json")


def read_senses(path: PathLike) -> dict[str, str]:
    content = read_json(path)
    with located(path):
        is_valid = isinstance(content, dict) and all(isinstance(synset, str) for synset in content.values())
        require(is_valid, 'must give each name its synset, such as {"crane": "crane.n.04"}.')
        return {label_key(name): synset.strip().lower() for name, synset in content.items()}
