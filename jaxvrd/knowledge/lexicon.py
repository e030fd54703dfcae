"""The WordNet sense of any name for a thing, from the package's own data."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.core.records import label_key
from jaxvrd.formats.wordnet import builtin_senses, everyday_classes, read_things
from jaxvrd.knowledge.senses import senses_of
from jaxvrd.knowledge.wordnet import WordNet

_NEIGHBOURS = 8
_RANK_PENALTY = 0.05  # for each place that a sense is down WordNet's list


def choose_senses(names: Sequence[str], text: Callable[[Sequence[str]], np.ndarray] | None = None) -> list[str]:
    """Each name's synset, or "".

    A listed class has its own. A compound that WordNet lacks takes its last words' senses. Among several, the `text`
    encoder chooses the one most like the senses of the listed classes whose vectors lie nearest: a `hard hat` lies
    near `helmet`, so it is no builder. Without an encoder the first is taken.
    """
    senses = []
    for name in map(label_key, names):
        candidates = _candidates(name)
        senses.append(_likeliest(name, candidates, text) if text and len(candidates) > 1 else [*candidates, ""][0])
    return senses


def is_whole_word(name: str) -> bool:
    """Whether the name has a sense of its own. `red car` has only that of `car`."""
    return bool(senses_of(label_key(name), listed_senses(), read_things().senses))


def senses_by_text(
    names: Sequence[str], given: Mapping[str, str], text: Callable[[Sequence[str]], np.ndarray]
) -> tuple[WordNet, list[str]]:
    """Each name's synset, the user's `given` one first, and a WordNet that holds them. No machine's own is read."""
    links = read_things().links
    for name, sense in given.items():
        require(sense in links, f"{name}: WordNet has no physical thing {sense}. Write it as dog.n.01.")
    chosen = choose_senses(names, text)
    return WordNet(links), [given.get(label_key(name), sense) for name, sense in zip(names, chosen, strict=True)]


@cache
def lineage(synset: str) -> tuple[str, ...]:
    """`WordNet.lineage` of a physical thing."""
    return WordNet(read_things().links).lineage(synset)


@cache
def listed_senses() -> dict[str, str]:
    """The classes whose senses the package lists."""
    return builtin_senses() | everyday_classes()


def _candidates(name: str) -> list[str]:
    words = name.split()
    for phrase in (" ".join(words[start:]) for start in range(len(words))):
        if senses := senses_of(phrase, listed_senses(), read_things().senses):
            return senses
    return []


def _likeliest(name: str, candidates: Sequence[str], text: Callable[[Sequence[str]], np.ndarray]) -> str:
    others = [own for own, sense in listed_senses().items() if sense and own != name]
    vectors = text([name, *others])
    vectors = vectors - vectors[1:].mean(0)
    cosines = vectors[1:] @ vectors[0] / np.linalg.norm(vectors[1:], axis=1)
    nearest = np.argsort(-cosines)[:_NEIGHBOURS]

    def likeness(first: str, second: str) -> float:
        ours, theirs = set(lineage(first)), set(lineage(second))
        return len(ours & theirs) / len(ours | theirs)

    table = np.array([[likeness(sense, listed_senses()[others[row]]) for row in nearest] for sense in candidates])
    weights = cosines[nearest].clip(1e-3) ** 2
    return candidates[int(np.argmax(table @ weights / weights.sum() - _RANK_PENALTY * np.arange(len(candidates))))]
