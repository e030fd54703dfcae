"""WordNet's nouns: from a Princeton `dict` folder, or the part that ships in the package."""

import os
from functools import cache
from pathlib import Path
from typing import TypeAlias

from jaxvrd.core.errors import located
from jaxvrd.core.records import label_key
from jaxvrd.formats.files import PACKAGE_DATA, PathLike, read_json, read_text

Links: TypeAlias = dict[str, tuple[tuple[str, str], ...]]  # synset: (kind of link, other synset) ...
Senses: TypeAlias = dict[str, list[str]]  # word: its synsets, the most usual first
SHIPPED, THINGS = PACKAGE_DATA / "wordnet.json.gz", PACKAGE_DATA / "things.json.gz"
_POINTERS = {
    "@": "hypernym",
    "@i": "instance_hypernym",
    "~": "hyponym",
    "~i": "instance_hyponym",
    "#m": "member_holonym",
    "#s": "substance_holonym",
    "#p": "part_holonym",
    "%m": "member_meronym",
    "%s": "substance_meronym",
    "%p": "part_meronym",
    ";c": "topic",
    "-c": "topic_member",
    ";r": "region",
    "-r": "region_member",
    ";u": "usage",
    "-u": "usage_member",
    "!": "antonym",
    "+": "derivation",
}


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
        return {label_key(name): synset.strip().lower() for name, synset in content.items()}


def installed_folder() -> Path | None:
    chosen = os.environ.get("WNSEARCHDIR")
    folders = [chosen] if chosen else ["/usr/share/wordnet", "/usr/local/WordNet-3.0/dict"]
    return next((Path(folder) for folder in folders if Path(folder, "data.noun").exists()), None)


@cache
def read_wordnet(folder: Path) -> tuple[Links, Senses]:
    """The links between nouns, and each word's senses. Offsets differ between builds, so names are the keys."""

    def lines(name: str) -> list[list[str]]:
        return [line.partition("|")[0].split() for line in read_text(folder / name).splitlines() if line[:1].strip()]

    offsets = {words[0]: words[-int(words[2]) :] for words in lines("index.noun")}
    synsets = lines("data.noun")
    names = {words[0]: f"{words[4].lower()}.n.{offsets[words[4].lower()].index(words[0]) + 1:02}" for words in synsets}
    links = {}
    for words in synsets:
        pointers = words[5 + 2 * int(words[3], 16) :]
        triples = zip(pointers[::4], pointers[1::4], pointers[2::4], strict=True)
        found = {
            (_POINTERS[kind], names[offset]) for kind, offset, part in triples if part == "n" and kind in _POINTERS
        }
        links[names[words[0]]] = tuple(sorted(found))
    return links, {label_key(word): [names[own] for own in senses] for word, senses in offsets.items()}


@cache
def read_shipped() -> Links:
    """One hop around the built-in senses, and all their hypernyms."""
    return {synset: tuple(map(tuple, links)) for synset, links in read_json(SHIPPED).items()}


@cache
def read_things() -> tuple[dict[str, list[str]], Senses]:
    """WordNet's physical things: each synset's hypernyms, and each word's senses."""
    content = read_json(THINGS)
    synsets = content["synsets"]
    hypernyms = {name: [synsets[row] for row in rows] for name, rows in zip(synsets, content["hypernyms"], strict=True)}
    return hypernyms, {word: [synsets[row] for row in rows] for word, rows in content["senses"].items()}
