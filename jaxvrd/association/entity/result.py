"""The result of entity association, and its relations."""

from dataclasses import dataclass

import jax
import numpy as np

from jaxvrd.association.entity.intervals import decode
from jaxvrd.association.entity.series import gather_series
from jaxvrd.association.entity.tracks import find_tracks, vote_on_classes
from jaxvrd.association.trajectories import best_rows
from jaxvrd.core.arrays import Array
from jaxvrd.core.records import Observations, VideoRelations


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Entities:
    """Each tracklet's entity. The settings repeat for every segment, so that all fields can be sliced alike."""

    entities: Array  # [S, K]: the track id, or -2, -3 ... for entities without one; NONE in padding
    smoothing: Array  # [S]
    threshold_power: Array  # [S]
    same_span: Array  # [S]
    length_penalty: Array  # [S]
    track_weight: Array  # [S]

    def select(self, segments: slice) -> "Entities":
        """Returns one video's part of a pack."""
        return jax.tree.map(lambda field: field[segments], self)

    def relations(self, video: Observations, top: int) -> VideoRelations:
        """On the host: decodes the video's relations, best first. With `top` 0, all of them.

        A relation scores its interval's score times (q_s * q_o)**track_weight, where q is an entity's confidence as a
        share of the video's highest. So scores keep the predicates' scale, whatever the detector's is.
        """
        table = video.table
        observed = np.flatnonzero(table.mask & (table.pairs[:, 0] != table.pairs[:, 1]) & (table.scores > 0).all(1))
        if not len(observed):
            return VideoRelations.empty(video.vocabulary)

        result = jax.device_get(self)
        tracks = find_tracks(result.entities[table.tracklet_places], table.tracklet_places[0])
        classes, confidences = vote_on_classes(table, observed, tracks)
        series = gather_series(table, observed, tracks, float(result.smoothing[0]))
        power = float(result.threshold_power[0])
        length_penalty = float(result.length_penalty[0])
        same_span = round(float(result.same_span[0]), 6)  # float32 would put 0.6 above an IoU of exactly 3 / 5
        intervals = decode(series, power, length_penalty, same_span)

        pairs = series.pairs[intervals.first]
        entities = tracks.entity[pairs]
        weights = (confidences / confidences.max()) ** float(result.track_weight[0])
        scores = intervals.scores * weights[entities].prod(1)
        rows = best_rows(scores, intervals.durations, top)
        if not len(rows):
            return VideoRelations.empty(video.vocabulary)

        entities = entities[rows]
        durations = intervals.durations[rows]
        predicates = series.predicates[intervals.first[rows]]
        triplets = np.column_stack([classes[entities[:, 0]], predicates, classes[entities[:, 1]]])
        boxes, origins = tracks.boxes(table.boxes, pairs[rows])
        starts = origins + durations[:, :1]
        return VideoRelations(video.vocabulary, triplets, scores[rows], durations, starts, boxes, tracks.ids[entities])
