"""Describes any predicate in terms of the predicates that a model was trained on."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import label_key
from jaxvrd.core.threads import dot_rows
from jaxvrd.knowledge.classes import TEXT_SHARPNESS, centred
from jaxvrd.knowledge.predicates import base_form, gerund, predicate_key, predicate_rows
from jaxvrd.vision.text import TextEncoder


def usual_names(names: Sequence[str], trained: Sequence[str]) -> list[str]:
    """The standard form of each predicate. For a trained predicate, that is the model's name for it."""
    usual = []
    for name, row in zip(names, predicate_rows(names, trained), strict=True):
        if row != NONE:
            usual.append(label_key(trained[row]))
        elif gerund(base_form(name)) == gerund(name):
            usual.append(base_form(name))
        else:  # the base form would change the meaning: `tied to` is not `tie to`
            usual.append(predicate_key(name))
    return usual


def relatives(names: Sequence[str], trained: Sequence[str], text: TextEncoder) -> np.ndarray:
    """[Q, P]: for each name, weights over the other trained predicates, by how near they are in meaning."""
    known = text(list(map(label_key, trained)))
    mean = known.mean(0)
    cosines = dot_rows(centred(text(usual_names(names, trained)), mean), centred(known, mean))
    others = predicate_rows(names, trained)[:, None] != np.arange(len(trained))
    weights = others * np.exp(TEXT_SHARPNESS * cosines)
    return (weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)).astype(np.float32)
