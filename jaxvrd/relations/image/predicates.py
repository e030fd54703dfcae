"""Any predicate by name, in terms of those that a model was trained on."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.records import label_key
from jaxvrd.formats.saved_model import Metadata
from jaxvrd.knowledge.classes import centred
from jaxvrd.knowledge.names import Classes
from jaxvrd.knowledge.spellings import predicate_forms, usual_predicate
from jaxvrd.vision.text import TextEncoder

_SHARPNESS = 10  # of the softmax over cosines between names


class Predicates:
    """The Q predicates that are reported: those that the caller `named`, or else the model's own P."""

    def __init__(self, metadata: Metadata, named: Sequence[str], text: TextEncoder) -> None:
        self._metadata, self._text, self.named = metadata, text, bool(named)
        trained = metadata.vocabulary.predicates
        self.names = tuple(named or trained)
        forms = predicate_forms(trained)
        rows = [forms.get(label_key(name), forms.get(usual_predicate(name), NONE)) for name in named]
        self.own = np.array(rows or range(len(trained)))  # [Q], each one's row among the P, or NONE
        # The model's own word for each, where it has one.
        self.usual = tuple(
            name if row == NONE else trained[row] for name, row in zip(self.names, self.own, strict=True)
        )

    @property
    def as_trained(self) -> bool:
        """Whether they are the model's own, and training judged each for every pair."""
        return not (self.named or self._metadata.scopes)

    def judged(self, classes: Classes, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[n, P] twice: whether training judged each predicate for the pairs' subjects, and for their objects too."""
        own = np.asarray(classes.table.own)[pairs]
        own = np.where(own == NONE, pairs, own)  # a class that retraining added has a number, but no row of its own
        shape = len(pairs), len(self._metadata.vocabulary.predicates)
        of_subject, of_both = (np.full(shape, not self._metadata.scopes) for _ in range(2))
        for scope in self._metadata.scopes:
            rows = (own[:, 0] == scope.subject) | (pairs[:, 0] == scope.subject) | (scope.subject == NONE)
            of_subject[np.ix_(rows, scope.predicates)] = True
            of_both[np.ix_(rows & np.isin(own, scope.classes).all(1), scope.predicates)] = True
        return of_subject, of_both

    def evidence(self, probabilities: np.ndarray, peaks: np.ndarray, objects: Sequence[str]) -> np.ndarray:
        """[n, Q, 4]: what speaks for each predicate between n pairs, besides its own score.

        The logs of three things, and a 1: the probabilities [n, P] of the predicates nearest in meaning, each over
        its `peaks`; the best of any other predicate; and how well its name goes with that of the pair's object.
        """
        names, trained = self._vectors
        others = self.own[:, None] != np.arange(len(trained))
        weights = others * np.exp(_SHARPNESS * names @ trained.T)
        similar = probabilities / peaks @ (weights / np.maximum(weights.sum(1, keepdims=True), 1e-9)).T
        second, first = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), 1)[:, -2:].T
        related = np.where(probabilities.argmax(1)[:, None] == self.own, second[:, None], first[:, None])
        logs = np.log(np.stack([similar, related], -1) + 1e-4)
        return np.dstack([logs, self._affinity(objects), np.ones_like(similar)])

    def _affinity(self, objects: Sequence[str]) -> np.ndarray:
        """[n, Q]: `kick` goes with `ball`. It is 0 for a predicate that goes with all the model's classes alike."""
        known = np.array(self._metadata.ontology.vectors, np.float32)
        if not len(known):
            return np.zeros((len(objects), len(self.names)))
        distinct, places = np.unique(np.array(objects, str), return_inverse=True)
        vectors = np.concatenate([known, self._text([label_key(name) for name in distinct])])
        logits = _SHARPNESS * centred(vectors, known.mean(0)) @ self._vectors[0].T
        return (logits[len(known) :] - np.log(np.exp(logits[: len(known)]).mean(0)))[places]

    @cached_property
    def _vectors(self) -> tuple[np.ndarray, np.ndarray]:
        trained = self._metadata.vocabulary.predicates
        ours, theirs = (self._text(list(map(label_key, own))) for own in (self.usual, trained))
        return centred(ours, theirs.mean(0)), centred(theirs, theirs.mean(0))
