"""From a segment's predicted probabilities to its observations."""

from typing import NamedTuple

import numpy as np

from jaxvrd.records import Segment


class Labels(NamedTuple):
    """The classes that each tracklet may have, best first."""

    classes: np.ndarray  # [K, n]
    scores: np.ndarray  # [K, n]


def usable_pairs(track: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """[n, 2]: the ordered pairs of a segment's tracklets that share a frame."""
    together = np.minimum(spans[:, None, 1], spans[:, 1]) > np.maximum(spans[:, None, 0], spans[:, 0])
    return np.argwhere(together & (track[:, None] != track))


def best_observations(
    boxes: np.ndarray,
    spans: np.ndarray,
    labels: Labels,
    pairs: np.ndarray,
    predicates: np.ndarray,
    per_pair: int,
    per_segment: int,
) -> Segment:
    """Keeps each pair's best triplets by c_s * c_p * c_o, then the segment's. `predicates` is [pairs, P]."""
    if not len(pairs):
        return Segment.from_arrays([], [], [], [])
    subjects, objects = labels.scores[pairs[:, 0]], labels.scores[pairs[:, 1]]
    products = subjects[:, :, None, None] * predicates[:, None, :, None] * objects[:, None, None, :]
    flat = products.reshape(len(pairs), -1)
    best = np.argsort(-flat, axis=1, kind="stable")[:, :per_pair]
    kept = np.take_along_axis(flat, best, 1).ravel()
    order = np.argsort(-kept, kind="stable")[:per_segment]
    order = order[kept[order] > 0]
    pair = order // best.shape[1]
    subject, predicate, object_ = np.unravel_index(best.ravel()[order], products.shape[1:])
    triplets = np.column_stack(
        [labels.classes[pairs[pair, 0], subject], predicate, labels.classes[pairs[pair, 1], object_]]
    )
    scores = np.column_stack([subjects[pair, subject], predicates[pair, predicate], objects[pair, object_]])
    real = spans[:, 1] > 0
    return Segment.from_arrays(boxes[real], triplets, pairs[pair], scores, spans[real])
