"""The one resolver of class names, for `detect`, `search`, the report and training.

An answer depends on the name alone. `predicates.py` does the same for predicates.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import label_key
from jaxvrd.formats.wordnet import builtin_senses, everyday_classes, name_key, read_other_names, read_spellings
from jaxvrd.knowledge.plurals import singular, with_s
from jaxvrd.knowledge.predicates import base_verb
from jaxvrd.knowledge.wordnet import lineage, wordnet

PERSON_SENSE, ANIMAL_SENSE = "person.n.01", "animal.n.01"
# These words end the head of a phrase, as in `woman in jeans`.
_LINKING_WORDS = ("in", "on", "at", "of", "with", "without", "near", "under", "behind", "who", "that")
_NEGATION = re.compile(r"\b(no(?! \d)|not|never|without|w/o|missing|lack(s|ing)?|cannot|\w+n't|(is|are|do|does)nt)\b")
# People regard each key as a kind of its value, but WordNet has no such link.
_EXTRA_HYPERNYMS = {
    "public_transport.n.01": "vehicle.n.01",
    "footwear.n.02": "clothing.n.01",
    "bag.n.04": "bag.n.01",
    "bag.n.06": "bag.n.01",
}


class ClassName(NamedTuple):
    """What a name means."""

    usual: str  # one for all its spellings, plurals and synonyms
    head: str  # the thing itself: `woman` of `woman in jeans`
    sense: str  # the nearest synset, or ""
    exact: bool  # whether that is its synset. `red car` has only that of `car`


@lru_cache(2**14)
def read_class(name: str) -> ClassName:
    """What any name for a class means.

    Example:
        >>> read_class('"Automobiles"')
        ClassName(usual='car', head='car', sense='car.n.01', exact=True)
        >>> read_class("women in jeans").head
        'woman'
    """
    key = re.sub(r"^(an?|the) ", "", name_key(name))
    if is_negation(key):
        return ClassName(key, key, "", False)  # `no helmet` is no kind of helmet
    head, rest = _split_phrase(key)
    head = _usual_noun(head)
    is_exact = not rest and _is_exact(head)
    return ClassName(head + rest, head, _nearest_sense(head), is_exact)


def usual_class(name: str) -> str:
    """The standard name of a class: `bicycle` for `bikes`."""
    return read_class(name).usual


def class_rows(names: Iterable[str], known: Sequence[str]) -> np.ndarray:
    """Each name's row among the known classes, in its own spelling or else in any other; NONE if it is not there."""
    rows = {label_key(name): row for row, name in enumerate(known)}
    names = list(names)
    if all(label_key(name) in rows for name in names):  # so that WordNet need not be loaded
        return np.array([rows[label_key(name)] for name in names], int)
    usual = {usual_class(name): row for row, name in enumerate(known)}
    return np.array([rows.get(label_key(name), usual.get(usual_class(name), NONE)) for name in names], int)


def is_negation(name: str) -> bool:
    """Whether a class or a predicate names what is not there. A `no parking sign` is there."""
    key = name_key(name)
    return bool(_NEGATION.search(key)) and not key.endswith((" sign", " signs"))


def broader_senses(sense: str) -> list[str]:
    """A synset and all that it is a kind of, nearest first."""
    others = (other for synset in lineage(sense) for other in lineage(_EXTRA_HYPERNYMS.get(synset, "")))
    return list(dict.fromkeys([*lineage(sense), *others]))


def is_animate(name: str) -> bool:
    """Whether a class is a person or an animal."""
    return not {PERSON_SENSE, ANIMAL_SENSE}.isdisjoint(lineage(read_class(name).sense))


def class_spellings(name: str) -> list[str]:
    """The usual name, and then the listed others."""
    usual = usual_class(name)
    return [usual, *(other for other, meant in read_spellings("classes").items() if meant == usual)]


def with_everyday_classes(names: Iterable[str]) -> tuple[str, ...]:
    """The everyday classes, and then these names. A synonym takes its everyday class's place."""
    by_usual_name = {name: name for name in everyday_classes()} | {usual_class(name): name for name in names}
    return tuple(by_usual_name.values())


def other_names(name: str) -> list[str]:
    """The texts that a detector is asked for a class: its spellings, and any listed synonyms and common kinds."""
    return [*class_spellings(name), *read_other_names().get(usual_class(name), ())]


def everyday_parent(name: str) -> str | None:
    """The nearest everyday class that the name is, or is a kind of: `person` for `worker`."""
    meaning = read_class(name)
    if meaning.head in everyday_classes():
        return meaning.head
    everyday = _everyday_by_sense()
    return next((everyday[sense] for sense in lineage(meaning.sense) if sense in everyday), None)


