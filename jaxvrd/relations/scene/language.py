"""The language prior: which verbs go with which things, whatever the picture shows."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from jaxvrd.core.threads import dot_rows
from jaxvrd.knowledge.predicates import gerund
from jaxvrd.vision.text import TextEncoder

_ARTICLES = ("a", "an", "the")


class LanguagePrior:
    """Log probabilities under a language model.

    Args:
        vectors: as `language_vectors` describes them.
        trained: the predicates that any other is measured against.
    """

    def __init__(self, vectors: TextEncoder, trained: Sequence[str]) -> None:
        self.vectors = vectors
        self.trained = trained
        # Every class is asked about the same few lists of predicates.
        self._prompt_vectors = lru_cache(4)(lambda predicates: vectors(_object_prompts(predicates)))
        self._verb_vectors = lru_cache(4)(lambda predicates: vectors(_verbs(predicates)))

    def __call__(self, classes: Sequence[str], predicates: Sequence[str]) -> np.ndarray:
        """[C, Q, 3]: the log of P(object | predicate), of P(predicate | object), and of P(predicate | subject).

        The last is relative to a person as the subject.
        """
        objects = self._object_logs(classes, predicates)
        totals = np.logaddexp.reduce(self._object_logs(classes, self.trained), 1, keepdims=True)
        return np.stack([objects, objects - totals, self._subject_logs(classes, predicates)], -1)

    def _object_logs(self, classes: Sequence[str], predicates: Sequence[str]) -> np.ndarray:
        """[C, Q]: log P("horse" | "The person is riding a"). A name of several words takes their mean."""
        counts = np.array([len(name.split()) for name in classes])
        vectors = self.vectors(_nouns(classes))
        nouns = np.add.reduceat(vectors, np.cumsum(counts) - counts) / counts[:, None]
        logs = dot_rows(nouns, self._prompt_vectors(tuple(predicates)))
        return np.logaddexp.reduce(logs.reshape(len(classes), len(predicates), len(_ARTICLES)), -1)

    def _subject_logs(self, classes: Sequence[str], predicates: Sequence[str]) -> np.ndarray:
        """[C, Q]: log P("riding" | "The dog is"), minus the same for a person."""
        logs = dot_rows(self.vectors(_verb_prompts(classes)), self._verb_vectors(tuple(predicates)))
        return logs[1:] - logs[0]


def prior_texts(classes: Sequence[str], predicates: Sequence[str]) -> list[str]:
    """All the texts whose vectors are needed for the prior of these names."""
    return [*_nouns(classes), *_verbs(predicates), *_verb_prompts(classes), *_object_prompts(predicates)]


def _nouns(classes: Sequence[str]) -> list[str]:
    return [f" {word}" for name in classes for word in name.split()]


def _verbs(predicates: Sequence[str]) -> list[str]:
    return [f" {gerund(predicate).split()[0]}" for predicate in predicates]


def _verb_prompts(classes: Sequence[str]) -> list[str]:
    return [f"The {name} is" for name in ("person", *classes)]


def _object_prompts(predicates: Sequence[str]) -> list[str]:
    return [f"The person is {gerund(predicate)} {article}" for predicate in predicates for article in _ARTICLES]
