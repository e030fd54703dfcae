"""What a predictor sees in the short segments of a video: the input of association."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import NONE, Array, capacity, pad_to, stack
from jaxvrd.core.errors import require
from jaxvrd.core.records.checks import as_boxes, as_float32, as_ids, as_rows, require_pixels, whole

FRAMES = 30  # the length of a segment
STRIDE = 15  # segment k starts at frame STRIDE * k
USUAL_TRACKLETS = 20  # the smallest capacity; larger ones double
USUAL_OBSERVATIONS = 200


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Segment:
    """K tracklets and O observations, padded. Stacked segments have leading axes for time and video.

    JAX rebuilds it from tracers, so `from_arrays` does the checking.
    """

    boxes: Array  # [K, 30, 4]; outside its span a tracklet repeats its nearest box
    spans: Array  # [K, 2], the frames [begin, end) that a tracklet covers, from the segment's first
    triplets: Array  # [O, 3]: subject class, predicate, object class
    tracklets: Array  # [O, 2], the subject's and the object's row of boxes
    scores: Array  # [O, 3], the confidences c_s, c_p, c_o
    mask: Array  # [O], false in padding
    ids: Array  # [K], the id of each tracklet's track; NONE if unknown
    video: Array | None = None  # [], which video it is of, where `associate` lays several end to end
    features: Array | None = None  # [K, F], whatever a link or a node score should know of each tracklet

    @classmethod
    def from_arrays(
        cls,
        boxes: Any,
        triplets: Any,
        tracklets: Any,
        scores: Any,
        spans: Any = None,
        ids: Any = None,
        features: Any = None,
    ) -> "Segment":
        """Checks one segment's arrays, and pads them to 20 tracklets and 200 observations, or a doubling of those.

        Args:
            boxes: [K, 30, 4], each tracklet's x1, y1, x2, y2 in every frame.
            triplets: [O, 3] ids of the subject's class, the predicate and the object's class.
            tracklets: [O, 2], the subject's and the object's row of `boxes`.
            scores: [O, 3], the confidences in subject, predicate and object.
            spans: [K, 2], the frames that each tracklet covers; all 30 if left out.
            ids: [K], alike for one object in all segments of a video. -1 is unknown, and so are all if left out.
            features: [K, F], such as each tracklet's appearance.

        Example:
            >>> boxes = np.tile([[[0, 0, 99, 99]], [[200, 0, 239, 39]]], (1, 30, 1))
            >>> Segment.from_arrays(boxes, [(0, 0, 1)], [(0, 1)], [(0.9, 0.8, 0.9)], ids=[4, 9]).capacities
            (20, 200)
        """
        limits.TRACKLETS.check(len(boxes))
        limits.OBSERVATIONS.check(len(triplets))
        boxes = np.asarray(boxes, np.float64) if len(boxes) else np.zeros((0, FRAMES, 4))
        require(boxes.shape[1:] == (FRAMES, 4), f"boxes must have shape [K, {FRAMES}, 4], not {list(boxes.shape)}.")
        require_pixels(as_boxes(boxes.reshape(-1, 4)))
        spans = whole(as_rows([(0, FRAMES)] * len(boxes) if spans is None else spans, 2, "spans"), "spans")
        ids = as_ids([NONE] * len(boxes) if ids is None else ids, len(boxes))
        triplets = whole(as_rows(triplets, 3, "triplets"), "triplets")
        tracklets = whole(as_rows(tracklets, 2, "tracklets"), "tracklets")
        scores = as_rows(scores, 3, "the scores")
        require(len(triplets) == len(tracklets) == len(scores), "triplets, tracklets and scores must be equally long.")
        require((tracklets < len(boxes)).all(), f"an observation names a tracklet past the {len(boxes)} given.")
        require((scores >= 0).all(), "scores must not be negative. Give probabilities, not logits.")
        require(
            len(spans) == len(boxes) and ((spans[:, 0] < spans[:, 1]) & (spans[:, 1] <= FRAMES)).all(),
            f"each tracklet needs a span with 0 <= begin < end <= {FRAMES}, counted from the segment's first frame.",
        )
        if features is not None:
            features = as_float32(features, "the features")
            require(features.ndim == 2 and len(features) == len(boxes), "features must be [tracklets, F].")
        boxes = as_float32(boxes, "the boxes")
        scores = as_float32(scores, "the scores")
        segment = cls(boxes, spans, triplets, tracklets, scores, np.ones(len(scores), bool), ids, features=features)
        return segment.padded(capacity(len(boxes), USUAL_TRACKLETS), capacity(len(scores), USUAL_OBSERVATIONS))

    @classmethod
    def empty(cls, features: int = 0) -> "Segment":
        """A segment in which nothing was observed.

        Args:
            features: the F of the video's other segments, if they have features.

        Example:
            >>> int(Segment.empty().mask.sum())
            0
        """
        return cls.from_arrays([], [], [], [], features=np.zeros((0, features)) if features else None)

    def padded(self, tracklets: int, observations: int, leading: Sequence[int] | None = None) -> "Segment":
        """Pads the segment to larger capacities.

        Args:
            tracklets: the new K.
            observations: the new O.
            leading: longer axes for time and video, if wanted.

        Example:
            >>> segment.padded(40, 400).capacities
            (40, 400)
        """
        axes = self.mask.shape[:-1] if leading is None else leading

        def pad(field: Array, rows: int, value: int = 0) -> np.ndarray:
            return pad_to(np.asarray(field), (*axes, rows), value)

        return Segment(
            boxes=pad(self.boxes, tracklets),
            spans=pad(self.spans, tracklets),
            triplets=pad(self.triplets, observations),
            tracklets=pad(self.tracklets, observations),
            scores=pad(self.scores, observations),
            mask=pad(self.mask, observations),
            ids=pad(self.ids, tracklets, NONE),
            features=None if self.features is None else pad(self.features, tracklets),
        )

    @property
    def capacities(self) -> tuple[int, int]:
        return self.spans.shape[-2], self.mask.shape[-1]

    @property
    def feature_width(self) -> int:
        return 0 if self.features is None else self.features.shape[-1]

    def with_features(self, width: int) -> "Segment":
        """Gives an empty segment `width` features a tracklet. Any other segment must have that many already."""
        if self.feature_width == width:
            return self
        require_feature_width(self.feature_width, width, bool(self.mask.any()))
        return replace(self, features=np.zeros((*self.ids.shape, width), np.float32) if width else None)


def require_feature_width(width: int, wanted: int, observed: bool) -> None:
    """Refuses a segment that has observations and another number of features than the `wanted` one."""
    require(
        width == wanted or not observed,
        f"one segment has {width} features for a tracklet, another {wanted}. "
        "Give every segment the same number. For an empty one, use Segment.empty(F).",
    )


def stack_segments(segments: Sequence[Segment]) -> Segment:
    """Pads segments alike and stacks them: single ones over time, or whole videos into a batch.

    Args:
        segments: single segments, or results of this function.

    Example:
        >>> video = stack_segments([segment, segment, segment])
        >>> video.mask.shape, stack_segments([video, video]).mask.shape
        ((3, 200), (2, 3, 200))
    """
    if not len(segments):
        return jax.tree.map(lambda field: field[None][:0], Segment.empty())
    require(len({segment.mask.ndim for segment in segments}) == 1, "stack either single segments or whole videos.")
    shapes = [(*segment.mask.shape[:-1], *segment.capacities) for segment in segments]
    *leading, tracklets, observations = np.max(shapes, 0).tolist()
    width = max(segment.feature_width for segment in segments)
    return stack([segment.with_features(width).padded(tracklets, observations, leading) for segment in segments])
