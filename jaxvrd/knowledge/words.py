"""The rules of search: the words that find a label are its spellings, its synonyms, and what it is a kind of.

`jaxvrd search` calls the `finds_` functions. The report is given the same sets of words, and only looks names up.
"""

import re
from functools import cache

from jaxvrd.formats.wordnet import name_key, read_spellings
from jaxvrd.knowledge.names import broader_senses, class_spellings, is_negation, listed_senses, read_class
from jaxvrd.knowledge.plurals import plurals, singular
from jaxvrd.knowledge.predicates import PREPOSITIONS, active_form, base_form, base_verb, passive_forms, predicate_forms
from jaxvrd.knowledge.wordnet import wordnet


def search_key(name: str) -> str:
    """What a search compares: `the fork lift` is `forklift`, and `is sitting on` is `sittingon`."""
    return re.sub(r"^((an?|the|is|are|was|were|being) )+", "", name_key(name)).replace(" ", "")


def finds_class(name: str, label: str, sense: str | None = None) -> bool:
    """Whether a name, as the user typed it, finds objects with this label. An empty name finds all."""
    key = search_key(name)
    return not key or key in class_words(label, sense)


def finds_predicate(name: str, predicate: str) -> bool:
    """Whether a name, as the user typed it, finds this predicate. An empty name finds all."""
    key = search_key(name)
    return not key or key in predicate_words(predicate)


def finds_exchanged(name: str, predicate: str) -> bool:
    """Whether a name finds this predicate with its subject and object exchanged, as `ridden by` finds `ride`."""
    return search_key(name) in exchanged_words(predicate)


@cache
def class_words(label: str, sense: str | None = None) -> frozenset[str]:
    """The words that find a class, such as `horses` and `animal` for `horse`. `sense` is its synset, if known."""
    meaning = read_class(label)
    if sense is None or (sense and sense not in wordnet()) or is_negation(label):
        sense = meaning.sense
    rest = meaning.usual.removeprefix(meaning.head)
    words = {name_key(label), meaning.head, singular(meaning.head), *class_spellings(label)}
    words.update(plural + rest for plural in plurals(meaning.head))
    words.update(word for synset in broader_senses(sense) for word in _words_for(synset))
    words.update([other for other, usual in read_spellings("classes").items() if usual in words])
    return frozenset(map(search_key, words.union(*map(plurals, words))))


@cache
def predicate_words(predicate: str) -> frozenset[str]:
    """The words that find a predicate: `near` for `next to`; `sat on`, `sitting on` and `sit` for `sit on`."""
    names = [predicate]
    verb, *rest = base_form(predicate).split()
    is_active_verb = base_verb(verb) and verb not in PREPOSITIONS and not active_form(predicate)
    if is_active_verb and PREPOSITIONS.intersection(rest[:1]):
        names.append(verb)
    return frozenset(map(search_key, [predicate, *predicate_forms(names)]))


@cache
def exchanged_words(predicate: str) -> frozenset[str]:
    """The words that find a predicate with its subject and object exchanged: `ridden by` for `ride`, and back."""
    if active := active_form(predicate):
        return predicate_words(active)
    return frozenset(map(search_key, passive_forms(predicate)))


@cache
def _words_for(synset: str) -> list[str]:
    """The words for a synset. A listed class counts only in its listed sense, or `dog` would find every `hot dog`."""
    listed = [word for word, sense in listed_senses().items() if sense == synset and read_class(word).exact]
    return [*listed, *(word for word in wordnet().words(synset) if word not in listed_senses())]
