"""The rules of search: the words that find a label are its spellings, its synonyms, and what it is a kind of.

`jaxvrd search` calls the two `finds_` functions. The report is given the same sets of words, and only looks names up.
"""

from collections import defaultdict
from functools import cache

from jaxvrd.core.records import label_key
from jaxvrd.formats.wordnet import read_things
from jaxvrd.knowledge.lexicon import choose_senses, lineage, listed_senses
from jaxvrd.knowledge.plurals import plurals
from jaxvrd.knowledge.spellings import base_forms, class_spellings, predicate_forms


def finds_class(name: str, label: str, sense: str | None = None) -> bool:
    """Whether a name, as the user typed it, finds objects with this label. An empty name finds all."""
    key = label_key(name)
    return not key or key in class_words(label, sense)


def finds_predicate(name: str, predicate: str) -> bool:
    """Whether a name, as the user typed it, finds this predicate. An empty name finds all."""
    key = label_key(name)
    return not key or key in predicate_words(predicate)


@cache
def class_words(label: str, sense: str | None = None) -> frozenset[str]:
    """For `horse`: `horse`, `horses`, `equine`, `animal` and so on. `sense` is its synset, if that is known."""
    sense = sense if sense == "" or sense in read_things().links else choose_senses([label])[0]
    words = {*class_spellings(label), *(word for synset in lineage(sense) for word in _words_by_synset()[synset])}
    return frozenset(words.union(*map(plurals, words), *map(class_spellings, words)))


@cache
def predicate_words(predicate: str) -> frozenset[str]:
    """For `next to`: `near`, `beside` and so on. For `hold`: `holds` and `holding`."""
    return frozenset(predicate_forms([*base_forms(predicate), predicate]))


@cache
def _words_by_synset() -> dict[str, list[str]]:
    """A listed class has only its listed sense, or `dog` would find every `hot dog`."""
    words = defaultdict(list)
    listed = {name: [sense] for name, sense in listed_senses().items()}
    for word, senses in (read_things().senses | listed).items():
        for sense in senses:
            words[sense].append(word)
    return words
