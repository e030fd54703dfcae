"""The annotated segments of videos, with their neighbours and labels: the examples of the video models."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE, pad_to, stack
from jaxvrd.core.console import log, tracked
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import centre
from jaxvrd.core.records import FRAMES, STRIDE, Labeller, Track, VideoAnnotation, Vocabulary
from jaxvrd.datasets.videos import VideoSplit
from jaxvrd.relations.clips import Clip, make_clip
from jaxvrd.relations.video.config import VideoConfig
from jaxvrd.relations.video.inputs import Window, cut_window
from jaxvrd.vision.cache import on_disk

_CACHED_VIDEOS = 1024
_CACHED_SEGMENTS = 4096
Describe = Callable[[VideoAnnotation], Sequence[Track]]  # gives a video's tracks their features


class LabelledClip(NamedTuple):
    clip: Clip
    pairs: np.ndarray  # [R, 2], each relation's tracks
    triplets: np.ndarray  # [R, 3]
    holds: np.ndarray  # [S, R]
    frames: int

    def training_pairs(self, segment: int) -> np.ndarray:
        """The pairs that share over half a segment. Others may be the ends of tracks labelled in the next one."""
        pairs = self.clip.pairs(segment)
        spans = self.clip.tracklets.spans[segment, pairs]
        return pairs[2 * (spans[..., 1].min(1) - spans[..., 0].max(1)) > min(FRAMES, self.frames)]


class WindowTable:
    """A split's annotated segments. Videos are read as they are drawn, and a bounded number are kept.

    Videos may be annotated only in parts, so a segment with no relation is no negative example.
    """

    def __init__(
        self, config: VideoConfig, split: VideoSplit, vocabulary: Vocabulary, describe: Describe | None
    ) -> None:
        self._config, self._split, self._vocabulary = config, split, vocabulary
        self._names = split.names
        self._read = lru_cache(_CACHED_VIDEOS)(self._reread)
        self._labelled_pairs = lru_cache(_CACHED_SEGMENTS)(self._label_pairs)
        self.classes: set[int] = set()  # those that training sees, in a relation or not
        self._segments: list[np.ndarray] = []
        self._width = 2
        triplets, signs, sizes, unannotated = [], [], [], []

        def read_all() -> Iterator[np.ndarray]:
            """Reads every video once, and yields its tracklets' features."""
            for video in tracked(split, "reading videos", len(split)):
                labelled = self._labelled(video, describe(video) if describe else video.tracks)
                clip = labelled.clip
                held = labelled.holds
                paired = np.array([len(labelled.training_pairs(segment)) > 0 for segment in range(len(held))], bool)
                annotated = np.flatnonzero(held.any(1) & paired)
                self._segments.append(annotated)
                self._width = max(self._width, clip.classes.shape[1])
                self.classes.update(clip.classes[annotated][clip.ids[annotated] != NONE].tolist())
                unannotated.append(paired.sum() - len(annotated))
                triplets.append(labelled.triplets)
                signs.append(rightwards(video))
                sizes.append(0 if clip.appearance is None else clip.classes.size)
                if clip.appearance is not None:
                    yield clip.appearance.reshape(-1, clip.appearance.shape[-1])

        features = on_disk(read_all())
        self._features = np.split(features, np.cumsum(sizes)[:-1]) if describe else None
        self.appearance_width = features.shape[1] if describe else 0
        self.triplets, self.signs = np.concatenate(triplets), np.concatenate(signs)
        self._counts = np.array([len(segments) for segments in self._segments])
        require(self._counts.any(), "The training split has no relations. Annotate some, or check --data.")
        log.info(f"{self._counts.sum():,} annotated segments; {sum(unannotated):,} with no annotation are left out.")

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draws rows [count, 3]: a video, one of its annotated segments, and a seed for drawing the pairs."""
        videos = rng.choice(np.flatnonzero(self._counts), count)  # the benchmark weighs long and short videos alike
        return np.column_stack([videos, rng.integers(self._counts[videos]), rng.integers(2**31, size=count)])

    def load(self, rows: np.ndarray) -> tuple[Window, np.ndarray, np.ndarray]:
        """Windows, their pairs' labels [B, P, predicates], and which pairs are real [B, P]."""
        return stack([self._example(*row) for row in rows.tolist()])

    def _example(self, video: int, annotated: int, seed: int) -> tuple[Window, np.ndarray, np.ndarray]:
        segment = self._segments[video][annotated]
        count = self._config.pairs
        pairs, labels = self._labelled_pairs(video, segment)
        if len(pairs) > count:
            drawn = np.random.default_rng(seed).permutation(len(pairs))[:count]
            pairs, labels = pairs[drawn], labels[drawn]
        window = cut_window(self._read(video).clip, segment, self._width, pad_to(pairs, [count]))
        return window, pad_to(labels, [count]), np.arange(count) < len(pairs)

    def _label_pairs(self, video: int, segment: int) -> tuple[np.ndarray, np.ndarray]:
        """A segment's training pairs [n, 2], and their labels [n, predicates]."""
        labelled = self._read(video)
        pairs = labelled.training_pairs(segment)
        tracks = labelled.clip.tracklets.track[segment, pairs]
        pair, row = np.nonzero((tracks[:, None] == labelled.pairs).all(-1) & labelled.holds[segment])
        labels = np.zeros((len(pairs), len(self._vocabulary.predicates)), bool)
        labels[pair, labelled.triplets[row, 1]] = True
        return pairs, labels

    def _reread(self, index: int) -> LabelledClip:
        video = self._split[self._names[index]]
        labelled = self._labelled(video, video.tracks)
        if self._features is None:
            return labelled
        appearance = self._features[index].reshape(*labelled.clip.classes.shape, -1)
        return labelled._replace(clip=labelled.clip._replace(appearance=appearance))

    def _labelled(self, video: VideoAnnotation, tracks: Sequence[Track]) -> LabelledClip:
        classes = Labeller(self._vocabulary.objects).number(track.label for track in tracks)
        clip = make_clip(tracks, classes, video.frames, self._config.tracklets)
        held = holds(video, len(clip.classes))
        return LabelledClip(clip, video.pairs, video.triplets(self._vocabulary), held, video.frames)


def holds(video: VideoAnnotation, segments: int) -> np.ndarray:
    """[S, R]: a relation holds in a segment if it covers most of it, or lies mostly within it."""
    starts = STRIDE * np.arange(segments)[:, None]
    stops = np.minimum(starts + FRAMES, video.frames)
    begins, ends = video.durations.T
    return 2 * (np.minimum(stops, ends) - np.maximum(starts, begins)) > np.minimum(stops - starts, ends - begins)


def rightwards(video: VideoAnnotation) -> np.ndarray:
    """[R, 2]: the signs of each relation's horizontal offset, and of its subject's horizontal motion."""
    if not len(video.pairs):
        return np.zeros((0, 2))
    across = np.stack([centre(track.at(video.durations))[..., 0] for track in video.tracks])  # [tracks, R, 2]
    subject, object_ = (across[video.pairs[:, role], np.arange(len(video.pairs))] for role in (0, 1))
    return np.sign(np.column_stack([(subject - object_).mean(1), subject[:, 1] - subject[:, 0]]))
