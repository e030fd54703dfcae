"""Names of classes and predicates, and how names from two sources are matched."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import Array
from jaxvrd.core.errors import require


@lru_cache(maxsize=65536)
def label_key(name: str) -> str:
    """A label in normal form, so that `Traffic_Light` matches `traffic light`."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


class Labeller:
    """Numbers labels in order of first sight, after any given at the start."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = list(names)
        self._ids = {label_key(name): index for index, name in reversed(list(enumerate(self.names)))}

    def __call__(self, name: str) -> int:
        require(isinstance(name, str), f"the label {name!r} must be a name, in quotes.")
        index = self._ids.setdefault(label_key(name), len(self.names))
        if index == len(self.names):
            self.names.append(name.strip())
        return index

    def number(self, names: Iterable[str]) -> np.ndarray:
        return np.array([self(name) for name in names], np.int32)


@dataclass(frozen=True)
class Vocabulary:
    """The names that the ids in triplets stand for."""

    objects: tuple[str, ...]
    predicates: tuple[str, ...]

    @classmethod
    def joined(cls, parts: Iterable["Vocabulary"]) -> "Vocabulary":
        """Merges vocabularies, and keeps each name once."""
        objects, predicates = Labeller(), Labeller()
        for part in parts:
            objects.number(part.objects)
            predicates.number(part.predicates)
        return cls(tuple(objects.names), tuple(predicates.names))

    def names(self, triplet: Array) -> tuple[str, str, str]:
        return self.objects[triplet[0]], self.predicates[triplet[1]], self.objects[triplet[2]]

    def number(self, triplets: Iterable[Sequence[str]]) -> np.ndarray:
        """[N, 3]: the ids of triplets of names. Unknown labels get new, distinct ids."""
        objects, predicates = Labeller(self.objects), Labeller(self.predicates)
        rows = [(objects(subject), predicates(predicate), objects(object_)) for subject, predicate, object_ in triplets]
        return np.array(rows, np.int32).reshape(-1, 3)

    def translate(self, triplets: np.ndarray, source: "Vocabulary") -> np.ndarray:
        """Converts another vocabulary's triplets [N, 3] to this one's ids. Unknown labels get new, distinct ids."""
        if source == self:
            return triplets
        objects = _numbers(self.objects, source.objects)
        predicates = _numbers(self.predicates, source.predicates)
        return np.stack([objects[triplets[:, 0]], predicates[triplets[:, 1]], objects[triplets[:, 2]]], 1)


@lru_cache(maxsize=256)
def _numbers(known: tuple[str, ...], names: tuple[str, ...]) -> np.ndarray:
    return Labeller(known).number(names)


@dataclass(frozen=True, eq=False)
class Ontology:
    """What a model knows of its C classes."""

    seen: Sequence[bool]  # [C], whether a class has training rows
    lineages: Sequence[Sequence[str]]  # [C], its synset and hypernyms
    sharpness: float  # the power of similarity that weighs relatives
    vectors: Sequence[Sequence[float]] = ()  # [C][W], of its names, if it was trained with a text encoder


class Scope(NamedTuple):
    """What the annotators of some images looked for. Other relations may be present but not labelled."""

    predicates: Sequence[int]
    classes: Sequence[int]
    subject: int  # the one class of its subjects, or NONE if any can be one


def triplet_codes(triplets: np.ndarray) -> np.ndarray:
    """One integer for each triplet [N, 3]."""
    wide = triplets.astype(np.int64)
    return wide[:, 0] << 42 | wide[:, 1] << 21 | wide[:, 2]


def predicates_of(codes: np.ndarray) -> np.ndarray:
    """The predicate of each triplet's code."""
    return codes >> 21 & (2**21 - 1)
