"""A trained segment predictor: tracks in, observations out."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxvrd.datasets.windows import Clip
from jaxvrd.devices import capacity, map_rows, on_local_devices, pad_to, stack
from jaxvrd.errors import require
from jaxvrd.records import Observations, Segment, Track, stack_segments
from jaxvrd.relations.video.observations import Labels, best_observations
from jaxvrd.tasks.appearance import batches
from jaxvrd.tasks.contract import Trained
from jaxvrd.tasks.knowledge import ClassNames
from jaxvrd.tasks.video.clips import TrackletFeatures, make_clip
from jaxvrd.tasks.video.network import Network

_PAIRS_A_DEVICE = 512
_SEGMENTS_A_ROUND = 256
_CLASSES_TRIED = 3


class SegmentPredictor:
    def __init__(self, trained: Trained) -> None:
        self.trained, self.names = trained, ClassNames(trained.card)
        self.left_out = 0  # tracklets so far that were past a segment's best, or tracks too unsure
        words = np.array(trained.card.word_vectors, np.float32) if trained.card.word_vectors else None
        self._params = on_local_devices(trained.params)
        self._predict = jax.jit(Network(trained.config, trained.card.vocabulary, words).predict)

    def observe(self, tracks: Sequence[Track], frames: int, features: TrackletFeatures | None = None) -> Observations:
        config = self.trained.config
        sure = [track for track in tracks if track.score >= config.least_confidence]
        clip = make_clip(sure, self.names.number(track.label for track in sure), frames, config.tracklets, features)
        self.left_out += len(tracks) - len(sure) + clip.tracklets.left_out
        segments = [Segment.from_arrays([], [], [], [])] * len(clip.classes)
        for some in batches(
            (segment for segment in range(len(segments)) if len(clip.pairs(segment))), _SEGMENTS_A_ROUND
        ):
            for segment, observed in zip(some, self._observe(clip, some), strict=True):
                segments[segment] = observed
        return Observations(stack_segments(segments), self.names.vocabulary.objects, self.names.vocabulary.predicates)

    def _observe(self, clip: Clip, segments: list[int]) -> list[Segment]:
        config, wanted = self.trained.config, self.trained.card.appearance_width
        given = 0 if clip.appearance is None else clip.appearance.shape[-1]
        require(
            given == wanted,
            f"This model needs {wanted} appearance features for each track, as it had in training, not {given}.",
        )
        width, table = capacity(clip.classes.shape[1], 5), on_local_devices(self.names.table)
        pairs, rows = [clip.pairs(segment) for segment in segments], width * (width - 1)
        windows = stack(
            [clip.window(segment, width, pad_to(own, [rows])) for segment, own in zip(segments, pairs, strict=True)]
        )
        predicates, classes = map_rows(
            lambda some: self._predict(self._params, table, some), windows, max(_PAIRS_A_DEVICE // rows, 1)
        )
        return [
            best_observations(
                clip.tracklets.boxes[segment],
                clip.tracklets.spans[segment],
                self._labels(
                    clip.classes[segment], clip.tracklets.scores[segment], None if classes is None else classes[row]
                ),
                pairs[row],
                predicates[row, : len(pairs[row])],
                config.per_pair,
                config.per_segment,
            )
            for row, segment in enumerate(segments)
        ]

    def _labels(self, given: np.ndarray, scores: np.ndarray, chances: Any) -> Labels:
        """A model may reconsider the classes that it was trained on. Any other keeps its name."""
        if chances is None:
            return Labels(given[:, None], scores[:, None])
        best = np.argsort(-chances[: len(given)], axis=1, kind="stable")[:, :_CLASSES_TRIED]
        seen = (self.names.table.own[given] == given)[:, None]
        shares = np.where(seen, np.take_along_axis(chances[: len(given)], best, 1), np.arange(best.shape[1]) == 0)
        return Labels(np.where(seen, best, given[:, None]), shares * scores[:, None])
