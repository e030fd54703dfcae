"""The spellings that stand for one class or one predicate, and the forms of a verb."""

import re
from collections.abc import Iterable
from functools import cache

from jaxvrd.core.records import label_key
from jaxvrd.formats.files import PACKAGE_DATA, read_json

PREPOSITIONS = frozenset(
    re.findall(
        r"\w+",
        "above across adjacent against along alongside among around at atop behind below beneath beside between beyond "
        "by far from in inside into left near next off on onto opposite outside over past right taller through to "
        "toward towards under underneath with within",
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
    """`sit on`, `sits on` and `is sitting on` are `sitting on`. A preposition or a participle stays."""
    name = re.sub(r"^(is|are) ", "", label_key(predicate))
    verb, space, rest = name.partition(" ")
    if verb in PREPOSITIONS or name.startswith("close to") or re.search(r"[aeiouy].*(ing|[^e]ed)$", verb):
        return name
    verb = (
        "have"
        if verb == "has"
        else re.sub(r"(?<=ss|sh|ch)es$|(?<=x)es$|(?<=[^su])s$", "", re.sub(r"(?<=\w\w)ies$", "y", verb))
    )
    doubled = re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb)
    return re.sub(r"(?<=[^e])e$", "", re.sub("ie$", "y", verb)) + verb[-1:] * bool(doubled) + "ing" + space + rest


def base_forms(predicate: str) -> list[str]:
    """What a predicate may be a form of. For `holding`, spelling alone allows `hold` and `holde`."""
    verb, space, rest = gerund(predicate).partition(" ")
    stem = verb.removesuffix("ing")
    guesses = (own + space + rest for own in (stem, f"{stem}e", stem[:-1], f"{stem[:-1]}ie"))
    return [own for own in guesses if own and gerund(own) == gerund(predicate)] or [label_key(predicate)]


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
