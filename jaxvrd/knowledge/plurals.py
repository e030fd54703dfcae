"""The plurals of a noun, and the singulars that a name may be the plural of."""

import re
from collections import defaultdict
from functools import cache

from jaxvrd.formats.wordnet import read_irregular_plurals, read_things

# These look like the plural of one thing, and name another.
_OWN_WORDS = frozenset(
    re.findall(
        r"\w+",
        "abs as bitters bloomers boxers braces breeches chips cineraria clothes cola cords corduroys cos dive falls "
        "flats fries gas glasses gps greens grits khakis nylons pants pliers preserves pus roma shades shorts slacks "
        "spectacles spirits sprinkles steps sweats trunks waders woods",
    )
)


def plurals(name: str) -> set[str]:
    """`kitchen knife` has `kitchen knives`. The regular form is always among them, as people type it."""
    head, space, word = name.rpartition(" ")
    regular = re.sub(r"(s|sh|ch|x|z)$", r"\1e", re.sub(r"(?<=[^aeiou])y$", "ie", word)) + "s"
    forms = {regular, *read_irregular_plurals().get(word, ())}
    if word.endswith("man"):
        forms.add(word.removesuffix("man") + "men")
    return {head + space + form for form in forms}


def noun_forms(name: str) -> list[str]:
    """The words to look a name up as, best first.

    The singular of a physical thing comes before the name itself, since WordNet's own `shoes` is a situation and its
    `buns` are buttocks.
    """
    if name in _OWN_WORDS:
        return [name]
    head, space, word = name.rpartition(" ")
    guesses = [*_irregular_singulars().get(word, ()), word[:-1], word[:-2], word[:-3] + "y", word[:-3] + "man"]
    singulars = [head + space + guess for guess in guesses if guess and word in plurals(guess)]
    things = [singular for singular in singulars if singular in read_things().senses]
    return list(dict.fromkeys([*things, name, *singulars]))


@cache
def _irregular_singulars() -> dict[str, list[str]]:
    singulars = defaultdict(list)
    for singular, forms in read_irregular_plurals().items():
        for form in forms:
            singulars[form].append(singular)
    return singulars
