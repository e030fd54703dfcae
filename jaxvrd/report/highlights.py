"""Names the objects of some relations, and picks the few relations worth showing."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.geometry import area, centre, viou
from jaxvrd.records import ImageRelations, VideoRelations

PALETTE = ("#e6194b", "#2f7ed8", "#1a9850", "#e66101", "#8e44ad", "#0097a7", "#c2185b", "#7c6f00", "#5d4037", "#3949ab")
_AT_ONCE, _EACH_OBJECT = 5, 3  # relations shown at one time, and for one object
_SHARE_OF_BEST = 0.15
_SAME_OBJECT = 0.8
_ROOM = 0.07  # what a label needs around it, as a share of the diagonal


class Thing(NamedTuple):
    name: str  # its class, numbered if there are several
    colour: str


class Entry(NamedTuple):
    """A relation as it is shown. A picture counts as a video of one frame."""

    subject: Thing
    predicate: str
    object: Thing
    score: float
    begin: int
    end: int
    boxes: tuple[np.ndarray, np.ndarray]  # each [end - begin, 4]
    seconds: tuple[float, float] | None

    @property
    def things(self) -> tuple[Thing, Thing]:
        return self.subject, self.object

    @property
    def text(self) -> str:
        return f"{self.subject.name} {self.predicate} {self.object.name}"


class _Sighting(NamedTuple):
    label: str
    key: Hashable  # alike only for one object
    begin: int
    boxes: np.ndarray


def entries_of(relations: ImageRelations | VideoRelations) -> list[Entry]:
    """Trajectories of one class are one object if they are of one entity, or coincide."""
    pairs = list(_sightings(relations))
    distinct = {sighting[:2]: sighting for pair in reversed(pairs) for sighting in pair}
    numbers: dict[tuple[str, Hashable], int] = {}
    labels: list[str] = []
    for key in dict.fromkeys(sighting[:2] for pair in pairs for sighting in pair):
        numbers[key] = next(
            (number for other, number in numbers.items() if _coincide(distinct[key], distinct[other])), len(labels)
        )
        labels[numbers[key] : numbers[key] + 1] = [key[0]]
    things = [
        Thing(
            f"{label} {labels[: number + 1].count(label)}" if labels.count(label) > 1 else label,
            PALETTE[number % len(PALETTE)],
        )
        for number, label in enumerate(labels)
    ]
    return [
        Entry(
            things[numbers[s[:2]]],
            relation.predicate,
            things[numbers[o[:2]]],
            relation.score,
            s.begin,
            s.begin + len(s.boxes),
            (s.boxes, o.boxes),
            getattr(relation, "seconds", None),
        )
        for (s, o), relation in zip(pairs, list[Any](relations), strict=True)
    ]


def _sightings(relations: ImageRelations | VideoRelations) -> Iterator[tuple[_Sighting, _Sighting]]:
    if isinstance(relations, ImageRelations):
        for still in relations:
            subject, object_ = still.subject_box, still.object_box
            yield (
                _Sighting(still.subject, subject.tobytes(), 0, subject[None]),
                _Sighting(still.object, object_.tobytes(), 0, object_[None]),
            )
        return
    keys = relations.starts if relations.entities is None else relations.entities
    for moving, (first, second) in zip(relations, keys.tolist(), strict=True):
        yield (
            _Sighting(moving.subject, first, moving.begin, moving.subject_boxes),
            _Sighting(moving.object, second, moving.begin, moving.object_boxes),
        )


def _coincide(a: _Sighting, b: _Sighting) -> bool:
    first, last = max(a.begin, b.begin), min(a.begin + len(a.boxes), b.begin + len(b.boxes))
    together = a.label == b.label and first < last
    return together and viou(*(own.boxes[first - own.begin : last - own.begin] for own in (a, b))) >= _SAME_OBJECT


def highlights(entries: list[Entry], diagonal: float) -> list[Entry]:
    """A few relations at any one time, best first: one for a pair, with room for its labels, and large objects first.

    `diagonal` is the picture's, in pixels.
    """

    def appeal(entry: Entry) -> float:
        return entry.score * float(
            np.prod([min(np.sqrt(area(tube).mean()) / (_ROOM * diagonal), 1) for tube in entry.boxes])
        )

    chosen: list[Entry] = []
    for entry in sorted(entries, key=appeal, reverse=True):
        rivals = [other for other in chosen if other.begin < entry.end and entry.begin < other.end]
        weak = appeal(entry) < _SHARE_OF_BEST * (
            appeal(rivals[0]) if rivals else _SHARE_OF_BEST * appeal((chosen or [entry])[0])
        )
        if not (
            weak
            or entry.subject == entry.object
            or _busy(entry, rivals)
            or any(_clash(entry, other, diagonal) for other in rivals)
        ):
            chosen.append(entry)
    return sorted(chosen, key=lambda entry: -entry.score)


def _busy(entry: Entry, rivals: list[Entry]) -> bool:
    for frame in {max(other.begin, entry.begin) for other in rivals}:
        shown = [other for other in rivals if other.begin <= frame < other.end]
        if len(shown) >= _AT_ONCE or any(
            sum(thing in other.things for other in shown) >= _EACH_OBJECT for thing in entry.things
        ):
            return True
    return False


def _clash(entry: Entry, other: Entry, diagonal: float) -> bool:
    """Whether both join the same objects, or would put their predicates in the same place."""
    frame = max(entry.begin, other.begin)
    first, second = (sum(centre(tube[frame - own.begin]) for tube in own.boxes) / 2 for own in (entry, other))
    return set(entry.things) == set(other.things) or bool(np.linalg.norm(first - second) < _ROOM * diagonal)
