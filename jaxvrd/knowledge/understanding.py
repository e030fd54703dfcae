"""Refuses the names that cannot be asked for, and says how the others are read."""

import unicodedata
from collections.abc import Iterable, Mapping

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.formats.wordnet import name_key
from jaxvrd.knowledge.names import is_negation, read_class
from jaxvrd.knowledge.predicates import PREPOSITIONS, base_verb, predicate_key
from jaxvrd.knowledge.wordnet import wordnet


def require_no_negation(name: str) -> None:
    """Refuses a negated name. The networks ignore a `not`, and would find exactly the opposite."""
    require(
        not is_negation(name),
        f'"{name}" is a negation. Name the relation itself, such as the predicate "wear" and the class "helmet", and '
        "ask for its absence with jaxvrd search --absent, or with absent = true in a rule.",
    )


def check_classes(names: Iterable[str]) -> None:
    """Checks the classes that a network must understand by their names."""
    unknown = []
    for name in names:
        _require_askable(name)
        if not read_class(name).sense:
            unknown.append(name)
    _warn_of_unknown_words(unknown, "noun")


def check_predicates(names: Iterable[str]) -> None:
    """Checks the predicates that a network must understand by their names."""
    unknown = []
    for name in names:
        _require_askable(name)
        words = predicate_key(name).split()
        has_preposition = any(word in PREPOSITIONS or word in ("of", "than") for word in words)
        if not (base_verb(words[0]) or wordnet().senses(words[0]) or has_preposition):
            unknown.append(name)
    _warn_of_unknown_words(unknown, "verb or preposition")


def log_readings(readings: Mapping[str, str]) -> None:
    """Logs, in one message, how each of these names is understood."""
    if readings:
        log.info("Reading " + "; ".join(f'"{name}" as {meant}' for name, meant in readings.items()) + ".")


def is_askable(name: str) -> bool:
    """Whether the networks can be asked for this class or predicate."""
    return _is_latin(name) and not is_negation(name)


def _is_latin(name: str) -> bool:
    letters = [letter for letter in name_key(name) if letter.isalpha()]
    return bool(letters) and all(unicodedata.name(letter, "").startswith("LATIN") for letter in letters)


def _require_askable(name: str) -> None:
    require_no_negation(name)
    require(
        _is_latin(name),
        f'"{name}" cannot be understood: names must be English words. Translate it, or teach it with train.',
    )


def _warn_of_unknown_words(names: list[str], what: str) -> None:
    if names:
        listed = ", ".join(f'"{name}"' for name in names)
        log.warning(
            f"Not an English {what} that WordNet knows: {listed}. "
            "The search still runs. That works for brand names, but not for typos or other languages."
        )
