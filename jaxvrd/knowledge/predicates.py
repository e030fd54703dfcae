"""The one resolver of predicates: their spellings, the forms of a verb, and the passive."""

import re
from collections.abc import Iterable
from functools import cache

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
_PLACED = ("located", "parked", "placed", "positioned", "sat", "seated", "situated", "stood", "stopped")  # `by` is near
_NO_VERBS = ("close to", "close by", "equal to", "parallel to")  # WordNet has their first words as verbs


def predicate_key(name: str) -> str:
    """`"Is sitting-on"` is `sitting on`."""
    return re.sub(r"^((is|are|was|were|be) )?(being )?(?=.)", "", name_key(name))


def usual_predicate(name: str) -> str:
    """`beside` is `next to`."""
    key = predicate_key(name)
    return read_spellings("predicates").get(key, key)


def active_form(name: str) -> str | None:
    """`ride` for `ridden by`, whose subject and object change places. None if the predicate is not passive."""
    match = re.fullmatch(r"(?:(?:gets?|got|getting) )?(\w+)(.*) by", predicate_key(name))
    match = match or re.fullmatch(r"(?:\w+ )?being (\w+)(.*)", name_key(name))
    if not match or match[1] in _PLACED:
        return None
    verb = match[1] if match[1] in _UNCHANGED_PARTICIPLES else _verb_of_past(match[1])
    return verb + match[2] if verb else None


def passive_forms(predicate: str) -> list[str]:
    """`looked at by` for `look at`."""
    verb, space, rest = base_form(predicate).partition(" ")
    forms = (f"{form}{space}{rest} by" for form in (verb, *_past_forms(verb)))
    return [form for form in forms if active_form(form) == verb + space + rest]


def base_verb(word: str) -> str | None:
    """The verb that a word is a form of, if WordNet has it."""
    verbs, stem = read_inflections().verbs, word.removesuffix("ing")
    guesses = [word, word[:-1], word[:-2], word[:-3] + "y", stem, f"{stem}e", stem[:-1], f"{stem[:-1]}ie"]
    present = (verb for verb in guesses if verb in verbs and word in (verb, with_s(verb), _with_ing(verb)))
    return "have" if word == "has" else next(present, None) or _verb_of_past(word)


def base_form(predicate: str) -> str:
    """`holding`, `holds` and `held` are `hold`."""
    key = predicate_key(predicate)
    word, space, rest = key.partition(" ")
    return _verb(word) + space + rest if _starts_with_verb(key) else key


def gerund(predicate: str) -> str:
    """The words after "a person": `sit on` is `sitting on`. `next to`, `part of` and `tied to` stay as they are."""
    key = predicate_key(predicate)
    word, space, rest = key.partition(" ")
    verb = base_verb(word)
    is_participle = rest and verb != word and _verb_of_past(word)
    is_inflected = verb != word and word.endswith(("ing", "ed"))
    if is_participle or not _starts_with_verb(key) or (is_inflected and not _verb_of_past(word)):
        return key
    return _with_ing(_verb(word)) + space + rest


def predicate_forms(predicates: Iterable[str]) -> dict[str, int]:
    """The row of each form of these predicates: `ride`, `rides`, `riding`, `rode`, and other spellings."""
    names = list(enumerate(predicates))[::-1]
    rows = {predicate_key(name): row for row, name in names} | {label_key(name): row for row, name in names}
    usual = {usual_predicate(name): row for name, row in rows.items()} | rows
    rows = {name: usual[meant] for name, meant in read_spellings("predicates").items() if meant in usual} | usual
    forms = {form: row for name, row in rows.items() if not active_form(name) for form in _inflected(base_form(name))}
    return forms | rows


def predicate_rows(names: Iterable[str], known: Iterable[str]) -> np.ndarray:
    """Each name's row among the known predicates, in any of its forms and spellings, or NONE."""
    forms = predicate_forms(known)
    return np.array([forms.get(label_key(name), forms.get(predicate_key(name), NONE)) for name in names], int)


def _verb(word: str) -> str:
    return base_verb(word) or re.sub(r"(?<=[^su])s$", "", word)


def _inflected(base: str) -> list[str]:
    verb, space, rest = base.partition(" ")
    if not _starts_with_verb(base):
        return [base]
    return [form + space + rest for form in (verb, with_s(verb), _with_ing(verb), *_past_forms(verb))]


def _starts_with_verb(key: str) -> bool:
    """A word that WordNet lacks, such as `vape`, counts as a verb, but `similar to` and `full of` are none."""
    word, following, *_ = [*key.split(), ""]
    if word in PREPOSITIONS or following == "than" or key.startswith(_NO_VERBS):
        return False
    if following == "of" and wordnet().senses(word):
        return False
    return bool(base_verb(word)) or not (word.endswith("ly") or following in ("of", "to", "as", "from"))


def _with_ing(verb: str) -> str:
    """WordNet lists the past of a verb that doubles its last letter, such as `stopped`."""
    is_short = re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb)
    if is_short or f"{verb}{verb[-1:]}ed" in read_inflections().verbs.get(verb, ()):
        return f"{verb}{verb[-1]}ing"
    return re.sub(r"(?<=[^eoy])e$", "", re.sub("ie$", "y", verb)) + "ing"


def _past_forms(verb: str) -> list[str]:
    regular = re.sub(r"(?<=[^aeiou])y$", "i", verb).removesuffix("e") + "ed"
    verbs = read_inflections().verbs
    return [form for form in (*verbs.get(verb, ()), regular) if form not in verbs]  # `saw` is a verb too


def _verb_of_past(word: str) -> str | None:
    verbs = read_inflections().verbs
    regular = [verb for verb in (word[:-1], word[:-2]) if verb in verbs and word not in verbs and word.endswith("ed")]
    return _irregular_pasts().get(word) or next(iter(regular), None)


@cache
def _irregular_pasts() -> dict[str, str]:
    return {form: verb for verb, forms in read_inflections().verbs.items() for form in forms if form != verb}
