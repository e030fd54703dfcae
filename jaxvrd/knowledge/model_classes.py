"""Maps any class name to the classes that a trained model knows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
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


@dataclass(frozen=True, eq=False)
class Classes:
    """A model's classes, followed by the other class names in some input."""

    vocabulary: Vocabulary
    table: ClassTable  # padded, on the devices
    lineages: Sequence[Sequence[str]]
    rows: np.ndarray  # each one's row in the model's vocabulary, or NONE

    def is_person(self, row: int) -> bool:
        return PERSON_SENSE in self.lineages[row] or usual_class(self.vocabulary.objects[row]) == "person"

    def is_animate(self, row: int) -> bool:
        return self.is_person(row) or ANIMAL_SENSE in self.lineages[row]

    def number(self, labels: Iterable[str]) -> np.ndarray:
        """Returns each label's row."""
        return Labeller(self.vocabulary.objects).number(labels)


class _Meaning(NamedTuple):
    row: int  # the model's class that a name is a synonym of, or NONE
    lineage: Sequence[str]


class ClassResolver:
    """Describes class names for a model, including names that are not in its vocabulary.

    Such a name is mapped to one of the model's classes if it is a synonym or a kind of it. Otherwise it is described by
    WordNet and by `text`. An answer never depends on earlier calls or on other threads.
    """

    def __init__(
        self, vocabulary: Vocabulary, ontology: Ontology, text: Callable[[Sequence[str]], np.ndarray] | None = None
    ) -> None:
        self._vocabulary = vocabulary
        self._ontology = ontology
        self._text = text
        self._rows = {label_key(name): row for row, name in enumerate(vocabulary.objects)}
        self._cached_meaning = cache(self._meaning)
        self._cached_extend = lru_cache(32)(self._extend)
        self.in_terms_of = lru_cache(256)(self._in_terms_of)

    def resolve(self, labels: Iterable[str]) -> Classes:
        """The vocabulary and the table that cover these labels."""
        new = sorted(label for label in set(labels) if label_key(label) not in self._rows)
        labeller = Labeller()
        labeller.number(new)
        return self._cached_extend(tuple(labeller.names))

    def _in_terms_of(self, vocabulary: Vocabulary, wanted: tuple[str, ...]) -> Vocabulary:
        """Renames each class to the `wanted` word for it or, if there is none, to the model's word."""
        names = [name if name in wanted else self._model_name(name) for name in vocabulary.objects]
        rows = class_rows(names, wanted)
        renamed = [name if row == NONE else wanted[row] for name, row in zip(names, rows, strict=True)]
        return replace(vocabulary, objects=tuple(renamed))

    def _model_name(self, name: str) -> str:
        """The model's word for a class, or the name itself if the model has no other."""
        if label_key(name) in self._rows:
            return name
        row = self._cached_meaning(name).row
        return name if row == NONE else self._vocabulary.objects[row]

    def _extend(self, names: tuple[str, ...]) -> Classes:
        """Describes the model's classes, followed by these new names."""
        vocabulary = replace(self._vocabulary, objects=self._vocabulary.objects + names)
        meanings = [*self._vocabulary_meanings(), *map(self._cached_meaning, names)]
        rows = [meaning.row for meaning in meanings]
        lineages = [meaning.lineage for meaning in meanings]
        vectors = np.array(self._ontology.vectors, np.float32)
        if len(vectors):
            assert self._text is not None
            vectors = vectors[rows]
            unmapped = np.flatnonzero(np.array(rows) == NONE)
            vectors[unmapped] = self._text([usual_class(vocabulary.objects[index]) for index in unmapped])
        table = class_table(self._ontology, rows, lineages, vectors)
        table = jax.tree.map(lambda field: pad_to(field, [capacity(len(rows), 256)]), table)
        return Classes(vocabulary, on_local_devices(table), lineages, np.array(rows))

    def _vocabulary_meanings(self) -> Iterator[_Meaning]:
        """Maps each of the model's classes to itself, except that an unseen kind of person is mapped to `person`."""
        lineages = self._ontology.lineages
        senses = [synsets[0] if synsets else "" for synsets in lineages]
        for row, is_seen in enumerate(self._ontology.seen):
            is_unseen_person = not is_seen and PERSON_SENSE in lineages[row]
            target = senses.index(PERSON_SENSE) if is_unseen_person and PERSON_SENSE in senses else row
            yield _Meaning(target, lineages[target])

    def _meaning(self, name: str) -> _Meaning:
        """Resolves a name that is not in the vocabulary."""
        sense = read_class(name).sense if any(self._ontology.lineages) else ""
        row = self._matching_row(name, sense)
        return _Meaning(row, lineage(sense) if row == NONE else self._ontology.lineages[row])

    def _matching_row(self, name: str, sense: str) -> int:
        """The row of the model's class that a name is treated as, or NONE."""
        usual = usual_class(name)
        if usual in self._rows_by_usual_name:
            return self._rows_by_usual_name[usual]
        if PERSON_SENSE in lineage(sense):
            for synset in (sense, PERSON_SENSE):
                if synset in self._seen_rows_by_sense:
                    return self._seen_rows_by_sense[synset]
        if len(self._ontology.vectors):
            # Name vectors can describe a similar class, so only a kind is mapped, such as `hard hat` to `helmet`.
            parent = self._rows_by_usual_name.get(everyday_parent(name) or "", NONE)
            return parent if parent != NONE and self._ontology.seen[parent] else NONE
        synonym = _synonyms().get(usual, "")
        return self._rows.get(synonym, self._seen_rows_by_sense.get(sense, NONE))

    @cached_property
    def _rows_by_usual_name(self) -> dict[str, int]:
        return {usual_class(name): row for name, row in self._rows.items()}

    @cached_property
    def _seen_rows_by_sense(self) -> dict[str, int]:
        seen = self._ontology.seen
        return {synsets[0]: row for row, synsets in enumerate(self._ontology.lineages) if synsets and seen[row]}


@cache
def _synonyms() -> dict[str, str]:
    return read_json(PACKAGE_DATA / "synonyms.json")
