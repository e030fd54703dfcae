"""The plurals of a noun, and the singular of a name."""

import re
from collections import defaultdict
from functools import cache

from jaxvrd.formats.wordnet import everyday_classes, read_inflections
from jaxvrd.knowledge.wordnet import wordnet

# These look like the plural of one thing, and name another.
_NOT_PLURALS = frozenset(
    re.findall(
        r"\w+",
        "abs as bitters bloomers boxers braces breeches chips cineraria clothes cola cords corduroys cos dive falls "
        "flats fries gas glasses gps greens grits khakis nylons pants pliers preserves pus roma shades shorts slacks "
        "spectacles spirits sprinkles steps sweats trunks waders woods",
    )
)


def with_s(word: str) -> str:
    """The regular plural of a noun, or the third person of a verb."""
    return re.sub(r"(s|sh|ch|x|z)$", r"\1e", re.sub(r"(?<=[^aeiou])y$", "ie", word)) + "s"


def plurals(name: str) -> set[str]:
    """The plurals of a name, such as `kitchen knives`. The regular form is always included, since people type it."""
    start, space, word = name.rpartition(" ")
    forms = {with_s(word), *read_inflections().plurals.get(word, ())}
    if word.endswith("man"):
        forms.add(word.removesuffix("man") + "men")
    return {start + space + form for form in forms}


def singular(name: str) -> str:
    """The singular of a name: `red shoe` for `red shoes`.

    The singular of a physical thing comes before the word itself, since WordNet's `shoes` is a situation.
    """
    start, space, word = name.rpartition(" ")
    if word in _NOT_PLURALS:
        return name
    guesses = [*_irregular_singulars().get(word, ()), word[:-1], word[:-2], word[:-3] + "y", word[:-3] + "man"]
    guesses = [guess for guess in guesses if len(guess) > 1 and word in plurals(guess)]
    guesses.sort(key=lambda guess: guess not in everyday_classes())  # `syringes` is the plural of `syrinx` too
    if start and wordnet().senses(name) and not any(wordnet().senses(f"{start} {guess}") for guess in guesses):
        return name  # such as `chest of drawers`
    things = [guess for guess in guesses if any(map(wordnet().is_physical, wordnet().senses(guess)))]
    nouns = [form for form in (word, *guesses) if len(form) > 2 and wordnet().senses(form)]
    # A word that WordNet lacks, such as `roombas`, only loses its s.
    unknown = re.sub(r"(?<=\w[^siu])s$", "", word)
    best_first = [*things, *nouns, unknown]
    return start + space + best_first[0]


@cache
def _irregular_singulars() -> dict[str, list[str]]:
    singulars = defaultdict(list)
    for word, forms in read_inflections().plurals.items():
        for form in forms:
            singulars[form].append(word)
    return singulars
