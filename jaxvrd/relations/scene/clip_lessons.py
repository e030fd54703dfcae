"""The triplets that a user taught from clips. Each has a linear layer on a window's `change_features`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.logistic import fit_logistic, sigmoid
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.knowledge.words import finds_class
from jaxvrd.relations.scene.windows import Window, change_features

CLIP_LESSONS = "clips"  # their key among a model's parameters
_PRIOR_SPREADS = 3.0, 10.0  # one for each round of `fit_lesson`; cross-validated on UT-Interaction


class ClipLesson(NamedTuple):
    subject: str
    predicate: str
    object: str
    weights: np.ndarray  # [8 * D + 1]; the last is the offset

    def chances(self, window: Window, rows: np.ndarray, column: int) -> np.ndarray:
        """Probabilities for some pairs. The lesson scores the action, and the scene model's `column` picks the pair."""
        before = window.chances[rows, column]
        shares = before / before.max(initial=1e-30)
        return shares * sigmoid(change_features(window, rows) @ self.weights[:-1] + self.weights[-1])


def pairs_of(window: Window, subject: str, object: str) -> np.ndarray:
    """The rows of the pairs of these two classes."""
    is_subject = np.array([finds_class(subject, label) for label in window.labels])
    is_object = np.array([finds_class(object, label) for label in window.labels])
    return np.flatnonzero(is_subject[window.pairs[:, 0]] & is_object[window.pairs[:, 1]])


def fit_lesson(features: np.ndarray, clips: np.ndarray, shows: np.ndarray) -> np.ndarray:
    """Fits the weights of a `ClipLesson`.

    A clip does not show its action in every window. So a second fit uses only the better half of each positive clip.

    Args:
        features: [n, F], the `change_features` of each window's likeliest pair.
        clips: [n], the number of its clip.
        shows: [n], whether that clip shows the triplet.
    """
    mean = features.mean(0)
    # There are far fewer windows than features, and the weights lie in the space that the windows span.
    _, _, basis = np.linalg.svd(features - mean, full_matrices=False)
    reduced = np.column_stack([(features - mean) @ basis.T, np.ones(len(features))]).astype(float)
    used = np.ones(len(features), bool)
    zeros = np.zeros(reduced.shape[1])
    for spread in _PRIOR_SPREADS:
        weights = fit_logistic(reduced[used], shows[used], zeros, zeros + spread)
        logits = reduced @ weights
        medians = np.array([np.median(logits[clips == clip]) for clip in clips])
        used = ~shows | (logits >= medians)
    slopes = weights[:-1] @ basis
    return np.append(slopes, weights[-1] - slopes @ mean).astype(np.float32)


def clip_lessons(model: TrainedModel[Any]) -> Sequence[ClipLesson]:
    """Reads the lessons that are stored among a model's parameters."""
    arrays = model.params.get(CLIP_LESSONS)
    if arrays is None:
        return []
    names = map(model.metadata.vocabulary.names, arrays["triplets"])
    return [ClipLesson(*triplet, weights) for triplet, weights in zip(names, arrays["weights"], strict=True)]
