"""What a predictor sees in the short segments of a video: the input of association."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxvrd import limits
from jaxvrd.devices import capacity, pad_to
from jaxvrd.errors import require
from jaxvrd.geometry import Array
from jaxvrd.records.checks import as_boxes, as_rows, require_pixels, whole
from jaxvrd.records.vocabulary import Vocabulary

FRAMES = 30  # the length of a segment
STRIDE = 15  # segment k starts at frame STRIDE * k
USUAL_TRACKLETS, USUAL_OBSERVATIONS = 20, 200  # the smallest capacities; larger ones double


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Segment:
    """K tracklets and O observations, padded. Stacked segments have leading axes for time and video."""

    boxes: Array  # [K, 30, 4]; outside its span a tracklet repeats its nearest box
    spans: Array  # [K, 2], the frames [begin, end) that a tracklet covers, from the segment's first
    triplets: Array  # [O, 3]: subject class, predicate, object class
    tracklets: Array  # [O, 2], the subject's and the object's row of boxes
    scores: Array  # [O, 3], the confidences c_s, c_p, c_o
    mask: Array  # [O], false in padding

    @classmethod
    def from_arrays(cls, boxes: Any, triplets: Any, tracklets: Any, scores: Any, spans: Any = None) -> "Segment":
        """Checks one segment's arrays, shaped as the fields are, and pads them. Spans default to all 30 frames."""
        limits.TRACKLETS.check(len(boxes))
        limits.OBSERVATIONS.check(len(triplets))
        boxes = np.asarray(boxes, np.float64) if len(boxes) else np.zeros((0, FRAMES, 4))
        require(boxes.shape[1:] == (FRAMES, 4), f"boxes must have shape [K, {FRAMES}, 4], not {list(boxes.shape)}.")
        require_pixels(as_boxes(boxes.reshape(-1, 4)))
        spans = whole(as_rows([(0, FRAMES)] * len(boxes) if spans is None else spans, 2, "spans"), "spans")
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
        mask = np.ones(len(scores), bool)
        segment = cls(boxes.astype(np.float32), spans, triplets, tracklets, scores.astype(np.float32), mask)
        return segment.padded(capacity(len(boxes), USUAL_TRACKLETS), capacity(len(mask), USUAL_OBSERVATIONS))

    def padded(self, tracklets: int, observations: int, leading: Sequence[int] | None = None) -> "Segment":
        """The same with larger capacities and, if given, longer leading axes."""
        axes = self.mask.shape[:-1] if leading is None else leading
        tubes = (pad_to(np.asarray(field), (*axes, tracklets)) for field in (self.boxes, self.spans))
        rows = (self.triplets, self.tracklets, self.scores, self.mask)
        return Segment(*tubes, *(pad_to(np.asarray(field), (*axes, observations)) for field in rows))

    @property
    def capacities(self) -> tuple[int, int]:
        return self.spans.shape[-2], self.mask.shape[-1]


def stack_segments(segments: Sequence[Segment]) -> Segment:
    """Pads segments alike and stacks them: single ones over time, or whole videos into a batch."""
    if not len(segments):
        return jax.tree.map(lambda field: field[None][:0], Segment.from_arrays([], [], [], []))
    require(len({segment.mask.ndim for segment in segments}) == 1, "stack either single segments or whole videos.")
    *leading, tracklets, observations = np.max([(*s.mask.shape[:-1], *s.capacities) for s in segments], 0).tolist()
    padded = [segment.padded(tracklets, observations, leading) for segment in segments]
    return jax.tree.map(lambda *fields: np.stack(fields), *padded)


@dataclass(frozen=True, eq=False)
class Observations:
    """One video's segments, with the names that their ids stand for."""

    segments: Segment  # with a leading time axis
    objects: tuple[str, ...]
    predicates: tuple[str, ...]

    def __post_init__(self) -> None:
        require(self.segments.mask.ndim == 2, "segments need one leading time axis: use stack_segments.")
        object.__setattr__(self, "segments", jax.device_get(self.segments))
        sizes = len(self.objects), len(self.predicates), len(self.objects)
        known = (self.segments.triplets < sizes).all(-1) | ~self.segments.mask
        require(known.all(), f"a triplet's id is past the {sizes[0]} objects or {sizes[1]} predicates named.")

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(self.objects), tuple(self.predicates))

    def __len__(self) -> int:
        return len(self.segments.mask)
