"""The language prior: which verbs go with which things, whatever the picture shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.knowledge.predicates import gerund
from jaxvrd.vision.text import TextEncoder

_ARTICLES = ("a", "an", "the")


class LanguagePrior(NamedTuple):
    """Log probabilities under a language model, whose `vectors` are as `language_vectors` describes."""

    vectors: TextEncoder
    trained: Sequence[str]  # the predicates that any other is measured against

    def __call__(self, classes: Sequence[str], predicates: Sequence[str]) -> np.ndarray:
        """[C, Q, 3]: the log of P(object | predicate), of P(predicate | object), and of P(predicate | subject).

        The last is relative to a person as the subject.
        """
        objects = self._of_objects(classes, predicates)
        totals = np.logaddexp.reduce(self._of_objects(classes, self.trained), 1, keepdims=True)
        return np.stack([objects, objects - totals, self._of_subjects(classes, predicates)], -1)

    def _of_objects(self, classes: Sequence[str], predicates: Sequence[str]) -> np.ndarray:
        """That "The person is riding a" goes on with "horse". A name of several words takes their mean."""
        counts = np.array([len(name.split()) for name in classes])
        vectors = self.vectors(_nouns(classes))
        nouns = np.add.reduceat(vectors, np.cumsum(counts) - counts) / counts[:, None]
        logs = nouns @ self.vectors(_before_objects(predicates)).T
        return np.logaddexp.reduce(logs.reshape(len(classes), len(predicates), len(_ARTICLES)), -1)

    def _of_subjects(self, classes: Sequence[str], predicates: Sequence[str]) -> np.ndarray:
        """That "The dog is" goes on with "riding"."""
        logs = self.vectors(_before_verbs(classes)) @ self.vectors(_verbs(predicates)).T
        return logs[1:] - logs[0]


def prior_texts(classes: Sequence[str], predicates: Sequence[str]) -> list[str]:
    """All the texts whose vectors the prior of these names takes."""
    return [*_nouns(classes), *_verbs(predicates), *_before_verbs(classes), *_before_objects(predicates)]


def _nouns(classes: Sequence[str]) -> list[str]:
    return [f" {word}" for name in classes for word in name.split()]


def _verbs(predicates: Sequence[str]) -> list[str]:
    return [f" {gerund(predicate).split()[0]}" for predicate in predicates]


def _before_verbs(classes: Sequence[str]) -> list[str]:
    return [f"The {name} is" for name in ("person", *classes)]


def _before_objects(predicates: Sequence[str]) -> list[str]:
    return [f"The person is {gerund(predicate)} {article}" for predicate in predicates for article in _ARTICLES]
