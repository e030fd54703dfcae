"""Scores the absence of a relation, and finds the subjects that are visible enough for that."""

import numpy as np

from jaxvrd.core.geometry import area, shared_area, size
from jaxvrd.core.logistic import logit, sigmoid
from jaxvrd.knowledge.names import broader_senses, read_class

# The linear map from the logit of the relation's best score to the logit of its absence. See benchmarks/absence.py.
SLOPE, OFFSET = -0.84, -1.79
MIN_RELATION_SCORE = 0.001  # the score of a relation that was not found
MIN_SUBJECT_SCORE = 0.5  # a subject with a lower score is probably a false detection
MIN_SECONDS = 2  # a shorter gap in a relation is treated as noise
_MIN_SIDE = 48  # pixels, of a subject's longer side; a helmet on it would have about six
_EDGE_MARGIN = 0.005  # a box that comes this near to an edge, as a share of the picture, is cut off there
_MIN_ASPECT_AT_EDGE = 0.3  # a box at an edge must reach into the picture by this share of its other side
_MAX_HIDDEN_SHARE = 0.5  # the share of a subject that a nearer one may cover
_LEGWEAR_SENSES = {"footwear.n.01", "footwear.n.02", "trouser.n.01", "hosiery.n.01"}


def absence_score(relation_score: np.ndarray | float, subject_score: np.ndarray | float) -> np.ndarray:
    """The chance that a subject is there and is not in a relation, whose best score for it is given."""
    return subject_score * sigmoid(SLOPE * logit(np.maximum(relation_score, MIN_RELATION_SCORE)) + OFFSET)


def is_worn_low(name: str) -> bool:
    """Whether objects of this class, such as boots, can only be seen on someone whose feet are in the picture."""
    return bool(name) and not _LEGWEAR_SENSES.isdisjoint(broader_senses(read_class(name).sense))


def can_be_judged(boxes: np.ndarray, others: np.ndarray, picture: tuple[int, int], needs_feet: bool) -> np.ndarray:
    """[N]: whether each subject is large enough, within the picture, and not hidden.

    Args:
        boxes: [N, 4], the subjects.
        others: [N, M, 4] or [M, 4], the objects of the same class, which may hide a subject.
        picture: its width and height.
        needs_feet: whether a subject that the lower edge cuts off is left out.
    """
    width, height = size(boxes).T
    limits = np.array(picture)
    at_left, at_top = (boxes[:, :2] < _EDGE_MARGIN * limits).T
    at_right, at_bottom = (boxes[:, 2:] + 1 > (1 - _EDGE_MARGIN) * limits).T
    is_cut_off = at_top | ((at_left | at_right) & (width < _MIN_ASPECT_AT_EDGE * height))
    is_cut_off |= at_bottom & (needs_feet | (height < _MIN_ASPECT_AT_EDGE * width))
    # If two people stand on one floor, the box that ends lower is nearer to the camera.
    is_nearer = others[..., 3] > boxes[:, None, 3] + 1
    hidden = (shared_area(boxes[:, None], others) * is_nearer).max(1, initial=0) / area(boxes)
    return (np.maximum(width, height) >= _MIN_SIDE) & ~is_cut_off & (hidden <= _MAX_HIDDEN_SHARE)
