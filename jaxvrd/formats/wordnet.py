"""WordNet's nouns: from a Princeton `dict` folder, or the part that ships in the package."""

import os
from collections.abc import Container, Mapping, Sequence
from functools import cache
from pathlib import Path

from jaxvrd.console import log
from jaxvrd.errors import located, require
from jaxvrd.formats.files import PACKAGE_DATA, PathLike, read_json, read_text
from jaxvrd.knowledge.wordnet import WordNet
from jaxvrd.records import label_key

SHIPPED = PACKAGE_DATA / "wordnet.json.gz"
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
_PLURALS = (("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("men", "man"), ("ves", "f"))


@cache
def builtin_senses() -> dict[str, str]:
    """The synset of each class of VRD, COCO, ImageNet-VidVRD and VidOR."""
    return read_senses(PACKAGE_DATA / "senses.json")


def read_senses(path: PathLike) -> dict[str, str]:
    content = read_json(path)
    with located(path):
        return {label_key(name): synset.strip().lower() for name, synset in content.items()}


def installed_folder() -> Path | None:
    chosen = os.environ.get("WNSEARCHDIR")
    folders = [chosen] if chosen else ["/usr/share/wordnet", "/usr/local/WordNet-3.0/dict"]
    return next((Path(folder) for folder in folders if Path(folder, "data.noun").exists()), None)


@cache
def read_wordnet(folder: Path) -> tuple[WordNet, dict[str, str]]:
    """The links between nouns, and each word's first sense. Offsets differ between builds, so names are the keys."""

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
    return WordNet(links), {label_key(word): names[senses[0]] for word, senses in offsets.items()}


@cache
def _shipped() -> WordNet:
    return WordNet({synset: tuple(map(tuple, links)) for synset, links in read_json(SHIPPED).items()})


def find_senses(
    names: Sequence[str], given: Mapping[str, str], suggested: Mapping[str, str]
) -> tuple[WordNet, list[str]]:
    """Each name's synset, or "" if it has none, and a WordNet that holds them.

    The user's `given` sense comes first, then the one `suggested` by the dataset, then the built-in table's,
    then the name's first noun sense.
    """

    def chosen(usable: Container[str]) -> list[str]:
        table = builtin_senses() | {name: sense for name, sense in suggested.items() if sense in usable} | dict(given)
        return [table.get(label_key(name), "") for name in names]

    shipped = set(builtin_senses().values())
    folder = None if shipped.issuperset(chosen(set(suggested.values()))) else installed_folder()
    if folder:
        wordnet, first = read_wordnet(folder)
        senses = chosen(wordnet.links)
        for name, sense in zip(names, senses, strict=True):
            require(not sense or sense in wordnet.links, f"{name}: WordNet has no noun {sense}. Write it as dog.n.01.")
        senses = [sense or _first_sense(label_key(name), first) for name, sense in zip(names, senses, strict=True)]
        advice = 'Name their senses in a JSON table such as {"pup": "dog.n.01"}: --set knowledge.senses=FILE.'
    else:
        wordnet, senses = _shipped(), [sense if sense in shipped else "" for sense in chosen(shipped)]
        advice = "To add them, install WordNet (apt install wordnet-base) or point WNSEARCHDIR at its dict folder."
    if missing := [name for name, sense in zip(names, senses, strict=True) if not sense]:
        log.warning(f"No WordNet edges for {len(missing)} classes: {', '.join(missing)}. {advice}")
    return wordnet, senses


def _first_sense(name: str, first: Mapping[str, str]) -> str:
    forms = (name.removesuffix(plural) + single for plural, single in _PLURALS if name.endswith(plural))
    return next((first[form] for form in forms if form in first), "")
