"""Tracks cut into the tracklets of overlapping segments."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.geometry import area
from jaxvrd.core.records import FRAMES, STRIDE, Track


class Tracklets(NamedTuple):
    """[S, K, ...]: each segment's tracklets, best first, then padding."""

    track: np.ndarray  # [S, K], the index of its track; -1 in padding
    boxes: np.ndarray  # [S, K, 30, 4]; outside its span a tracklet repeats its nearest box
    spans: np.ndarray  # [S, K, 2]
    scores: np.ndarray  # [S, K]
    left_out: np.ndarray  # [S], the tracklets past a segment's best K


def segment_count(frames: int) -> int:
    """The number of segments that cover all the frames. A clip shorter than a segment has one."""
    return max(-(-(frames - FRAMES) // STRIDE) + 1, 1) if frames else 0


def cut_tracks(tracks: Sequence[Track], frames: int, most: int) -> Tracklets:
    """Cuts tracks into the best `most` tracklets of each segment.

    A track takes part in a segment if it has a box in half of the frames that exist there, or lies wholly in it.
    """
    starts = STRIDE * np.arange(segment_count(frames))
    stops = np.minimum(starts + FRAMES, frames)
    rows = [(np.zeros(0, int), np.zeros(0, int), np.zeros((0, FRAMES, 4), np.float32), np.zeros((0, 2), int))]
    for index, track in enumerate(tracks):
        near = np.arange(max(track.begin // STRIDE - 1, 0), min(track.end // STRIDE + 1, len(starts)))
        first, after = np.searchsorted(track.frames, [starts[near], stops[near]])
        takes_part = (2 * (after - first) >= (stops - starts)[near]) | (after - first == len(track.frames))
        segments = near[takes_part]
        begins, ends = track.frames[first[takes_part]], track.frames[after[takes_part] - 1] + 1
        wanted = np.clip(starts[segments, None] + np.arange(FRAMES), begins[:, None], ends[:, None] - 1)
        spans = np.column_stack([begins, ends]) - starts[segments, None]
        rows.append((segments, np.full(len(segments), index), track.at(wanted).astype(np.float32), spans))
    segments, indices, boxes, spans = (np.concatenate(field) for field in zip(*rows, strict=True))
    scores = np.array([track.score for track in tracks], np.float32)[indices]

    # Ties are broken by the boxes, so that the order in which tracks are given changes nothing.
    order = np.lexsort((*boxes[:, 0].T, -area(boxes).sum(1), -scores, segments))
    slots = np.arange(len(order)) - np.searchsorted(segments[order], segments[order])
    order, slots = order[slots < most], slots[slots < most]

    def laid_out(field: np.ndarray, blank: int, kind: type) -> np.ndarray:
        table = np.full((len(starts), slots.max(initial=0) + 1, *field.shape[1:]), blank, kind)
        table[segments[order], slots] = field[order]
        return table

    return Tracklets(
        laid_out(indices, -1, np.int32),
        laid_out(boxes, 0, np.float32),
        laid_out(spans, 0, np.int32),
        laid_out(scores, 0, np.float32),
        left_out=np.maximum(np.bincount(segments, minlength=len(starts)) - most, 0),
    )
