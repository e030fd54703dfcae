"""All that a scene model is told about names: their vectors, the language prior, and how a picture fits them."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp

from jaxvrd.core.arrays import take
from jaxvrd.core.records import label_key
from jaxvrd.core.threads import dot_rows
from jaxvrd.formats.saved_model import Metadata
from jaxvrd.formats.weights import Published
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.knowledge.model_classes import Classes
from jaxvrd.knowledge.names import usual_class
from jaxvrd.knowledge.predicates import predicate_rows
from jaxvrd.knowledge.telling import is_verb
from jaxvrd.relations.named import relatives, usual_names
from jaxvrd.relations.scene.inputs import NameTable
from jaxvrd.relations.scene.language import LanguagePrior, prior_texts
from jaxvrd.relations.scene.sentences import predicate_sentence, relation_sentence
from jaxvrd.relations.scopes import ScopeTable
from jaxvrd.vision.owlvit.weights import name_vectors
from jaxvrd.vision.patches import LOGIT_SCALE, PatchEncoder
from jaxvrd.vision.queries import class_sentence
from jaxvrd.vision.smollm.weights import language_vectors

PERSON = "person"
FITS, CLASS_FITS = 7, 6  # the widths of the fields of `Pixels`
SUBJECT_FIT, HAS_SENTENCE = 4, 6  # two columns of its `fits`
# A predicate gets a sentence with an object if its prior is this many times the average.
_MIN_PRIOR_RATIO = 3
_MIN_PRIOR_RATIO_IF_UNUSUAL = 0.5  # unusual names come a few at a time, so more of their sentences can be encoded


class _Sentences(NamedTuple):
    """The encoded sentences about one class."""

    name: np.ndarray  # [D]
    columns: np.ndarray  # [k], the predicates that have a sentence with it as their object
    relations: np.ndarray  # [k, D]


class SceneNames:
    """Describes any classes, and Q predicates, for one model. No description depends on the other names.

    Args:
        metadata: the model's.
        predicates: the Q names.
        weights: the folder of the pretrained networks, if the user named one.
        encoder: encodes the sentences; None if no pixels are used.
    """

    def __init__(
        self, metadata: Metadata, predicates: Sequence[str], weights: str, encoder: PatchEncoder | None
    ) -> None:
        self._metadata = metadata
        self._encoder = encoder
        self._trained = tuple(map(label_key, metadata.vocabulary.predicates))
        self._predicates = usual_names(predicates, self._trained)
        self._text = name_vectors(weights)
        self._words = language_vectors(weights)
        self._language = LanguagePrior(self._words, self._trained)
        self._known_sentences = frozenset(metadata.sentences)
        self._usual_classes = usual_classes(metadata)
        self._usual_predicates = np.isin(predicate_rows(self._predicates, self._trained), metadata.trained_predicates)
        self._priors: dict[str, np.ndarray] = {}
        self._sentences: dict[str, _Sentences] = {}
        self._cached_table = lru_cache(16)(self._build_table)  # the segments of a video mostly have the same classes

    def networks(self, classes: Sequence[str]) -> list[Published]:
        """The text networks that must be loaded for its predicates and these classes."""
        names = list(map(usual_class, classes))
        texts = {self._text: [*names, *self._predicates], self._words: prior_texts(names, self._predicates)}
        return [vectors.model for vectors, wanted in texts.items() if vectors.unknown(wanted)]

    def table(self, classes: Classes, rows: np.ndarray) -> NameTable:
        """The table of some rows [C] of the classes. It is cached, so callers must not change it."""
        return self._cached_table(classes, tuple(rows.tolist()))

    def _build_table(self, classes: Classes, row_numbers: tuple[int, ...]) -> NameTable:
        rows = np.array(row_numbers, int)
        names = class_names(classes, rows)
        scopes = ScopeTable.of(self._metadata.scopes, classes.rows, len(self._trained))
        scopes = scopes._replace(subjects=scopes.subjects[rows], objects=scopes.objects[rows])
        predicate_vectors, trained, related = self._predicate_fields
        return NameTable(
            classes=take(jax.device_get(classes.table), rows),
            class_vectors=self._text(names),
            predicate_vectors=predicate_vectors,
            trained=trained,
            relatives=related,
            prior=self.prior(names),
            likely=self.likely(names),
            animate=np.array(list(map(classes.is_animate, rows))),
            verbs=self.verbs,
            scopes=scopes,
        )

    def prior(self, names: Sequence[str]) -> np.ndarray:
        """[C, Q, 3], as `LanguagePrior` gives it."""
        new = sorted(set(names) - self._priors.keys())
        self._words(prior_texts(new, ()))  # fills the cache of vectors with one call of the network
        for name in new:  # one at a time, since a product's rounding depends on its batch
            self._priors[name] = self._language([name], self._predicates)[0].astype(np.float32)
        return np.array([self._priors[name] for name in names])

    def likely(self, names: Sequence[str]) -> np.ndarray:
        """[C, Q]: whether a relation is likely enough to get a sentence. Encoding all of them would take minutes."""
        usual = np.array([name in self._usual_classes for name in names])[:, None] & self._usual_predicates
        least = np.where(usual, _MIN_PRIOR_RATIO, _MIN_PRIOR_RATIO_IF_UNUSUAL) / len(self._trained)
        return self.prior(names)[..., 1] > np.log(least)

    def fits(self, vectors: np.ndarray, names: Sequence[str], pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `class_fits` [n, 6] and `fits` [n, Q, 7] of some pairs [n, 2], from a `Sight`'s vectors.

        A fit is a sentence's logit, less the log-sum-exp of the logits of all the model's `sentences`.
        """
        fits = np.zeros((len(pairs), len(self._predicates), FITS), np.float16)
        if self._reference_sentences is None or not len(pairs):
            return np.zeros((len(pairs), CLASS_FITS), np.float16), fits
        sentences = self._sentences_of(names)
        scaled = LOGIT_SCALE * vectors
        totals = logsumexp(dot_rows(scaled, self._reference_sentences), 1, keepdims=True)
        views = np.pad(1 + pairs, ((0, 0), (1, 0)))  # [n, 3]: the picture, the subject and the object
        fits[..., :3] = (dot_rows(scaled, self._predicate_sentences) - totals)[views].swapaxes(1, 2)
        by_class = dot_rows(scaled, np.array([sentences[name].name for name in names])) - totals
        subjects, objects = np.array(names)[pairs.T]
        for name in set(objects[subjects == PERSON]):
            rows = np.flatnonzero((subjects == PERSON) & (objects == name))
            columns = sentences[name].columns
            by_relation = dot_rows(scaled, sentences[name].relations) - totals
            fits[rows[:, None], columns, 3:HAS_SENTENCE] = by_relation[views[rows]].swapaxes(1, 2)
            fits[rows[:, None], columns, HAS_SENTENCE] = 1
        class_fits = by_class[views[:, None], pairs[:, :, None]]
        return class_fits.reshape(-1, CLASS_FITS).astype(np.float16), fits

    @cached_property
    def verbs(self) -> np.ndarray:
        """[Q]: whether each predicate is a verb."""
        return np.array(list(map(is_verb, self._predicates)))

    def _sentences_of(self, names: Sequence[str]) -> dict[str, _Sentences]:
        for name in set(names) - self._sentences.keys():
            texts = [relation_sentence(predicate, name) for predicate in self._predicates]
            known = [text in self._known_sentences for text in texts]
            # The prior is low for most actions between two people, so every verb gets a sentence with a person.
            columns = np.flatnonzero(self.likely([name])[0] | known | ((name == PERSON) & self.verbs))
            vectors = self._encode([class_sentence(name), *(texts[column] for column in columns)])
            self._sentences[name] = _Sentences(vectors[0], columns, vectors[1:])
        return self._sentences

    def _encode(self, texts: Sequence[str]) -> np.ndarray:
        assert self._encoder is not None
        return np.asarray(self._encoder.sentences(texts))

    @cached_property
    def _reference_sentences(self) -> np.ndarray | None:
        return self._encode(self._metadata.sentences) if self._metadata.sentences else None

    @cached_property
    def _predicate_sentences(self) -> np.ndarray:
        return self._encode(list(map(predicate_sentence, self._predicates)))

    @cached_property
    def _predicate_fields(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `predicate_vectors`, `trained` and `relatives` of a `NameTable`."""
        one_hot = predicate_rows(self._predicates, self._trained)[:, None] == np.arange(len(self._trained))
        weights = relatives(self._predicates, self._trained, self._text)
        return self._text(self._predicates), one_hot.astype(np.float32), weights


def usual_classes(metadata: Metadata) -> frozenset[str]:
    """The everyday classes and the model's classes, whose sentences are already encoded."""
    return frozenset(map(usual_class, [*everyday_classes(), *metadata.vocabulary.objects]))


def class_names(classes: Classes, rows: np.ndarray) -> list[str]:
    """The word for each of some rows of the classes. Any kind of person is a `person`."""
    return [PERSON if classes.is_person(row) else usual_class(classes.vocabulary.objects[row]) for row in rows]
