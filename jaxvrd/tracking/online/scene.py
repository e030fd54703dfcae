"""The state of the default tracker, and how each frame changes it."""

import math
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from jaxvrd.core.geometry import iou
from jaxvrd.core.records import Detections, FrameDetections
from jaxvrd.tracking.online.camera import common_shift, find_jolt
from jaxvrd.tracking.online.motion import Motion, residual_cost, to_boxes, to_coordinates

# A confidence is a score rescaled so that the weakest detection that may start a track has `_STRONG`.
_STRONG = 0.7
_THING_START_SHARE = 0.4  # with `by_class`, the share of the start score that anything but a person needs
_MIN_INTERVAL = 0.001  # in seconds; frames with one timestamp are taken to be this far apart
_LONGEST_FIRST_INTERVAL = 15.0  # seconds; a longer one is taken for a pause
_CONFIRMATION_SECONDS = 0.2  # a track is reported once it has this much time's worth of strong detections
_SINGLE_HIT_MEMORY = 3.5  # in frames, for a track with one strong detection, so that clutter cannot pile up

# The log odds of a match are its motion's log likelihood, plus the first of these, less the penalties.
_LOG_PRIOR = 6.0
_WEAK_PENALTY = 12.0  # times 1 - confidence
_CONFIDENCE_CHANGE_PENALTY = 4.0  # of two overlapping objects, the one behind keeps the lower score
_LOST_PENALTY = 1.5  # for each second that the track has been missed
_TENTATIVE_PENALTY = 3.0
_CLASS_PENALTY = 3.0  # for a class that the track has never had

_INLIER_DISTANCE = 16.0  # a squared Mahalanobis distance within which a detection is where it was expected
_MIN_CAMERA_TRACKS = 3  # fewer cannot tell a small shift of the camera from their own motion
_REMATCH_DISTANCE = 1.0  # a shift of the camera by a smaller squared Mahalanobis distance seldom changes a match

_FAR_JUMP = 6.0  # in box scales, for a new or a small object
_NEAR_JUMP = 2.0
_JUMP_RESIZING = 1.5  # the factor by which a width or a height may change in a jump
_CARRIED_RESIZING = 3.0  # the same for a thing under `by_class`; set by hand on two clips
_MAX_JUMP_PEERS = 3  # among more tracks of a class, a jump is more likely to be another object

# A detection that overlaps a tracked one by more than this IoU is the same object. Two classes may overlap more, as a
# rider and a bicycle do.
_DUPLICATE_IOU = 0.6
_OTHER_CLASS_DUPLICATE_IOU = 0.8
_RELABEL_RATIO = 1.5  # a reported class changes only when another has this many times its votes


class _Candidates(NamedTuple):
    """One frame's detections, as the matching needs them."""

    detections: Detections
    coordinates: np.ndarray  # [4, N]
    confidences: np.ndarray  # [N]


@dataclass(eq=False, slots=True)
class _Track:
    """What is known of one object besides its motion."""

    label: str
    confidence: float  # a moving average
    votes: dict[str, float] = field(default_factory=dict)  # sums of confidences
    hits: int = 0  # the number of strong detections
    id: int = -1  # until the track is first reported
    last_time: float = math.inf  # of the latest detection, once the first is recorded
    last_camera: np.ndarray = field(init=False)
    last_sighting: list[float] = field(init=False)

    def observe(self, label: str, confidence: float) -> None:
        """Counts one more detection, which votes for its class."""
        self.hits += confidence >= _STRONG
        self.confidence = (self.confidence + confidence) / 2
        votes = self.votes.get(label, 0) + confidence
        self.votes[label] = votes
        if label != self.label and votes > self.votes[self.label] * (_RELABEL_RATIO if self.id >= 0 else 1):
            self.label = label

    def penalty(self, label: str, previous: float, hits_needed: int) -> float:
        """What is taken from the log odds of continuing this track with a detection of this class."""
        penalty = _LOST_PENALTY * (previous - self.last_time)
        if self.id < 0 and self.hits < hits_needed:
            penalty += _TENTATIVE_PENALTY
        if label != self.label:
            penalty += _CLASS_PENALTY * max(1 - self.votes.get(label, 0) / self.votes[self.label], 0)
        return penalty


@dataclass(slots=True)
class _Frame:
    """A frame that is held back."""

    index: int
    second: float
    time: float  # `second`, made strictly increasing
    camera: np.ndarray  # [2], how far the camera's motion has moved the picture since the first frame
    sightings: dict[_Track, list[float]]  # x1, y1, x2, y2, score
    features: dict[_Track, np.ndarray]  # only handed on, for the models that need them


