"""When the objects of a result can be seen well enough to say that they are not in a relation."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from jaxvrd.core.geometry import interpolate
from jaxvrd.formats.results import BOX_STRIDE, Object, Summary
from jaxvrd.knowledge.absence import MIN_SUBJECT_SCORE, can_be_judged

Span: TypeAlias = tuple[int, int]  # frames [begin, end)
_NOWHERE = -1  # the sides of a box that is not in a frame


def likely_objects(summary: Summary) -> list[Object]:
    return [candidate for candidate in summary.objects if candidate.score >= MIN_SUBJECT_SCORE]


def visible_spans(subject: Object, others: Sequence[Object], picture: tuple[int, int], needs_feet: bool) -> list[Span]:
    """The frames in which a subject `can_be_judged`. Any of the `others` that has its label may hide it."""
    frames = np.array(subject.frames)
    rivals = [
        _boxes_at(other, frames)
        for other in others
        if other.label == subject.label and other.frames[0] <= frames[-1] and frames[0] <= other.frames[-1]
    ]
    is_clear = can_be_judged(np.array(subject.boxes, float), np.stack(rivals, 1), picture, needs_feet)
    # Each box stands for the frames up to the next, unless the track has a gap there.
    ends = np.minimum(np.append(frames[1:], frames[-1] + 1), frames + BOX_STRIDE)
    begins, ends = frames[is_clear], ends[is_clear]
    # Spans that touch are joined: a frame that is both an end and a begin is dropped.
    return list(zip(np.setdiff1d(begins, ends).tolist(), np.setdiff1d(ends, begins).tolist(), strict=True))


def _boxes_at(track: Object, frames: np.ndarray) -> np.ndarray:
    boxes = interpolate(frames, np.array(track.frames), np.array(track.boxes, float))
    is_present = (track.frames[0] <= frames) & (frames <= track.frames[-1])
    return np.where(is_present[:, None], boxes, _NOWHERE)
