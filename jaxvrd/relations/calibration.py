"""Maps a scene model's logits to the probability that a relation is right."""

from typing import NamedTuple, Self

import numpy as np

from jaxvrd.core.logistic import fit_logistic, sigmoid

CALIBRATION = "calibration"  # its key among a model's parameters


class Calibration(NamedTuple):
    """Platt scaling. Unfamiliar triplets and pictures without pixels each add a slope and an offset."""

    weights: np.ndarray = np.eye(1, 6, dtype=np.float32)[0]  # three slopes and three offsets; by default the identity

    @classmethod
    def fit(cls, logits: np.ndarray, familiar: np.ndarray, seen: np.ndarray, labels: np.ndarray) -> Self:
        """Fits the weights to the logits [n] of labelled relations, in pictures that the model was not trained on."""
        kinds = np.column_stack([np.ones(len(logits)), ~familiar, ~seen])
        features = np.hstack([kinds * logits[:, None], kinds])
        return cls(fit_logistic(features, labels, cls().weights, np.ones(6)).astype(np.float32))

    def __call__(self, logits: np.ndarray, familiar: np.ndarray, seen: bool) -> np.ndarray:
        """Probabilities for logits of any shape, from one picture. `familiar` has their shape."""
        slopes, offsets = self.weights.reshape(2, 3)
        slope = slopes[0] + slopes[1] * ~familiar + slopes[2] * (not seen)
        offset = offsets[0] + offsets[1] * ~familiar + offsets[2] * (not seen)
        return sigmoid(slope * logits + offset)