def usual_start_score(highest_score: float) -> float:
    return _STRONG * min(highest_score, 1)


class Scene:
    """The state of one call. `tracks` and `motion` hold the same T tracks in the same order."""

    def __init__(
        self,
        start_score: float | None,
        drop_duplicates: bool,
        delay: float,
        memory: float,
        by_class: bool,
        is_person: Callable[[str], bool],
    ) -> None:
        self.start_score = start_score
        self.drop_duplicates = drop_duplicates
        self.delay = delay
        self.memory = memory
        self.by_class = by_class
        self.is_person = cache(is_person)
        self.tracks: list[_Track] = []
        self.motion = Motion()
        self.waiting: deque[_Frame] = deque()
        self.camera = np.zeros(2)
        self.highest_score = 0.0
        self.now = -math.inf  # the newest frame's time
        self.previous = -math.inf  # the time of the frame before it
        self.interval = _MIN_INTERVAL
        self.hits_needed = 1  # the strong detections that confirm a track at the present frame rate
        self.frame_count = 0
        self.id_count = 0

    def step(self, frame: FrameDetections) -> None:
        """Continues and starts tracks with one more frame."""
        self._advance(frame.second)
        detections = frame.detections
        candidates = _Candidates(detections, to_coordinates(detections.boxes), self._confidences(detections))
        tracks, matches = self._match(candidates)
        unmatched = candidates.confidences >= _STRONG
        unmatched[matches] = False
        newcomers = unmatched.nonzero()[0]  # the strong detections that no track has taken
        if len(newcomers) and self.drop_duplicates:
            newcomers = self._without_duplicates(detections, newcomers, matches)
        if len(newcomers):
            jumpers, landings = self._match_jumps(candidates, newcomers, tracks)
            tracks = np.concatenate([tracks, jumpers])
            matches = np.concatenate([matches, landings])
            newcomers = newcomers[(newcomers[:, None] != landings).all(1)]
        self.motion.update(tracks, candidates.coordinates.take(matches, 1), candidates.confidences[matches])
        owners = {row: self.tracks[track] for track, row in zip(tracks.tolist(), matches.tolist(), strict=True)}
        if len(newcomers):
            owners |= self._start(candidates, newcomers)
        self.waiting.append(_Frame(frame.index, frame.second, self.now, self.camera, {}, {}))
        self._record(candidates, owners)

    def is_frame_due(self) -> bool:
        """Whether waiting for one more frame would hold the oldest for longer than the delay."""
        return bool(self.waiting) and self.now + self.interval - self.waiting[0].time > self.delay

    def release(self, hits_needed: int) -> FrameDetections:
        """The oldest waiting frame, with the tracks that are confirmed by now."""
        frame = self.waiting.popleft()
        tracks = [track for track in frame.sightings if track.id >= 0 or track.hits >= hits_needed]
        for track in tracks:
            if track.id < 0:
                track.id = self.id_count
                self.id_count += 1
        rows = np.fromiter(chain.from_iterable([frame.sightings[track] for track in tracks]), float).reshape(-1, 5)
        labels = tuple([track.label for track in tracks])
        ids = np.array([track.id for track in tracks], np.int32)
        features = None
        if frame.features and tracks:
            zeros = np.zeros_like(next(iter(frame.features.values())))
            features = np.array([frame.features.get(track, zeros) for track in tracks])
        objects = Detections.unchecked(rows[:, :4], labels, rows[:, 4], features, ids)
        return FrameDetections(frame.index, frame.second, objects)

    def _advance(self, second: float) -> None:
        """Moves the clock on, forgets the tracks that have been lost for too long, and predicts the others."""
        steady = 2 * self.interval if self.frame_count > 1 else _LONGEST_FIRST_INTERVAL
        self.previous = self.now
        self.now = max(second, self.now + _MIN_INTERVAL)
        if self.frame_count:
            self.interval = self.now - self.previous
        self.frame_count += 1
        frames_in_delay = 1 + int(self.delay / self.interval)
        mean_interval = (self.now - self.waiting[0].time) / len(self.waiting) if self.waiting else self.interval
        self.hits_needed = min(max(round(_CONFIRMATION_SECONDS / mean_interval), 2), frames_in_delay)
        oldest = self.now - self.memory
        if self.interval <= steady:
            oldest = min(oldest, self.previous)  # a time lapse's frames may be further apart than the memory lasts
        oldest_single = max(oldest, self.now - _SINGLE_HIT_MEMORY * self.interval)
        alive = [track.last_time >= (oldest if track.hits > 1 else oldest_single) for track in self.tracks]
        if not all(alive):
            self.tracks = list(compress(self.tracks, alive))
            self.motion.keep(alive)
        self.motion.predict(self.interval)

    def _confidences(self, detections: Detections) -> np.ndarray:
        """Scores on one scale for all detectors, some of which never pass 0.5."""
        scores = detections.scores
        self.highest_score = max([self.highest_score, *scores.tolist()])
        threshold = usual_start_score(self.highest_score) if self.start_score is None else self.start_score
        if threshold == 0:
            return np.ones(len(scores))
        if self.by_class:
            labels = np.array(detections.labels, str)
            best_of_class = (scores * (labels[:, None] == labels)).max(1, initial=0)
            usual = threshold * np.where([self.is_person(label) for label in detections.labels], 1, _THING_START_SHARE)
            threshold = np.clip(_STRONG * best_of_class, 1e-9, usual)
        return np.minimum(scores / threshold * _STRONG, 1)

    def _match(self, candidates: _Candidates) -> tuple[np.ndarray, np.ndarray]:
        """Tracks and their detections. They are matched again whenever the matches show that the camera has moved."""
        if not self.tracks or not len(candidates.detections):
            return np.zeros(0, int), np.zeros(0, int)
        in_view = [index for index, track in enumerate(self.tracks) if track.last_time == self.previous]
        precision, log_volume = self.motion.gates()
        # The more objects are in view, the likelier it is that a detection near a track is another one.
        gains = self._log_prior(candidates) - (log_volume + math.log(max(len(in_view), 1)))[:, None]

        def match() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            distances = self.motion.squared_distances(candidates.coordinates, precision)
            return *_assign(gains - residual_cost(distances)), distances

        tracks, matches, distances = match()
        inliers = np.count_nonzero(distances[tracks, matches] < _INLIER_DISTANCE)
        if 2 * inliers < len(in_view) and self._follow_jolt(candidates, in_view):
            tracks, matches, _ = match()
        if len(tracks) >= _MIN_CAMERA_TRACKS:
            predicted = self.motion.position.take(tracks, 1)
            residuals = candidates.coordinates[:2].take(matches, 1) - predicted[:2]
            mean_area = predicted[2].dot(predicted[3]) / len(tracks)
            shift, distance = common_shift(residuals, precision[:2].take(tracks, 1), mean_area, self.interval)
            self._move_camera(shift)
            if distance > _REMATCH_DISTANCE:
                tracks, matches, _ = match()
        return tracks, matches

    def _log_prior(self, candidates: _Candidates) -> np.ndarray:
        """[T, N]: the log odds of each match from all but position and size."""
        labels = candidates.detections.labels
        columns = {label: column for column, label in enumerate(dict.fromkeys(labels))}
        penalties = [
            [track.penalty(label, self.previous, self.hits_needed) for track in self.tracks] for label in columns
        ]
        by_track = np.array(penalties).take([columns[label] for label in labels], 0).T
        if self.by_class:
            by_track[np.array([track.label for track in self.tracks])[:, None] != np.array(labels)] = np.inf
        by_detection = _LOG_PRIOR - _WEAK_PENALTY + _WEAK_PENALTY * candidates.confidences
        change = np.array([track.confidence for track in self.tracks])[:, None] - candidates.confidences
        return by_detection - by_track - _CONFIDENCE_CHANGE_PENALTY * np.abs(change)

    def _follow_jolt(self, candidates: _Candidates, in_view: list[int]) -> bool:
        """Moves the camera if it has jolted. New tracks are not used, since their velocity is not yet known."""
        voters = [index for index in in_view if self.tracks[index].hits > 1]
        strong = candidates.detections.boxes[candidates.confidences >= _STRONG]
        if len(voters) < 2 or len(strong) < 2:
            return False
        shift = find_jolt(to_boxes(self.motion.position[:, voters]), strong)
        if shift is not None:
            self._move_camera(shift)
        return shift is not None

    def _move_camera(self, shift: np.ndarray) -> None:
        self.camera = self.camera + shift  # a new array, since waiting frames keep the old one
        self.motion.shift(shift)

    def _match_jumps(
        self, candidates: _Candidates, newcomers: np.ndarray, matched: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Matches tracks that have just vanished to newcomers of their class and size that lie beyond their gates."""
        in_view = {index: track for index, track in enumerate(self.tracks) if track.last_time == self.previous}
        peers = Counter(track.label for track in in_view.values())
        for index in matched.tolist():
            in_view.pop(index, None)
        vanished = {
            index: track for index, track in in_view.items() if track.hits == 1 or peers[track.label] <= _MAX_JUMP_PEERS
        }
        if not vanished:
            return np.zeros(0, int), np.zeros(0, int)

        tracks = np.array(list(vanished))
        scales = np.sqrt(self.motion.area)
        is_new = np.array([track.hits == 1 for track in vanished.values()])
        is_small = scales[tracks] < scales.max() / 2
        reach = np.where(is_new | is_small, _FAR_JUMP, _NEAR_JUMP)
        predicted = self.motion.position[:, tracks, None]
        detected = candidates.coordinates[:, None, newcomers]
        distances = np.hypot(*(detected[:2] - predicted[:2])) / scales[tracks, None]
        # A thing that was carried along between two keyframes is far from its true size.
        is_carried = np.array([self.by_class and not self.is_person(track.label) for track in vanished.values()])
        resizing = np.log(np.where(is_carried, _CARRIED_RESIZING, _JUMP_RESIZING))
        same_size = np.abs(np.log(detected[2:] / predicted[2:])).max(0) < resizing[:, None]
        labels = [candidates.detections.labels[row] for row in newcomers]
        same_class = np.array([[label in track.votes for label in labels] for track in vanished.values()])
        rows, columns = _assign((same_size & same_class) * (reach[:, None] - distances))
        if len(rows):
            self.motion.allow_jump(tracks[rows], candidates.coordinates[:, newcomers[columns]], self.interval)
        return tracks[rows], newcomers[columns]

    def _without_duplicates(self, detections: Detections, newcomers: np.ndarray, matches: np.ndarray) -> np.ndarray:
        """The newcomers, best first, less those that repeat a matched detection or a better newcomer."""
        newcomers = newcomers[(-detections.scores[newcomers]).argsort(kind="stable")]
        rows = np.concatenate([matches, newcomers])
        boxes = detections.boxes[rows]
        labels = np.array(detections.labels)[rows]
        first = len(matches)
        limits = np.where(labels[first:, None] == labels, _DUPLICATE_IOU, _OTHER_CLASS_DUPLICATE_IOU)
        # Only boxes of one group can repeat each other. People are a group, as a rider can cover what is ridden.
        groups = labels if self.by_class else np.array([self.is_person(label) for label in labels.tolist()])
        repeats = (groups[first:, None] == groups) & (iou(boxes[first:, None], boxes) > limits)
        # Each newcomer repeats itself, so it stays if that is its first repeat.
        return newcomers[repeats.argmax(1) == np.arange(first, len(rows))]

    def _start(self, candidates: _Candidates, newcomers: np.ndarray) -> dict[int, _Track]:
        """A new track for each of these detections."""
        self.motion.add(candidates.coordinates.take(newcomers, 1), candidates.confidences[newcomers])
        labels = candidates.detections.labels
        started = {row: _Track(labels[row], float(candidates.confidences[row])) for row in newcomers.tolist()}
        self.tracks += started.values()
        return started

    def _record(self, candidates: _Candidates, owners: dict[int, _Track]) -> None:
        """Gives these detections of the newest frame to their tracks."""
        frame = self.waiting[-1]
        labels = candidates.detections.labels
        boxes = candidates.detections.boxes.tolist()
        scores = candidates.detections.scores.tolist()
        confidences = candidates.confidences.tolist()
        for row, track in owners.items():
            sighting = [*boxes[row], scores[row]]
            frame.sightings[track] = sighting
            if candidates.detections.features is not None:
                frame.features[track] = candidates.detections.features[row]
            if track.last_time < self.previous:
                self._fill_gap(track)
            track.observe(labels[row], confidences[row])
            track.last_time = frame.time
            track.last_camera = frame.camera
            track.last_sighting = sighting

    def _fill_gap(self, track: _Track) -> None:
        """Interpolates a track that is back through the waiting frames that it missed, following the camera."""
        *earlier, newest = self.waiting
        missed = [frame for frame in earlier if frame.time > track.last_time]
        if not missed:
            return
        progress = np.array([[(frame.time - track.last_time) / (newest.time - track.last_time)] for frame in missed])
        start = np.array(track.last_sighting)
        sightings = start + progress * (newest.sightings[track] - start)
        steady_camera = track.last_camera + progress * (newest.camera - track.last_camera)
        shake = np.array([frame.camera for frame in missed]) - steady_camera
        sightings[:, :4] += np.concatenate([shake, shake], axis=1)
        for frame, sighting in zip(missed, sightings.tolist(), strict=True):
            frame.sightings[track] = sighting


def _assign(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the one-to-one matching with the highest total gain. Any may stay unmatched."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and a photograph needs none

    rows, columns = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    matched = gains[rows, columns] > 0
    return rows[matched], columns[matched]
