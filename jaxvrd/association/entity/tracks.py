"""On the host: each entity's tracklets, class and confidence."""

from dataclasses import dataclass

import numpy as np

from jaxvrd.association.trajectories import join_tracklets
from jaxvrd.core.arrays import NONE, ranges
from jaxvrd.core.records import SegmentTable


@dataclass(frozen=True)
class Tracks:
    """The T stretches of time in which the entities are seen. An entity that leaves and returns has several."""

    track: np.ndarray  # for each tracklet of the video, its track; NONE in padding
    entity: np.ndarray  # [T], an index into `ids`
    first: np.ndarray  # [T], the first segment
    last: np.ndarray  # [T], the last segment
    origin: np.ndarray  # [T], where segment 0 would lie in `rows`
    rows: np.ndarray  # for each track, its tracklet in segments first to last; NONE in a missed one
    ids: np.ndarray  # [E], each entity's track id, or a number that is no track's id

    def row(self, tracks: np.ndarray, segments: np.ndarray) -> np.ndarray:
        """Returns each track's tracklet in a segment between its first and its last, or NONE if it missed that."""
        return self.rows[self.origin[tracks] + segments]

    def boxes(self, boxes: np.ndarray, tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Joins the tracklets' boxes [n, 30, 4] into a table [F, 4]. Also gives the row of each track's frame 0."""
        distinct, inverse = np.unique(tracks.ravel(), return_inverse=True)
        lengths = self.last[distinct] - self.first[distinct] + 1
        chain = np.arange(len(distinct)).repeat(lengths)
        segments = ranges(self.first[distinct], lengths)
        rows = self.row(distinct[chain], segments)
        seen = rows != NONE
        table, origins = join_tracklets(boxes, segments[seen], rows[seen], np.bincount(chain[seen]))
        return table, origins[inverse].reshape(tracks.shape)


def find_tracks(entities: np.ndarray, segments: np.ndarray) -> Tracks:
    """Cuts entities into tracks, from each tracklet's entity and segment.

    For an entity with an id, each gap ends a track, because the tracker says that the object is away. An entity
    without an id stays one track, because its gaps are taken for missed detections.
    """
    rows = np.flatnonzero(entities != NONE)
    names, entity = np.unique(entities[rows], return_inverse=True)
    order = np.argsort(entity, kind="stable")
    segments, rows, entity = segments[rows[order]], rows[order], entity[order]

    comes_back = (names[entity[1:]] >= 0) & (np.diff(segments) > 1)
    starts_track = np.append(True, (np.diff(entity) > 0) | comes_back)
    number = np.cumsum(starts_track) - 1
    track = np.full(entities.shape, NONE)
    track[rows] = number

    first = segments[starts_track]
    last = segments[np.roll(starts_track, -1)]
    lengths = last - first + 1
    origin = np.cumsum(lengths) - lengths - first
    table = np.full(lengths.sum(), NONE)
    table[origin[number] + segments] = rows
    return Tracks(track, entity[starts_track], first, last, origin, table, _public_ids(names))


def _public_ids(names: np.ndarray) -> np.ndarray:
    """Keeps the track ids among the sorted names, and gives the others the lowest free numbers by first sight."""
    known = names[names >= 0]
    free = np.setdiff1d(np.arange(len(names)), known)[: len(names) - len(known)]
    return np.concatenate([free[::-1], known])


def vote_on_classes(table: SegmentTable, observed: np.ndarray, tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """Returns each entity's class [E] and confidence [E], from the `observed` rows of the table.

    A tracklet votes once for each class that its observations give it, with their highest confidence. The class with
    the largest sum wins, and the entity's confidence is that sum over the number of its tracklets that voted.
    """
    voters = table.pairs[observed].ravel()
    classes = table.triplets[observed, ::2].ravel()
    count = int(classes.max()) + 1

    votes, vote_of = np.unique(voters * count + classes, return_inverse=True)
    weights = np.zeros(len(votes), table.scores.dtype)
    np.maximum.at(weights, vote_of, table.scores[observed, ::2].ravel())
    voters, classes = np.divmod(votes, count)

    entity_of = tracks.entity[tracks.track]
    totals = np.bincount(entity_of[voters] * count + classes, weights, len(tracks.ids) * count).reshape(-1, count)
    tracklets = np.bincount(entity_of[np.unique(voters)], minlength=len(tracks.ids))
    return totals.argmax(1), totals.max(1) / np.maximum(tracklets, 1)
