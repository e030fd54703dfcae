"""The spellings that stand for one class or one predicate, and the forms of a verb."""

import re
from collections.abc import Iterable
from functools import cache

from jaxvrd.core.records import label_key
from jaxvrd.formats.files import PACKAGE_DATA, read_json

PREPOSITIONS = frozenset(
    re.findall(
        r"\w+",
        "above across adjacent against along at behind below beneath beside between by in inside left near next on "
        "outside over right taller under with",
    )
)


@cache
def _table() -> dict[str, dict[str, str]]:
    return read_json(PACKAGE_DATA / "spellings.json")


def usual_class(name: str) -> str:
    """`bike` is `bicycle`."""
    return _table()["classes"].get(label_key(name), label_key(name))


def class_spellings(name: str) -> set[str]:
    usual = usual_class(name)
    return {usual, *(other for other, own in _table()["classes"].items() if own == usual)}


def usual_predicate(name: str) -> str:
    """`beside` is `next to`."""
    return _table()["predicates"].get(label_key(name), label_key(name))


def gerund(predicate: str) -> str:
    """`sit on` is `sitting on`. A preposition, or what is a gerund already, stays."""
    verb, space, rest = label_key(predicate).partition(" ")
    if verb in PREPOSITIONS or re.search(r"[aeiouy].*ing$", verb):
        return verb + space + rest
    stem = "hav" if verb == "has" else re.sub(r"(?<=[^e])e$", "", re.sub("ie$", "y", verb))
    doubled = re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb) and verb != "has"
    return stem + verb[-1] * bool(doubled) + "ing" + space + rest


def predicate_forms(predicates: Iterable[str]) -> dict[str, int]:
    """The row of each form of these predicates: `ride`, `rides`, `riding`, `is riding`, and other spellings."""
    rows = {name: row for row, name in reversed(list(enumerate(map(label_key, predicates))))}
    usual = {usual_predicate(name): row for name, row in rows.items()} | rows
    rows = {name: usual[own] for name, own in _table()["predicates"].items() if own in usual} | usual
    forms: dict[str, int] = {}
    for name, row in rows.items():
        verb, space, rest = name.partition(" ")
        third = re.sub(r"(s|sh|ch|x)$", r"\1e", re.sub(r"(?<=[^aeiou])y$", "ie", verb)) + "s" + space + rest
        forms |= dict.fromkeys((third, gerund(name), f"is {gerund(name)}"), row)
    return forms | rows
