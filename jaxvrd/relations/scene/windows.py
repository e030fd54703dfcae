"""What the frames around a segment add to a scene model's answer for its middle frame."""

from typing import NamedTuple

import numpy as np

from jaxvrd.core.logistic import logit, sigmoid

# For `action_features`. benchmarks/videos.py fits them on clips.
ACTION_WEIGHTS = (0.34, 0.62, 0.49, 4.69)
_PAIR_WEIGHT = 0.25  # of each of the two objects' vectors, beside the whole frame's


class Window(NamedTuple):
    """The evidence for n pairs of N objects and Q predicates, from L frames."""

    pairs: np.ndarray  # [n, 2]
    labels: np.ndarray  # [N], the names of the objects' classes
    doubts: np.ndarray  # [N], how far the scene model may be overruled about each as an object, from 0 to 1
    chances: np.ndarray  # [n, Q], the scene model's
    sentence_fits: np.ndarray  # [n, Q], of the subject's mean vector; NaN unless it is a verb that has a sentence
    priors: np.ndarray  # [n, Q], the log probability of the object after the verb
    vectors: np.ndarray  # [L, 1 + N, D], of the whole frame and of each object


def action_features(window: Window) -> np.ndarray:
    """[n, Q, 4]: the inputs of the logistic model whose weights are `ACTION_WEIGHTS`."""
    return np.stack([logit(window.chances), window.sentence_fits, window.priors, np.ones_like(window.priors)], -1)


def with_actions(window: Window, weights: tuple[float, ...] = ACTION_WEIGHTS) -> np.ndarray:
    """Returns the chances [n, Q], raised where a person's appearance fits an action.

    In a clip, a thing that is swung or thrown is often blurred, so its box has a low score. The person still shows the
    action. So the person's best pair with an object of that class is raised, in proportion to the object's `doubts`.
    """
    _, classes = np.unique(window.labels, return_inverse=True)
    groups = window.pairs[:, 0] * len(classes) + classes[window.pairs[:, 1]]
    best = np.zeros((len(classes) ** 2, window.chances.shape[1]), window.chances.dtype)
    np.maximum.at(best, groups, window.chances)
    is_raised = (window.chances == best[groups]) & ~np.isnan(window.sentence_fits)
    raised = sigmoid(np.nan_to_num(action_features(window)) @ weights)
    gains = is_raised * window.doubts[window.pairs[:, 1], None] * (raised - window.chances).clip(0)
    return (window.chances + gains).astype(np.float32)


def change_features(window: Window, rows: np.ndarray) -> np.ndarray:
    """[len(rows), 8 * D] for some pairs: how the frame and the two objects look, and how that changes.

    The deviation tells a kick from a punch. The last frame less the first tells picking up from putting down.
    """
    vectors = window.vectors.astype(np.float32)
    changes = np.hstack([vectors.mean(0), vectors.max(0), vectors.std(0), vectors[-1] - vectors[0]])
    of_pairs = _PAIR_WEIGHT * changes[1 + window.pairs[rows]].sum(1)
    return np.hstack([np.broadcast_to(changes[0], of_pairs.shape), of_pairs])
