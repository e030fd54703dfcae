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
_LINKS = ("in", "on", "at", "of", "with", "without", "near", "under", "behind", "who", "that")  # these end a head
_NEGATION = re.compile(r"\b(no(?! \d)|not|never|without|w/o|missing|lack(s|ing)?|cannot|\w+n't|(is|are|do|does)nt)\b")
# People take these for kinds of the other, and WordNet does not.
_ALSO_KINDS = {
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
    return ClassName(head + rest, head, _nearest_sense(head), not rest and _is_exact(head))


def usual_class(name: str) -> str:
    """`bikes` is `bicycle`."""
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
    others = (other for synset in lineage(sense) for other in lineage(_ALSO_KINDS.get(synset, "")))
    return list(dict.fromkeys([*lineage(sense), *others]))


def is_animate(name: str) -> bool:
    """Whether it is a person or an animal."""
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
    return next(
        (_everyday_by_sense()[sense] for sense in lineage(meaning.sense) if sense in _everyday_by_sense()), None
    )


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
        for column in (column for key in (meaning.head, *broader_senses(meaning.sense)) for column in columns[key]):
            other = meanings[column]
            table[row, column] = other.usual != meaning.usual and not (meaning.exact and meaning.sense == other.sense)
    return table


def names_for(labels: Iterable[str], wanted: Sequence[str]) -> dict[str, int]:
    """The row of the wanted name that each label stands for, if any: its own, a synonym, or its nearest kind."""
    senses = [meaning.sense if meaning.exact else "" for meaning in map(read_class, wanted)]
    rows: dict[str, int] = {}
    for keys in (senses, map(usual_class, wanted), map(label_key, wanted)):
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
    """`man` and ` wearing a hat`. A noun of several words, such as `chest of drawers`, stays whole."""
    words = key.split()
    if _sense(singular(key)):
        return key, ""
    for place in range(1, len(words)):
        head, rest = " ".join(words[:place]), " ".join(words[place:])
        if (words[place] in _LINKS and words[place + 1 :]) or _describes(rest, head):
            return head, f" {rest}"
    return key, ""


def _describes(rest: str, head: str) -> bool:
    """Whether a participle follows the head, as in `truck carrying logs` but not in `electric washing machine`."""
    word, *following = rest.split()
    is_participle = word.endswith("ing") or (word.endswith("ed") and set(following[:1]) & set(_LINKS))
    if not is_participle or base_verb(word) in (None, word):
        return False
    parent = everyday_parent(head)
    return parent == "person" or (parent is not None and not (following and _sense(singular(rest))))


def _usual_noun(key: str) -> str:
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
    """A compound that WordNet lacks takes the sense of its last words."""
    words = noun.split()
    endings = (" ".join(words[start:]) for start in range(len(words)))
    return next(filter(None, map(_sense, endings)), "")


def _is_exact(noun: str) -> bool:
    """A listed class that WordNet lacks, such as `golf cart`, is listed with a hypernym."""
    spellings = [other for other, meant in read_spellings("classes").items() if meant == noun]
    forms = (noun, singular(noun), noun.replace(" ", ""), *spellings)
    return any(_sense(noun) in wordnet().senses(form) for form in forms)


@cache
def _everyday_by_sense() -> dict[str, str]:
    return {sense: name for name, sense in reversed(everyday_classes().items()) if _is_exact(name)}
