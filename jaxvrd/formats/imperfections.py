"""What readers do about the imperfect records that real tools write, and how they say so."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, named, require
from jaxvrd.core.logistic import sigmoid
from jaxvrd.core.records.checks import SCORE_TOLERANCE, finite, require_pixels
from jaxvrd.formats.files import PathLike

_SCORE_KEYS = ("score", "confidence", "conf")
_MAX_COORDINATE = 1e9  # pixels; it still fits int32
_MIN_PERCENT = 10  # in a file of percentages, the best score is above this
_MIN_NEGATIVE_SHARE = 0.05  # in a file of logits, at least this share of the distinct scores is negative


class Notes:
    """What was assumed about a file, and what was left out of it."""

    def __init__(self) -> None:
        self._assumed: list[str] = []
        self._left_out = Counter[tuple[str, str]]()

    def assume(self, what: str) -> None:
        self._assumed.append(what)

    def leave_out(self, noun: str, why: str, count: int = 1) -> None:
        self._left_out[noun, why] += int(count)

    def __str__(self) -> str:
        left_out = [
            f"1 {noun} {why} is left out" if count == 1 else f"{count:,} {noun}s {why} are left out"
            for (noun, why), count in (+self._left_out).items()
        ]
        return "; ".join(left_out + self._assumed)


@contextmanager
def noting(path: PathLike) -> Iterator[Notes]:
    """Names the file in any fault, and logs its notes in one line once it has been read."""
    notes = Notes()
    with named(path):
        yield notes
    if str(notes):
        log.info(f"{path}: {notes}.")


def as_id(value: Any) -> str:
    """Converts an id to text. 1, 1.0 and "1" are the same id, since tables of numbers turn ids into floats."""
    if type(value) not in (str, int, float):
        raise InputError(f"an id must be a number or text, not {value!r}.")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def declared_size(record: Any) -> tuple[int, int] | None:
    """The record's width and height, or None. Tools that never opened the picture write null, 0 or -1."""
    width, height = finite([record.get("width") or 0, record.get("height") or 0], "width and height").tolist()
    return (round(width), round(height)) if min(width, height) > 0 else None


def given_score(*records: Any) -> float:
    """The first score among the records, under any of its usual names; NaN if there is none."""
    lowered = [{key.lower(): value for key, value in record.items()} for record in records]
    given = [record[key] for record in lowered for key in _SCORE_KEYS if record.get(key) is not None]
    return float(finite(given[0], "the score")) if given else np.nan


def as_probabilities(given: np.ndarray, notes: Notes) -> np.ndarray:
    """Converts all the scores [N] of a file to 0..1, and keeps their order. A missing score is NaN, and becomes 1."""
    scores = np.ones(len(given))
    known = ~np.isnan(given)
    scores[known] = _scale_scores(given[known], notes)
    if known.any() and not known.all():
        notes.assume(f"a missing score is taken to be 1, for {(~known).sum():,} of {len(known):,}")
    return scores


def _scale_scores(scores: np.ndarray, notes: Notes) -> np.ndarray:
    if (scores < -SCORE_TOLERANCE).any():
        _require_logits(scores)
        notes.assume("many scores are negative, so all are read as logits")
        return sigmoid(scores)
    scores = np.maximum(scores, 0)
    largest = scores.max(initial=0)
    if largest <= 1 + SCORE_TOLERANCE:
        return np.minimum(scores, 1)
    if _MIN_PERCENT < largest <= 100:
        notes.assume(f"its scores reach {largest:g}, so they are read as percentages")
        return scores / 100
    notes.assume(f"its scores reach {largest:g}, so all are divided by that")
    return scores / largest


def _require_logits(scores: np.ndarray) -> None:
    """Refuses negative scores that may be mistakes, or a mark for a missing score. Logits take many negative values."""
    values = np.unique(scores)
    negative_values = (values < -SCORE_TOLERANCE).sum()
    require(
        negative_values >= max(2, _MIN_NEGATIVE_SHARE * len(values)),
        f"it has the negative score {values[0]:g}, but too few different negative scores to be sure that they are "
        "logits. Correct or remove the negative scores or, if all are logits, convert them to probabilities.",
    )


def require_coordinates(*groups: np.ndarray) -> None:
    """Refuses a file whose boxes cannot be in pixels."""
    require_pixels(*groups)
    require_bounded(*groups)


def require_bounded(*groups: np.ndarray) -> None:
    """Refuses coordinates that would overflow."""
    farthest = max((np.abs(group).max(initial=0) for group in groups), default=0)
    require(farthest < _MAX_COORDINATE, f"a box has the coordinate {farthest:g}, which is in no picture. Correct it.")


def empty_boxes(boxes: np.ndarray, advice: str, tolerated: float = 0.5) -> np.ndarray:
    """Marks the boxes [N, 4] that have no area, as detectors sometimes write them.

    Refuses the file if the `tolerated` share of its boxes end before they start, since it then has another layout.
    """
    ends = boxes[:, 2:] + 1
    flipped = int((ends < boxes[:, :2]).any(1).sum())
    message = f"{flipped:,} of its {len(boxes):,} boxes end before they start. {advice}"
    require(flipped < tolerated * max(len(boxes), 1), message)
    return (ends <= boxes[:, :2]).any(1)


def frames_looked_at(listed: np.ndarray) -> list[int]:
    """Infers the frames that a detector ran on, from the sorted frames that have boxes.

    If it usually steps 5 frames, a gap of 15 holds two more frames, in which it found nothing.
    """
    if len(listed) < 2:
        return listed.tolist()
    gaps = np.diff(listed)
    step = np.quantile(gaps, 0.5, method="lower")
    counts = np.maximum(np.rint(gaps / step), 1).astype(int)
    places = np.append(0, np.cumsum(counts))
    return np.rint(np.interp(np.arange(places[-1] + 1), places, listed)).astype(int).tolist()
