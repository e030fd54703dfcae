"""Turns what holds in each moment of a video into alerts: one `begin` and one `end` for each episode."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxvrd.core.geometry import iou
from jaxvrd.formats.videos import Frame
from jaxvrd.inference.rules import Rule

_CONTINUE_SHARE = 0.5  # the share of `min_score` at which an alert that has begun goes on
_SAME_PLACE_IOU = 0.3  # the IoU at which a new track is taken for a subject that has just vanished
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Alert:
    """A rule has begun to hold for a subject, or has ended. `to_dict` gives the line that `jaxvrd watch` prints.

    Example:
        >>> detector = RelationDetector(detector=lambda images: [detections] * len(images))
        >>> rule = Rule("rider", predicate="ride", object="horse", seconds=2)
        >>> [(alert.kind, alert.seconds) for alert in detector.stream([image] * 100, fps=25, rules=[rule])]
        [('begin', (0.0, 2.4)), ('end', (0.0, 4.0))]
    """

    kind: Literal["begin", "end"]
    rule: str | None  # its name; None if there are no rules
    subject: str
    subject_id: int | None
    predicate: str
    object: str
    object_id: int | None  # None if the relation is absent
    absent: bool
    score: float  # the best so far
    seconds: tuple[float, float] | None  # from the start of the source, so far
    time: datetime | None  # when the alert was raised
    subject_box: np.ndarray  # in the latest moment in which the rule held
    object_box: np.ndarray | None
    frame: Frame | None = field(default=None, repr=False)  # at `begin`, the one that the boxes are in
    subject_score: float = field(default=1.0, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
        values["score"] = round(self.score, 4)
        values["seconds"] = [round(second, 3) for second in self.seconds] if self.seconds else None
        values["time"] = self.time.strftime("%Y-%m-%dT%H:%M:%SZ") if self.time else None
        for key in ("subject_box", "object_box"):
            values[key] = None if values[key] is None else values[key].astype(float).round(1).tolist()
        return {"event": values.pop("kind"), **values}


class Key(NamedTuple):
    """What an episode is about. The object's track is not part of it, since a small object's often breaks."""

    rule: int
    subject_id: int
    predicate: str
    object: str


class Moment(NamedTuple):
    """What was found in one segment."""

    begin: float  # seconds
    end: float
    found: Mapping[Key, Alert]  # for the subjects that could be judged, at any score
    subject_ids: frozenset[int]  # all the tracks that are there
    begins_in_gap: bool  # whether it begins where frames were dropped


@dataclass
class _Episode:
    latest: Alert
    begin: float
    end: float  # of the latest moment in which the rule held
    held: float  # the seconds in which the rule held, less those in which it did not
    first: Alert | None = None  # the `begin` alert, once it has been raised


class Episodes:
    """Follows the rules through the moments of one shot.

    Args:
        rules: in the order to which `Key.rule` refers.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._open: dict[Key, _Episode] = {}
        self._now = -np.inf

    def step(self, moment: Moment) -> list[Alert]:
        """The alerts that this moment begins or ends."""
        elapsed = moment.end - max(self._now, moment.begin)  # moments overlap
        self._now = moment.end
        alerts = [alert for key, found in moment.found.items() for alert in self._observe(key, found, moment, elapsed)]
        if moment.begins_in_gap:
            return alerts  # the frames after the gap decide whether an episode goes on
        for key, episode in list(self._open.items()):
            if moment.end - episode.end > self._rules[key.rule].pause:
                alerts += self._end(key)
        return alerts

    def close(self) -> list[Alert]:
        """Ends all that is open."""
        return [alert for key in list(self._open) for alert in self._end(key)]

    def _observe(self, key: Key, found: Alert, moment: Moment, elapsed: float) -> Iterator[Alert]:
        """Updates one episode, and yields its `begin` once the rule has held for long enough."""
        rule = self._rules[key.rule]
        episode = self._open.get(key) or self._take_over_episode(key, found, moment)
        has_begun = episode is not None and episode.first is not None
        if found.score < rule.min_score * (_CONTINUE_SHARE if has_begun else 1):
            if episode and not has_begun:
                episode.held -= elapsed
                if episode.held <= 0:
                    del self._open[key]
            return
        if episode is None:
            episode = self._open[key] = _Episode(found, moment.begin, moment.end, moment.end - moment.begin)
        else:
            episode.latest = replace(found, score=max(found.score, episode.latest.score))
            episode.end = moment.end
            episode.held += elapsed
        if not has_begun and episode.held >= rule.seconds - _ROUNDING:
            alert = replace(episode.latest, seconds=(episode.begin, episode.end), time=datetime.now(UTC))
            episode.first = alert
            yield alert

    def _take_over_episode(self, key: Key, found: Alert, moment: Moment) -> _Episode | None:
        """Moves an episode to this key if its subject has a new id, as after being hidden. Returns the episode.

        If the id with which an episode began comes back, the episode returns to it, so that no two share that id.
        """
        returned, replaced = [], []
        for other, episode in self._open.items():
            if other._replace(subject_id=key.subject_id) != key:
                continue
            has_vanished = other.subject_id not in moment.subject_ids
            if episode.first and episode.first.subject_id == key.subject_id:
                returned.append(other)
            elif has_vanished and iou(episode.latest.subject_box, found.subject_box) >= _SAME_PLACE_IOU:
                replaced.append(other)
        if returned or replaced:
            self._open[key] = self._open.pop((returned + replaced)[0])
        return self._open.get(key)

    def _end(self, key: Key) -> list[Alert]:
        """Closes an episode. Its `end` has the names and ids of its `begin`, so that the two can be matched."""
        episode = self._open.pop(key)
        if episode.first is None:
            return []
        latest = episode.latest
        boxes = {"subject_box": latest.subject_box, "object_box": latest.object_box}
        changes: dict[str, Any] = {"score": latest.score, "seconds": (episode.begin, episode.end), **boxes}
        return [replace(episode.first, kind="end", time=datetime.now(UTC), frame=None, **changes)]
