"""WordNet as a graph of noun synsets, named like `dog.n.01`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class WordNet:
    links: Mapping[str, tuple[tuple[str, str], ...]]  # synset: (kind of link, other synset) ...

    def lineage(self, synset: str) -> tuple[str, ...]:
        """A synset and all its hypernyms, nearest first. Empty for a class without a sense."""
        found = [synset] if synset else []
        for current in found:
            found += [other for kind, other in self.links[current] if kind.endswith("hypernym") and other not in found]
        return tuple(found)

    def one_hop(self, synsets: Iterable[str]) -> set[str]:
        return {other for synset in synsets for other in (synset, *(link[1] for link in self.links[synset]))}

    def closure(self, synsets: Iterable[str]) -> set[str]:
        return {other for synset in synsets for other in self.lineage(synset)}

    def among(self, synsets: set[str]) -> "WordNet":
        return WordNet(
            {name: tuple(link for link in self.links[name] if link[1] in synsets) for name in sorted(synsets)}
        )
