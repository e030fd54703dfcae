"""Names the objects of some relations, and picks the few relations worth showing."""

from collections import Counter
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


def entries_of(relations: ImageRelations | VideoRelations) -> list[Entry]:
    """Trajectories of one class are one object if they are of one entity, or coincide."""
    sightings: list[tuple[int, str, Any, int, np.ndarray]] = []  # object, class, track, begin, boxes
    labels: list[str] = []

    def identify(label: str, track: Any, begin: int, boxes: np.ndarray) -> int:
        same = (seen[0] for seen in sightings if seen[1] == label and _coincide(begin, boxes, *seen[3:]))
        number = next((seen[0] for seen in sightings if seen[1:3] == (label, track)), None)
        if number is None:
            number = next(same, len(labels))
            labels[number : number + 1] = [label]
            sightings.append((number, label, track, begin, boxes))
        return number

    rows: list[Any] = []
    for row, relation in enumerate(relations):
        if isinstance(relations, VideoRelations):
            tracks, tubes, times = (
                (relations.starts if relations.entities is None else relations.entities)[row].tolist(),
                relation[6:8],
                (relation.begin, relation.end, relation.seconds),
            )
        else:
            tracks, tubes, times = (
                [box.tobytes() for box in relation[4:6]],
                [box[None] for box in relation[4:6]],
                (0, 1, None),
            )
        ends = [
            identify(label, track, times[0], tube)
            for label, track, tube in zip(relation[:3:2], tracks, tubes, strict=True)
        ]
        rows.append((ends, relation, tubes, times))
    totals, counted, things = Counter(labels), Counter[str](), []
    for number, label in enumerate(labels):
        counted[label] += 1
        things.append(
            Thing(f"{label} {counted[label]}" if totals[label] > 1 else label, PALETTE[number % len(PALETTE)])
        )
    return [
        Entry(things[s], relation.predicate, things[o], relation.score, *times[:2], tuple(tubes), times[2])
        for (s, o), relation, tubes, times in rows
    ]


def _coincide(begin: int, boxes: np.ndarray, other_begin: int, other: np.ndarray) -> bool:
    first, last = max(begin, other_begin), min(begin + len(boxes), other_begin + len(other))
    return (
        first < last
        and viou(boxes[first - begin : last - begin], other[first - other_begin : last - other_begin]) >= _SAME_OBJECT
    )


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
