"""Segments of tracklets, with their neighbours and labels, as padded arrays: the examples of the video models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.devices import pad_to
from jaxvrd.geometry import centre
from jaxvrd.records import FRAMES, STRIDE, Track, VideoAnnotation
from jaxvrd.relations.video.inputs import Window
from jaxvrd.relations.video.observations import usable_pairs
from jaxvrd.tracking.tracklets import Tracklets


class Clip(NamedTuple):
    """A video's tracklets, ready to be cut into windows."""

    tracklets: Tracklets
    classes: np.ndarray  # [S, K]
    appearance: np.ndarray | None  # [S, K, D]

    def pairs(self, segment: int) -> np.ndarray:
        return usable_pairs(self.tracklets.track[segment], self.tracklets.spans[segment])

    def window(self, segment: int, width: int, pairs: np.ndarray) -> Window:
        """One example, without the batch axis. `width` must hold the tracklets of the three segments."""
        first, last = max(segment - 1, 0), min(segment + 2, len(self.classes))

        def cut(field: np.ndarray, blank: int = 0) -> np.ndarray:
            padded, own = np.full((3, width, *field.shape[2:]), blank, field.dtype), field[first:last, :width]
            padded[first - segment + 1 : last - segment + 1, : own.shape[1]] = own
            return padded

        tracklets, appearance = self.tracklets, None if self.appearance is None else cut(self.appearance)
        return Window(
            cut(tracklets.track, -1),
            cut(tracklets.boxes),
            cut(tracklets.spans),
            cut(self.classes),
            appearance,
            pairs.astype(np.int32),
        )


def holds(video: VideoAnnotation, segments: int) -> np.ndarray:
    """[S, R]: a relation holds in a segment if it covers most of it, or lies mostly within it."""
    starts = STRIDE * np.arange(segments)[:, None]
    stops, (begins, ends) = np.minimum(starts + FRAMES, video.frames), video.durations.T
    return 2 * (np.minimum(stops, ends) - np.maximum(starts, begins)) > np.minimum(stops - starts, ends - begins)


def pair_labels(
    video: VideoAnnotation, predicates: np.ndarray, rows: np.ndarray, tracks: np.ndarray, count: int
) -> np.ndarray:
    """[pairs, count]: which predicates the relations `rows` give each pair of tracks [pairs, 2]."""
    pair, row = np.nonzero((tracks[:, None] == video.pairs[rows]).all(-1))
    labels = np.zeros((len(tracks), count), bool)
    labels[pair, predicates[rows][row]] = True
    return labels


def sample_pairs(pairs: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` of the pairs, padded, and which are real."""
    chosen = pairs if len(pairs) <= count else pairs[np.random.default_rng(seed).permutation(len(pairs))[:count]]
    return pad_to(chosen, [count]), np.arange(count) < len(chosen)


def rightwards(tracks: Sequence[Track], pairs: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """[R, 2]: the signs of each relation's horizontal offset, and of its subject's horizontal motion."""
    if not len(pairs):
        return np.zeros((0, 2))
    across = np.stack([centre(track.at(durations))[..., 0] for track in tracks])  # [tracks, R, 2]
    subject, object_ = (across[pairs[:, role], np.arange(len(pairs))] for role in (0, 1))
    return np.sign(np.column_stack([(subject - object_).mean(1), subject[:, 1] - subject[:, 0]]))
