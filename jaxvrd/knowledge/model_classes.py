"""Any class name, as a trained model understands it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import jax
import numpy as np

from jaxvrd.core.arrays import NONE, capacity, pad_to
from jaxvrd.core.devices import on_local_devices
from jaxvrd.core.records import Labeller, Ontology, Vocabulary, label_key
from jaxvrd.formats.files import PACKAGE_DATA, read_json
from jaxvrd.knowledge.classes import ClassTable, class_table
from jaxvrd.knowledge.names import ANIMAL_SENSE, PERSON_SENSE, class_rows, everyday_parent, read_class, usual_class
from jaxvrd.knowledge.wordnet import lineage


class Classes(NamedTuple):
    """A model's classes, followed by the other names that some input has."""

    vocabulary: Vocabulary
    table: ClassTable  # padded, on the devices
    lineages: Sequence[Sequence[str]]
    rows: np.ndarray  # each one's row in the model's vocabulary, or NONE

    def is_person(self, row: int) -> bool:
        return PERSON_SENSE in self.lineages[row] or usual_class(self.vocabulary.objects[row]) == "person"

    def is_animate(self, row: int) -> bool:
        return self.is_person(row) or ANIMAL_SENSE in self.lineages[row]

    def number(self, labels: Iterable[str]) -> np.ndarray:
        return Labeller(self.vocabulary.objects).number(labels)


class _Meaning(NamedTuple):
    row: int  # the model's class that a name is a synonym of, or NONE
    lineage: Sequence[str]


class ClassResolver:
    """A name outside the vocabulary is a synonym or a kind of one of its classes, or is placed by WordNet and `text`.

    It only remembers what it has looked up, so an answer never depends on earlier calls or on other threads.
    """

    def __init__(
        self, vocabulary: Vocabulary, ontology: Ontology, text: Callable[[Sequence[str]], np.ndarray] | None = None
    ) -> None:
        self._vocabulary, self._ontology, self._text = vocabulary, ontology, text
        self._rows = {label_key(name): row for row, name in enumerate(vocabulary.objects)}
        self._known: dict[str, _Meaning] = {}
        self._extended = lru_cache(32)(self._extend)
        self.in_terms_of = lru_cache(256)(self._in_terms_of)

    def resolve(self, labels: Iterable[str]) -> Classes:
        """The vocabulary and the table that cover these labels."""
        new = sorted(label for label in set(labels) if label_key(label) not in self._rows)
        labeller = Labeller()
        labeller.number(new)
        return self._extended(tuple(labeller.names))

    def _in_terms_of(self, vocabulary: Vocabulary, wanted: tuple[str, ...]) -> Vocabulary:
        """Renames each class that is not wanted to the wanted word for it, or else to the model's word."""
        foreign = [name for name in vocabulary.objects if name not in wanted and label_key(name) not in self._rows]
        rows = {name: meaning.row for name, meaning in zip(foreign, self._meanings(foreign), strict=True)}
        known = self._vocabulary.objects
        names = [name if rows.get(name, NONE) == NONE else known[rows[name]] for name in vocabulary.objects]
        spelled = (
            name if row == NONE else wanted[row] for name, row in zip(names, class_rows(names, wanted), strict=True)
        )
        return replace(vocabulary, objects=tuple(spelled))

    def _extend(self, names: tuple[str, ...]) -> Classes:
        ontology = self._ontology
        person = next((row for row, own in enumerate(ontology.lineages) if own[:1] and own[0] == PERSON_SENSE), NONE)
        own = [
            _Meaning(person, ontology.lineages[person])
            if not seen and person != NONE and PERSON_SENSE in line
            else _Meaning(row, line)
            for row, (seen, line) in enumerate(zip(ontology.seen, ontology.lineages, strict=True))
        ]
        rows, lineages = zip(*own, *self._meanings(names), strict=True)
        vectors = np.array(self._ontology.vectors, np.float32)
        if len(vectors):
            assert self._text is not None
            vectors, outside = vectors[list(rows)], np.flatnonzero(np.array(rows) == NONE)
            vectors[outside] = self._text([usual_class(names[row - len(own)]) for row in outside])
        table = class_table(self._ontology, rows, lineages, vectors)
        table = jax.tree.map(lambda field: pad_to(field, [capacity(len(rows), 256)]), table)
        vocabulary = replace(self._vocabulary, objects=self._vocabulary.objects + names)
        return Classes(vocabulary, on_local_devices(table), lineages, np.array(rows))

    def _meanings(self, names: Sequence[str]) -> list[_Meaning]:
        ontology = self._ontology
        if new := [name for name in names if name not in self._known]:
            by_synset = {own[0]: row for row, own in enumerate(ontology.lineages) if own and ontology.seen[row]}
            by_spelling = {usual_class(name): row for name, row in self._rows.items()}
            for name in new:
                row, sense = by_spelling.get(usual_class(name), NONE), ""
                if row == NONE and any(ontology.lineages):
                    sense = read_class(name).sense
                if row == NONE and PERSON_SENSE in lineage(sense):
                    row = by_synset.get(sense, by_synset.get(PERSON_SENSE, NONE))
                if row == NONE and len(ontology.vectors):  # a `hard hat` is worn as a `helmet` is
                    parent = by_spelling.get(everyday_parent(name) or "", NONE)
                    row = parent if parent != NONE and ontology.seen[parent] else NONE
                if row == NONE and not len(ontology.vectors):  # with vectors, a similar class keeps its own meaning
                    row = self._rows.get(_synonyms().get(usual_class(name), ""), by_synset.get(sense, NONE))
                self._known[name] = _Meaning(row, lineage(sense) if row == NONE else ontology.lineages[row])
        return [self._known[name] for name in names]


@cache
def _synonyms() -> dict[str, str]:
    return read_json(PACKAGE_DATA / "synonyms.json")
