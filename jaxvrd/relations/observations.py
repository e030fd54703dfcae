"""From a segment's predicted probabilities to its observations."""

from typing import NamedTuple

import numpy as np

from jaxvrd.core.records import Segment
from jaxvrd.relations.clips import Clip
from jaxvrd.relations.image.ranking import best_entries
from jaxvrd.relations.scene.windows import Window

PER_PAIR, PER_SEGMENT = 20, 200  # the observations that the published pipelines keep


class SegmentScores(NamedTuple):
    """What is predicted for one segment of a clip."""

    predicates: np.ndarray  # [n, P], for its pairs
    classes: np.ndarray  # [K, c], the classes that each tracklet may have, best first
    shares: np.ndarray  # [K, c], their probabilities
    features: np.ndarray | None = None  # [K, F], for association
    window: Window | None = None  # a scene model's evidence, if it saw pixels


def best_observations(clip: Clip, segment: int, scores: SegmentScores, per_pair: int, per_segment: int) -> Segment:
    """Keeps each pair's best triplets by c_s * c_p * c_o, then the segment's. With `per_pair` 0, all of a pair's."""
    pairs = clip.pairs(segment)
    # With faint tracks, the model's probabilities already include the tracks' scores.
    confidences = scores.shares if clip.faint else scores.shares * clip.tracklets.scores[segment, :, None]
    subjects, objects = confidences[pairs[:, 0]], confidences[pairs[:, 1]]
    products = subjects[:, :, None, None] * scores.predicates[:, None, :, None] * objects[:, None, None, :]
    flat = products.reshape(len(pairs), -1)
    pair, best = best_entries(flat, per_pair, per_segment)
    possible = flat[pair, best] > 0
    pair, best = pair[possible], best[possible]
    subject, predicate, object_ = np.unravel_index(best, products.shape[1:])
    ends = pairs[pair]
    triplets = np.column_stack([scores.classes[ends[:, 0], subject], predicate, scores.classes[ends[:, 1], object_]])
    factors = np.column_stack([subjects[pair, subject], scores.predicates[pair, predicate], objects[pair, object_]])
    real = clip.tracklets.spans[segment, :, 1] > 0
    boxes, spans, ids = (field[segment, real] for field in (clip.tracklets.boxes, clip.tracklets.spans, clip.ids))
    features = None if scores.features is None else scores.features[real]
    return Segment.from_arrays(boxes, triplets, ends, factors, spans, ids, features)