def kinds_among(narrow: Sequence[str], general: Sequence[str]) -> np.ndarray:
    """[narrow, general]: whether one name is a kind of the other, as `dog` is of `animal`. None is a kind of itself."""
    meanings = list(map(read_class, general))
    columns = defaultdict(list)
    for column, meaning in enumerate(meanings):
        columns[meaning.usual].append(column)
        if meaning.exact:
            columns[meaning.sense].append(column)
    table = np.zeros((len(narrow), len(general)), bool)
    for row, meaning in enumerate(map(read_class, narrow)):
        for key in (meaning.head, *broader_senses(meaning.sense)):
            for column in columns[key]:
                other = meanings[column]
                is_same = other.usual == meaning.usual or (meaning.exact and meaning.sense == other.sense)
                table[row, column] = not is_same
    return table


def names_for(labels: Iterable[str], wanted: Sequence[str]) -> dict[str, int]:
    """Maps labels to rows of `wanted`: by the same name, else by a synonym, else by the nearest broader class."""
    senses = [meaning.sense if meaning.exact else "" for meaning in map(read_class, wanted)]
    rows: dict[str, int] = {}
    for keys in (senses, map(usual_class, wanted), map(label_key, wanted)):  # of equal keys, the first row wins
        rows |= {key: row for row, key in reversed(list(enumerate(keys)))}
    found = {}
    for label in labels:
        keys = [label_key(label), usual_class(label), *broader_senses(read_class(label).sense)]
        if matches := [rows[key] for key in keys if key in rows]:
            found[label] = matches[0]
    return found


@cache
def listed_senses() -> dict[str, str]:
    """The classes whose senses the package lists."""
    return builtin_senses() | everyday_classes()


def _split_phrase(key: str) -> tuple[str, str]:
    """Splits a phrase into head and rest: `man` and ` wearing a hat`. A noun such as `chest of drawers` stays whole."""
    words = key.split()
    if _sense(singular(key)):
        return key, ""
    for place in range(1, len(words)):
        head = " ".join(words[:place])
        rest = " ".join(words[place:])
        is_link = words[place] in _LINKING_WORDS and place + 1 < len(words)
        if is_link or _is_participle_phrase(rest, head):
            return head, f" {rest}"
    return key, ""


def _is_participle_phrase(rest: str, head: str) -> bool:
    """Whether a participle follows the head, as in `truck carrying logs` but not in `electric washing machine`."""
    word, *following = rest.split()
    has_link = bool(following) and following[0] in _LINKING_WORDS
    is_participle = word.endswith("ing") or (word.endswith("ed") and has_link)
    if not is_participle or base_verb(word) in (None, word):
        return False
    parent = everyday_parent(head)
    if parent == "person":
        return True
    is_compound_noun = following and _sense(singular(rest))
    return parent is not None and not is_compound_noun


def _usual_noun(key: str) -> str:
    """The singular of a noun in its standard spelling, or the everyday class that it is a synonym of."""
    noun = singular(key)
    if not _nearest_sense(noun):
        # People write `hardhat` for `hard hat`.
        parted = (f"{noun[:place]} {noun[place:]}" for place in range(1, len(noun)))
        noun = next(filter(wordnet().senses, parted), noun)
    forms = [key, singular(key), noun]
    if _sense(noun) in ("", everyday_classes().get(with_s(noun))):
        forms.append(with_s(noun))  # some everyday classes are plurals, such as `goggles`
    for form in forms:
        if form in read_spellings("classes") or form in everyday_classes():
            return read_spellings("classes").get(form, form)
    is_ambiguous = sum(map(wordnet().is_physical, wordnet().senses(noun))) > 1
    return noun if is_ambiguous else _everyday_by_sense().get(_sense(noun), noun)


def _sense(noun: str) -> str:
    """The synset of the whole noun, or "". WordNet writes some as one word, such as `wheelchair`."""
    senses = [listed_senses().get(noun), *wordnet().senses(noun), *wordnet().senses(noun.replace(" ", ""))]
    return next(filter(None, senses), "")


def _nearest_sense(noun: str) -> str:
    """The synset of a noun or, for a compound that WordNet lacks, of its last words."""
    words = noun.split()
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next(filter(None, map(_sense, endings)), "")


def _is_exact(noun: str) -> bool:
    """Whether the noun's sense is its own synset. A class that WordNet lacks, such as `golf cart`, has a hypernym's."""
    spellings = [other for other, meant in read_spellings("classes").items() if meant == noun]
    forms = (noun, singular(noun), noun.replace(" ", ""), *spellings)
    return any(_sense(noun) in wordnet().senses(form) for form in forms)


@cache
def _everyday_by_sense() -> dict[str, str]:
    return {sense: name for name, sense in reversed(everyday_classes().items()) if _is_exact(name)}
