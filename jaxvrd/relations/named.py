"""Any predicate by name, in terms of those that a model was trained on."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import label_key
from jaxvrd.knowledge.classes import TEXT_SHARPNESS, centred
from jaxvrd.knowledge.predicates import base_form, gerund, predicate_key, predicate_rows
from jaxvrd.vision.text import TextEncoder


def usual_names(names: Sequence[str], trained: Sequence[str]) -> list[str]:
    """One name for all the forms of a predicate: the model's, if it knows it."""
    usual = []
    for name, row in zip(names, predicate_rows(names, trained), strict=True):
        is_same = gerund(base_form(name)) == gerund(name)  # `tied to` says something else than `tie to`
        usual.append(label_key(trained[row]) if row != NONE else base_form(name) if is_same else predicate_key(name))
    return usual


def relatives(names: Sequence[str], trained: Sequence[str], text: TextEncoder) -> np.ndarray:
    """[Q, P]: for each name, weights over the other trained predicates, by how near they are in meaning."""
    known = text(list(map(label_key, trained)))
    mean = known.mean(0)
    cosines = centred(text(usual_names(names, trained)), mean) @ centred(known, mean).T
    others = predicate_rows(names, trained)[:, None] != np.arange(len(trained))
    weights = others * np.exp(TEXT_SHARPNESS * cosines)
    return (weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)).astype(np.float32)
