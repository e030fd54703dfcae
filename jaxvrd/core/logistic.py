"""Logistic regression, for the small convex fits that calibrate scores."""

from typing import Any

import numpy as np


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def logit(probabilities: np.ndarray) -> np.ndarray:
    inside = np.clip(probabilities, 1e-7, 1 - 1e-4)
    return np.log(inside) - np.log1p(-inside)


def fit_logistic(
    features: Any, labels: np.ndarray, prior: np.ndarray, spread: np.ndarray, ceilings: np.ndarray | float = 1.0
) -> np.ndarray:
    """Fits the most probable weights w, where a label is true with the probability ceiling * sigmoid(features @ w).

    Args:
        features: [N, F] floats, in whose precision the products are taken.
        labels: [N], 0 or 1.
        prior: [F], the mean of the weights' normal prior.
        spread: [F], its standard deviation.
        ceilings: [N].
    """
    from scipy.optimize import minimize

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior and its gradient, in the weights' standard scores z."""
        logits = features @ (prior + spread * z).astype(features.dtype)
        logits = logits.astype(float)
        yes, no = sigmoid(logits), sigmoid(-logits)
        false_probability = no + (1 - ceilings) * yes + 1e-30
        value = np.where(labels, np.logaddexp(0, -logits), -np.log(false_probability)).sum() + z @ z / 2
        slopes = np.where(labels, -no, ceilings * yes * no / false_probability).astype(features.dtype)
        return value, spread * (features.T @ slopes) + z

    return prior + spread * minimize(loss, np.zeros(len(prior)), jac=True, method="L-BFGS-B").x
