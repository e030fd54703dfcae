"""Finds the cuts and dissolves between a video's shots. A flash or a change of light is neither."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

# A change is 1 less the correlation of two frames, which light hardly alters. benchmarks/cuts.py scores these.
MIN_CHANGE = 0.55
SUDDENNESS = 2.0  # times the largest change among the neighbouring frames
MIN_EDGES, MIN_COLOURS = 0.4, 0.8  # the shares of a dissolve's middle frame that a mix of its ends explains
MIN_SHARE = 0.25  # of each end in that mix
MAX_SHARPNESS = 0.88  # of that frame, beside its ends; an even mix of two pictures has 0.71
_NEIGHBOURS = 2  # on each side
_LONGEST_FLASH = 0.4  # seconds
_DISSOLVE_SECONDS = (0.25, 0.5, 1.0, 2.0)  # how far back the start of a dissolve is looked for
_MIN_CONTRAST = 2  # in grey levels; a flatter frame is blank, and a flatter row or column is part of a bar


class Timed(Protocol):
    @property
    def second(self) -> float: ...

    @property
    def thumbnail(self) -> Callable[[], np.ndarray]: ...


Frame = TypeVar("Frame", bound=Timed)


class _Picture(NamedTuple):
    second: float
    edges: np.ndarray  # a unit vector; zero for a blank frame
    colours: np.ndarray  # likewise
    sharpness: float  # the length that `edges` had


def number_shots(frames: Iterable[Frame]) -> Iterator[tuple[int, Frame]]:
    """Each frame with the number of its shot. After a sudden change, a few frames are read ahead.

    Args:
        frames: each has a `second`, and a `thumbnail()` that gives a small RGB array.
    """
    unread = ((frame, _Picture(frame.second, *_describe(frame.thumbnail()))) for frame in frames)
    ahead: deque[tuple[Frame, _Picture]] = deque()
    recent: deque[_Picture] = deque()  # the shot's last frames, less the blank ones and flashes

    def read_one() -> bool:
        item = next(unread, None)
        if item:
            ahead.append(item)
        return item is not None

    def read_ahead(until: float) -> list[_Picture]:
        """Reads on to this second, and returns the pictures ahead that are not blank."""
        while not ahead or ahead[-1][1].second < until:
            if not read_one():
                break
        return [picture for _, picture in ahead if picture.edges.any()]

    shot = 0
    while ahead or read_one():
        frame, picture = ahead.popleft()
        if picture.edges.any():
            is_sudden = bool(recent) and _stands_out(recent[-1], picture, list(recent)[-_NEIGHBOURS - 1 :])
            later = read_ahead(picture.second + _LONGEST_FLASH) if is_sudden else []
            is_flash = any(_change(recent[-1], other) < MIN_CHANGE for other in later)
            if not is_flash:
                is_cut = is_sudden and _stands_out(recent[-1], picture, [picture, *later[:_NEIGHBOURS]])
                if is_cut or _ends_a_dissolve(recent, picture):
                    shot += 1
                    recent.clear()
                recent.append(picture)
                while len(recent) > _NEIGHBOURS + 1 and recent[1].second < picture.second - _DISSOLVE_SECONDS[-1]:
                    recent.popleft()
        yield shot, frame


def _describe(thumbnail: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The differences between neighbouring pixels, and the pixels less their mean. Both are zero in a bar."""
    pixels = thumbnail.astype(np.float32)
    grey = pixels.sum(-1) / 3
    rows, columns = (_off_the_bars(grey.std(axis)) for axis in (1, 0))
    inside = (rows[:, None] & columns)[..., None]
    down = np.diff(pixels, axis=0) * (inside[1:] & inside[:-1])
    across = np.diff(pixels, axis=1) * (inside[:, 1:] & inside[:, :-1])
    mean = (pixels * inside).sum((0, 1)) / max(inside.sum(), 1)
    edges = np.append(down, across)
    return _unit(edges), _unit((pixels - mean) * inside), float(np.linalg.norm(edges))


def _off_the_bars(contrasts: np.ndarray) -> np.ndarray:
    """Which lines lie between the flat ones at the two ends. The line next to a bar is partly bar."""
    varied = np.flatnonzero(contrasts >= _MIN_CONTRAST)
    lines = np.arange(len(contrasts))
    return (lines > varied.min(initial=len(lines))) & (lines < varied.max(initial=0))


def _unit(values: np.ndarray) -> np.ndarray:
    return values.ravel() / max(float(np.linalg.norm(values)), 1e-6)


def _change(first: _Picture, second: _Picture) -> float:
    """The smaller of the changes in edges and in colours. Motion or light changes one, and a cut changes both."""
    return 1 - float(max(first.edges @ second.edges, first.colours @ second.colours))


def _stands_out(before: _Picture, after: _Picture, neighbours: Sequence[_Picture]) -> bool:
    """Whether a change is large, and far larger than those between the neighbouring frames."""
    usual = max((_change(*pair) for pair in pairwise(neighbours)), default=0)
    return _change(before, after) > max(MIN_CHANGE, SUDDENNESS * usual)


def _ends_a_dissolve(recent: Sequence[_Picture], end: _Picture) -> bool:
    """Whether this frame differs from an earlier one, and a frame between them is a mix of the two."""
    seconds = [picture.second for picture in recent]
    for first in set(np.searchsorted(seconds, end.second - np.array(_DISSOLVE_SECONDS)).tolist()):
        if first + _NEIGHBOURS >= len(recent) or _change(recent[first], end) < MIN_CHANGE:
            continue
        between = list(recent)[first + 1 :]
        row = int(np.argmin([abs(picture.edges @ (recent[first].edges - end.edges)) for picture in between]))
        # One frame alone may be faint because of a flash.
        middle = max(between[row : row + 2], key=lambda picture: picture.sharpness)
        if _is_mix(middle, recent[first], end):
            return True
    return False


def _is_mix(middle: _Picture, first: _Picture, last: _Picture) -> bool:
    """Whether the middle frame is a blend of the two ends. In a pan it is not: it stays sharp, and shows new things."""
    weights, of_edges = _fit(middle.edges, first.edges, last.edges)
    _, of_colours = _fit(middle.colours, first.colours, last.colours)
    ends = np.array([first.sharpness, last.sharpness])
    is_faint = middle.sharpness < MAX_SHARPNESS * ends.mean()
    has_both = (weights * middle.sharpness / ends).min() > MIN_SHARE
    return bool(is_faint and has_both and of_edges > MIN_EDGES and of_colours > MIN_COLOURS)


def _fit(vector: np.ndarray, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights [2] of the mix of two unit vectors that is nearest to a third, and how much of that it explains."""
    ends = np.array([first, last])
    fits = ends @ vector
    weights = np.linalg.lstsq(ends @ ends.T, fits)[0]
    return weights, float(weights @ fits)
