"""Any predicate by name, in terms of those that a model was trained on."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import label_key
from jaxvrd.knowledge.classes import TEXT_SHARPNESS, centred
from jaxvrd.knowledge.spellings import predicate_forms, usual_predicate
from jaxvrd.vision.text import TextEncoder


def trained_rows(names: Sequence[str], trained: Sequence[str]) -> np.ndarray:
    """[Q]: each name's row among the trained predicates, in any of its forms and spellings, or NONE."""
    forms = predicate_forms(trained)
    return np.array([forms.get(label_key(name), forms.get(usual_predicate(name), NONE)) for name in names], int)


def usual_names(names: Sequence[str], trained: Sequence[str]) -> list[str]:
    """Each name as the model spells it, if it knows it."""
    rows = trained_rows(names, trained)
    return [label_key(name if row == NONE else trained[row]) for name, row in zip(names, rows, strict=True)]


def relatives(names: Sequence[str], trained: Sequence[str], text: TextEncoder) -> np.ndarray:
    """[Q, P]: for each name, weights over the other trained predicates, by how near they are in meaning."""
    known = text(list(map(label_key, trained)))
    mean = known.mean(0)
    cosines = centred(text(usual_names(names, trained)), mean) @ centred(known, mean).T
    others = trained_rows(names, trained)[:, None] != np.arange(len(trained))
    weights = others * np.exp(TEXT_SHARPNESS * cosines)
    return (weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)).astype(np.float32)
