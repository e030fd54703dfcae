"""What a list of class names asks of the detectors."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.records import label_key
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.knowledge.lexicon import choose_senses, is_whole_word, lineage
from jaxvrd.knowledge.spellings import usual_class
from jaxvrd.vision.text import TextEncoder


class Queries(NamedTuple):
    """The wanted names come first. The everyday ones follow, so that a short list does not claim every object."""

    wanted: tuple[str, ...]
    vectors: np.ndarray  # [names, D]
    rivals: (
        np.ndarray
    )  # [wanted, names]: the everyday names that cannot hold for the same object, as `person` can for `man`
    served: dict[str, tuple[int, int]]  # a class of DETR's: the wanted name that it is reported as, and its own name
    known_to_detr: np.ndarray  # [wanted]


def make_queries(wanted: Sequence[str], detr_classes: Iterable[str], text: TextEncoder) -> Queries:
    keys = list(map(label_key, wanted))
    names = keys + [name for name in everyday_classes() if name not in keys]
    usual = np.array(list(map(usual_class, names)))
    senses = choose_senses(names, text)
    lineages = [set(lineage(sense)) for sense in senses]
    kin = [
        [asked in other or sense in line for sense, other in zip(senses, lineages, strict=True)]
        for asked, line in zip(senses[: len(keys)], lineages, strict=False)
    ]
    rivals = ~np.array(kin) & (usual[: len(keys), None] != usual) & np.isin(names, list(everyday_classes()))
    known = [name for name in detr_classes if name in names]
    served = {name: (row, names.index(name)) for name, row in names_for(known, wanted, text).items()}
    return Queries(tuple(wanted), text(names), rivals, served, np.isin(usual[: len(keys)], known))


def names_for(labels: Iterable[str], wanted: Sequence[str], text: TextEncoder | None = None) -> dict[str, int]:
    """The row of the wanted name that each label stands for, if any: its own, another spelling, or its nearest kind."""
    rows: dict[str, int] = {}
    senses = [sense * is_whole_word(name) for name, sense in zip(wanted, choose_senses(wanted, text), strict=True)]
    for keys in (senses, map(usual_class, wanted), map(label_key, wanted)):
        rows |= {key: row for row, key in reversed(list(enumerate(keys)))}
    found = {}
    for label in labels:
        keys = [label_key(label), usual_class(label), *lineage(choose_senses([label], text)[0])]
        if matches := [rows[key] for key in keys if key in rows]:
            found[label] = matches[0]
    return found
