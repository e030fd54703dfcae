"""The chance that a subject is not in a relation. One that cannot be seen well enough is never judged."""

import numpy as np

from jaxvrd.core.geometry import area, shared_area, size
from jaxvrd.core.logistic import logit, sigmoid
from jaxvrd.knowledge.names import broader_senses, read_class

# From the logit of the relation's best score to that of its absence. benchmarks/absence.py fits them.
SLOPE, OFFSET = -0.84, -1.79
LEAST_RELATION_SCORE = 0.001  # one that was not found counts as this
LEAST_SUBJECT_SCORE = 0.5  # likelier there than not
LEAST_SECONDS = 2  # a shorter gap in a relation is flicker
_LEAST_SIDE = 48  # pixels, of a subject's longer side; a helmet on it would have about six
_MARGIN = 0.005  # a box that comes this near to an edge, as a share of the picture, is cut off there
_NARROW = 0.3  # a box at an edge shows too little if it reaches in by less than this share of its other side
_MOST_HIDDEN = 0.5  # the share of a subject that a nearer one may cover
_WORN_LOW = {"footwear.n.01", "footwear.n.02", "trouser.n.01", "hosiery.n.01"}


def absence_score(relation_score: np.ndarray | float, subject_score: np.ndarray | float) -> np.ndarray:
    """The chance that a subject is there and is not in a relation, whose best score for it is given."""
    return subject_score * sigmoid(SLOPE * logit(np.maximum(relation_score, LEAST_RELATION_SCORE)) + OFFSET)


def is_worn_low(name: str) -> bool:
    """Whether objects of this class, such as boots, can only be seen on someone whose feet are in the picture."""
    return bool(name) and not _WORN_LOW.isdisjoint(broader_senses(read_class(name).sense))


def can_be_judged(boxes: np.ndarray, others: np.ndarray, picture: tuple[int, int], needs_feet: bool) -> np.ndarray:
    """[N]: whether each subject is large enough, within the picture, and not hidden.

    Args:
        boxes: [N, 4], the subjects.
        others: [N, M, 4] or [M, 4], those of their class that may hide them.
        picture: its width and height.
        needs_feet: whether a subject that the lower edge cuts off is left out.
    """
    width, height = size(boxes).T
    limits = np.array(picture)
    at_left, at_top = (boxes[:, :2] < _MARGIN * limits).T
    at_right, at_bottom = (boxes[:, 2:] + 1 > (1 - _MARGIN) * limits).T
    is_cut_off = at_top | ((at_left | at_right) & (width < _NARROW * height))
    is_cut_off |= at_bottom & (needs_feet | (height < _NARROW * width))
    # Of two who stand on one floor, the one who reaches lower is nearer.
    is_nearer = others[..., 3] > boxes[:, None, 3] + 1
    hidden = (shared_area(boxes[:, None], others) * is_nearer).max(1, initial=0) / area(boxes)
    return (np.maximum(width, height) >= _LEAST_SIDE) & ~is_cut_off & (hidden <= _MOST_HIDDEN)
