"""WordNet's nouns: from a Princeton `dict` folder, or the part that ships in the package."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

from jaxvrd.core.errors import InputError, located, require
from jaxvrd.core.records import label_key
from jaxvrd.formats.files import PACKAGE_DATA, PathLike, read_json, read_text

Links: TypeAlias = dict[str, tuple[tuple[str, str], ...]]  # synset: (kind of link, other synset) ...
Senses: TypeAlias = dict[str, list[str]]  # word: its synsets, the most usual first
SHIPPED, THINGS = PACKAGE_DATA / "wordnet.json.gz", PACKAGE_DATA / "things.json.gz"
PLURALS = PACKAGE_DATA / "plurals.json.gz"
Entry = TypeVar("Entry")
_REINSTALL = "Install WordNet again, or point WNSEARCHDIR at a whole dict folder."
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
        named = isinstance(content, dict) and all(isinstance(synset, str) for synset in content.values())
        require(named, 'must give each name its synset, such as {"crane": "crane.n.04"}.')
        return {label_key(name): synset.strip().lower() for name, synset in content.items()}


def installed_folder() -> Path | None:
    chosen = os.environ.get("WNSEARCHDIR")
    folders = [chosen] if chosen else ["/usr/share/wordnet", "/usr/local/WordNet-3.0/dict"]
    return next((Path(folder) for folder in folders if Path(folder, "data.noun").exists()), None)


@cache
def read_wordnet(folder: Path) -> tuple[Links, Senses]:
    """The links between nouns, and each word's senses. Offsets differ between builds, so names are the keys."""
    offsets = dict(_parse_lines(folder / "index.noun", _index_entry))
    synsets = _parse_lines(folder / "data.noun", _synset)
    try:
        names = {offset: f"{word}.n.{offsets[word].index(offset) + 1:02}" for offset, word, _ in synsets}
        links = {
            names[offset]: tuple(sorted({(kind, names[other]) for kind, other in pointers}))
            for offset, _, pointers in synsets
        }
        return links, {label_key(word): [names[own] for own in senses] for word, senses in offsets.items()}
    except (KeyError, ValueError):
        raise InputError(f"{folder}: index.noun and data.noun do not list the same nouns. {_REINSTALL}") from None


def _parse_lines(path: Path, parse: Callable[[list[str]], Entry]) -> list[Entry]:
    """The lines of the licence are indented, and a gloss follows a bar."""
    entries = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line[:1].strip():
                entries.append(parse(line.partition("|")[0].split()))
        except (IndexError, ValueError):
            raise InputError(f"{path}: line {number} is damaged, or is not WordNet's. {_REINSTALL}") from None
    require(entries, f"{path}: holds no nouns. {_REINSTALL}")
    return entries


def _index_entry(fields: list[str]) -> tuple[str, list[str]]:
    """A word, and the offsets of its synsets."""
    offsets = fields[6 + int(fields[3]) :]
    require(len(offsets) == int(fields[2]) > 0, "the count of synsets is wrong.")
    return fields[0], offsets


def _synset(fields: list[str]) -> tuple[str, str, list[tuple[str, str]]]:
    """Its offset, its first word, and the kind and the offset of each link to a noun."""
    count, *pointers = fields[4 + 2 * int(fields[3], 16) :]
    require(len(pointers) == 4 * int(count), "the count of pointers is wrong.")
    triples = zip(pointers[::4], pointers[1::4], pointers[2::4], strict=True)
    links = [(_POINTERS[kind], offset) for kind, offset, part in triples if part == "n" and kind in _POINTERS]
    return fields[0], fields[4].lower(), links


@cache
def read_shipped() -> Links:
    """One hop around the built-in senses, and all their hypernyms."""
    return {synset: tuple(map(tuple, links)) for synset, links in read_json(SHIPPED).items()}


class PhysicalNouns(NamedTuple):
    links: Links  # to hypernyms only
    senses: Senses


@cache
def read_things() -> PhysicalNouns:
    """The part of WordNet that names physical things."""
    content = read_json(THINGS)
    synsets = content["synsets"]
    upward = [("hypernym", name) for name in synsets]
    links = {name: tuple(upward[row] for row in rows) for name, rows in zip(synsets, content["hypernyms"], strict=True)}
    return PhysicalNouns(links, {word: [synsets[row] for row in rows] for word, rows in content["senses"].items()})


@cache
def read_irregular_plurals() -> dict[str, list[str]]:
    """By singular: `foot` has `feet`."""
    return read_json(PLURALS)
