"""The one resolver of predicates: their spellings, the forms of a verb, and the passive."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import label_key
from jaxvrd.formats.wordnet import name_key, read_inflections, read_spellings
from jaxvrd.knowledge.plurals import with_s
from jaxvrd.knowledge.wordnet import wordnet

PREPOSITIONS = frozenset(
    re.findall(
        r"\w+",
        "aboard above across adjacent after against along alongside amid among around at atop before behind below "
        "beneath beside between beyond by down far from in inside into left near nearby next off on onto opposite "
        "outside over past right taller through to toward towards under underneath up upon with within",
    )
)
_UNCHANGED_PARTICIPLES = ("beat", "cast", "cut", "hit", "hurt", "put", "read", "set", "shut", "split", "spread")
# After these words, `by` means "near" and does not make a passive.
_PLACEMENT_PARTICIPLES = ("located", "parked", "placed", "positioned", "sat", "seated", "situated", "stood", "stopped")
_NON_VERB_PHRASES = ("close to", "close by", "equal to", "parallel to")  # WordNet has their first words as verbs


def predicate_key(name: str) -> str:
    """Normalises a predicate as it was typed: `"Is sitting-on"` becomes `sitting on`."""
    return re.sub(r"^((is|are|was|were|be) )?(being )?(?=.)", "", name_key(name))


def usual_predicate(name: str) -> str:
    """The standard spelling of a predicate: `next to` for `beside`."""
    key = predicate_key(name)
    return read_spellings("predicates").get(key, key)


def active_form(name: str) -> str | None:
    """The active form of a passive predicate: `ride` for `ridden by`. None if the predicate is not passive."""
    match = re.fullmatch(r"(?:(?:gets?|got|getting) )?(\w+)(.*) by", predicate_key(name))
    match = match or re.fullmatch(r"(?:\w+ )?being (\w+)(.*)", name_key(name))
    if not match or match[1] in _PLACEMENT_PARTICIPLES:
        return None
    verb = match[1] if match[1] in _UNCHANGED_PARTICIPLES else _verb_of_past(match[1])
    return verb + match[2] if verb else None


def passive_forms(predicate: str) -> list[str]:
    """The passive forms of a predicate: `looked at by` for `look at`."""
    verb, space, rest = base_form(predicate).partition(" ")
    forms = (f"{form}{space}{rest} by" for form in (verb, *_past_forms(verb)))
    return [form for form in forms if active_form(form) == verb + space + rest]


@lru_cache(4096)
def base_verb(word: str) -> str | None:
    """The verb that a word is a form of, if WordNet has it."""
    if word == "has":
        return "have"
    stem = word.removesuffix("ing")
    for verb in (word, word[:-1], word[:-2], word[:-3] + "y", stem, f"{stem}e", stem[:-1], f"{stem[:-1]}ie"):
        if verb in read_inflections().verbs and word in (verb, with_s(verb), _with_ing(verb)):
            return verb
    return _verb_of_past(word)


def base_form(predicate: str) -> str:
    """The predicate with its verb in the infinitive: `hold` for `holding`, `holds` and `held`."""
    key = predicate_key(predicate)
    word, space, rest = key.partition(" ")
    return _base_verb_or_guess(word) + space + rest if _starts_with_verb(key) else key


@lru_cache(4096)
def gerund(predicate: str) -> str:
    """The predicate's -ing form: `sitting on` for `sit on`. `next to`, `part of` and `tied to` stay as they are."""
    key = predicate_key(predicate)
    word, space, rest = key.partition(" ")
    if not _starts_with_verb(key):
        return key
    is_inflected = base_verb(word) != word
    is_past = _verb_of_past(word) is not None
    if is_inflected and is_past and rest:  # such as `tied to`
        return key
    if is_inflected and not is_past and word.endswith(("ing", "ed")):  # such as `riding`
        return key
    return _with_ing(_base_verb_or_guess(word)) + space + rest


def predicate_forms(predicates: Iterable[str]) -> dict[str, int]:
    """The row of each form of these predicates: `ride`, `rides`, `riding`, `rode`, and other spellings."""
    names = list(enumerate(predicates))[::-1]  # reversed, so that the first of two equal names wins
    # In each union the right side wins, so a closer match replaces a looser one.
    exact = {predicate_key(name): row for row, name in names} | {label_key(name): row for row, name in names}
    usual = {usual_predicate(name): row for name, row in exact.items()} | exact
    spelled = {name: usual[meant] for name, meant in read_spellings("predicates").items() if meant in usual} | usual
    active = {name: row for name, row in spelled.items() if not active_form(name)}
    return {form: row for name, row in active.items() for form in _inflected(base_form(name))} | spelled


def predicate_rows(names: Iterable[str], known: Iterable[str]) -> np.ndarray:
    """Each name's row among the known predicates, in any of its forms and spellings, or NONE."""
    forms = predicate_forms(known)
    return np.array([forms.get(label_key(name), forms.get(predicate_key(name), NONE)) for name in names], int)


def _base_verb_or_guess(word: str) -> str:
    return base_verb(word) or re.sub(r"(?<=[^su])s$", "", word)


def _inflected(base: str) -> list[str]:
    verb, space, rest = base.partition(" ")
    if not _starts_with_verb(base):
        return [base]
    return [form + space + rest for form in (verb, with_s(verb), _with_ing(verb), *_past_forms(verb))]


def _starts_with_verb(key: str) -> bool:
    """Whether the first word is a verb. An unknown word, such as `vape`, counts, but not `similar to` or `full of`."""
    word, following, *_ = [*key.split(), ""]
    if word in PREPOSITIONS or following == "than" or key.startswith(_NON_VERB_PHRASES):
        return False
    if following == "of" and wordnet().senses(word):
        return False
    if base_verb(word):
        return True
    return not word.endswith("ly") and following not in ("of", "to", "as", "from")


def _with_ing(verb: str) -> str:
    """Adds -ing to a verb. WordNet's past forms, such as `stopped`, show whether its last letter doubles."""
    is_short = re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb)
    if is_short or f"{verb}{verb[-1:]}ed" in read_inflections().verbs.get(verb, ()):
        return f"{verb}{verb[-1]}ing"
    return re.sub(r"(?<=[^eoy])e$", "", re.sub("ie$", "y", verb)) + "ing"


def _past_forms(verb: str) -> list[str]:
    regular = re.sub(r"(?<=[^aeiou])y$", "i", verb).removesuffix("e") + "ed"
    verbs = read_inflections().verbs
    return [form for form in (*verbs.get(verb, ()), regular) if form not in verbs]  # `saw` is a verb too


def _verb_of_past(word: str) -> str | None:
    """The verb whose past form this word is, or None."""
    verbs = read_inflections().verbs
    regular = [verb for verb in (word[:-1], word[:-2]) if verb in verbs and word not in verbs and word.endswith("ed")]
    return _irregular_pasts().get(word) or next(iter(regular), None)


@cache
def _irregular_pasts() -> dict[str, str]:
    return {form: verb for verb, forms in read_inflections().verbs.items() for form in forms if form != verb}
