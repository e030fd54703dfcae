"""Relates a trained model's names to those of the dataset that it is scored on."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import Vocabulary
from jaxvrd.datasets.renaming import vocabulary_of
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.knowledge.names import class_rows
from jaxvrd.knowledge.predicates import active_form, predicate_rows
from jaxvrd.knowledge.understanding import is_askable

NamedTriplets = Sequence[Sequence[str]]
_MAX_NAMES_SHOWN = 10


def named_triplets(triplets: np.ndarray, vocabulary: Vocabulary) -> list[list[str]]:
    """The names of the distinct rows of `triplets` [N, 3]."""
    return [list(vocabulary.names(triplet)) for triplet in np.unique(triplets, axis=0)]


def seen_triplets(trained: NamedTriplets, of_model: Vocabulary, of_dataset: Vocabulary) -> np.ndarray:
    """[N, 3]: the dataset's triplets that the model was trained on, under whichever of their spellings."""
    known = Vocabulary.joined([of_model, vocabulary_of(trained)])
    classes = _indices_by_row(class_rows(of_dataset.objects, known.objects))
    verbs = _indices_by_row(predicate_rows(of_dataset.predicates, known.predicates))
    spellings = (product(classes[s], verbs[p], classes[o]) for s, p, o in known.number(trained).tolist())
    return np.array([triplet for some in spellings for triplet in some], np.int32).reshape(-1, 3)


def _indices_by_row(rows: np.ndarray) -> dict[int, list[int]]:
    """Maps each name of the model to the dataset's names that mean the same, both as ids."""
    names = defaultdict(list)
    for name, row in enumerate(rows.tolist()):
        names[row].append(name)
    return names


def with_dataset_names(
    detector: RelationDetector, names: Vocabulary, detects: bool
) -> tuple[RelationDetector, dict[str, Any]]:
    """Asks the detector for a dataset's names, unless the user chose others. Also returns protocol entries."""
    rows = predicate_rows(names.predicates, detector.model.metadata.vocabulary.predicates)
    takes_any = detector.predictor.takes_any_predicate
    asked = [
        name
        for name, row in zip(names.predicates, rows, strict=True)
        if row != NONE or (takes_any and is_askable(name) and not active_form(name))
    ]
    require(
        asked, f"The model knows none of this dataset's predicates ({names.predicates[0]!r}, ...). Train one on it."
    )
    if unknown := [name for name in names.predicates if name not in asked]:
        shown = ", ".join(unknown[:_MAX_NAMES_SHOWN])
        log.info(f"The model cannot report {len(unknown)} of the dataset's predicates: {shown}")
    classes = None
    if detects and not detector.config.classes and detector.perception.finder.TAKES_NAMES:
        classes = list(filter(is_askable, names.objects))
    record = {"predicates": "the dataset's", "predicates_unknown_to_model": len(unknown)}
    return detector.with_names(classes, detector.config.predicates or asked), record
