"""WordNet's nouns: the senses of a word, and the links between synsets, which are named like `dog.n.01`."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from jaxvrd.formats.wordnet import Nouns, read_nouns


class WordNet:
    """Looks up what it is asked for in sorted arrays, so that loading it is quick."""

    def __init__(self, nouns: Nouns) -> None:
        self._nouns = nouns
        self._synset_rows = {synset: row for row, synset in enumerate(nouns.synsets)}
        self._word_rows = {word: row for row, word in enumerate(nouns.words)}

    def __contains__(self, synset: str) -> bool:
        return synset in self._synset_rows

    def senses(self, word: str) -> list[str]:
        """A word's synsets. The one that a picture is likeliest to show comes first."""
        _, synsets = _columns_with_key(self._nouns.senses, self._word_rows.get(word, -1))
        return [self._nouns.synsets[row] for row in synsets]

    def words(self, synset: str) -> list[str]:
        words, synsets = self._nouns.senses
        return [self._nouns.words[row] for row in words[synsets == self._synset_rows[synset]]]

    def is_physical(self, synset: str) -> bool:
        return bool(self._nouns.physical[self._synset_rows[synset]])

    def links(self, synset: str) -> list[tuple[str, str]]:
        """The kind of each link, and the synset that it leads to."""
        links = _columns_with_key(self._nouns.links, self._synset_rows[synset])
        return [(self._nouns.kinds[kind], self._nouns.synsets[other]) for _, kind, other in links.T]

    def lineage(self, synset: str) -> tuple[str, ...]:
        """A synset and all its hypernyms, nearest first. Empty for a class without a sense."""
        found = [synset] if synset else []
        for current in found:  # a breadth-first search: the list grows while it is read
            found += [other for kind, other in self.links(current) if kind.endswith("hypernym") and other not in found]
        return tuple(found)

    def one_hop(self, synsets: Iterable[str]) -> set[str]:
        """The synsets and their direct neighbours."""
        return {other for synset in synsets for other in (synset, *(link[1] for link in self.links(synset)))}

    def closure(self, synsets: Iterable[str]) -> set[str]:
        """The synsets and all their hypernyms."""
        return {other for synset in synsets for other in self.lineage(synset)}


@cache
def wordnet() -> WordNet:
    """The WordNet that ships in the package."""
    return WordNet(read_nouns())


@cache
def lineage(synset: str) -> tuple[str, ...]:
    """`WordNet.lineage` in the package's WordNet."""
    return wordnet().lineage(synset)


def _columns_with_key(table: np.ndarray, first: int) -> np.ndarray:
    """The columns of a table that have this value in its first row, which is sorted."""
    start, stop = np.searchsorted(table[0], np.array([first, first + 1], table.dtype))
    return table[:, start:stop]
