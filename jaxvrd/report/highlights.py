"""Names the objects of some relations, and picks the few relations worth showing."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.geometry import viou
from jaxvrd.records import ImageRelations, VideoRelations

PALETTE = ("#e6194b", "#2f7ed8", "#1a9850", "#e66101", "#8e44ad", "#0097a7", "#c2185b", "#7c6f00", "#5d4037", "#3949ab")
_AT_ONCE, _EACH_OBJECT = 5, 3  # relations shown at one time, and for one object
_SHARE_OF_BEST = 0.15
_SAME_OBJECT = 0.8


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
            tracks, tubes, times = (relations.starts if relations.entities is None else relations.entities)[row].tolist(), relation[6:8], (relation.begin, relation.end, relation.seconds)
        else:
            tracks, tubes, times = [box.tobytes() for box in relation[4:6]], [box[None] for box in relation[4:6]], (0, 1, None)
        ends = [identify(label, track, times[0], tube) for label, track, tube in zip(relation[:3:2], tracks, tubes, strict=True)]
        rows.append((ends, relation, tubes, times))
    totals, counted, things = Counter(labels), Counter[str](), []
    for number, label in enumerate(labels):
        counted[label] += 1
        things.append(Thing(f"{label} {counted[label]}" if totals[label] > 1 else label, PALETTE[number % len(PALETTE)]))
    return [Entry(things[s], relation.predicate, things[o], relation.score, *times[:2], tuple(tubes), times[2]) for (s, o), relation, tubes, times in rows]


def _coincide(begin: int, boxes: np.ndarray, other_begin: int, other: np.ndarray) -> bool:
    first, last = max(begin, other_begin), min(begin + len(boxes), other_begin + len(other))
    return first < last and viou(boxes[first - begin : last - begin], other[first - other_begin : last - other_begin]) >= _SAME_OBJECT


def highlights(entries: list[Entry]) -> list[Entry]:
    """Best first: at any one time a few relations, one for each pair of objects, and none far below the best."""
    chosen: list[Entry] = []
    for entry in entries:
        rivals = [other for other in chosen if other.begin < entry.end and entry.begin < other.end]
        ends = {entry.subject, entry.object}
        times = [entry.begin, *(other.begin for other in rivals if other.begin > entry.begin)]
        crowds = [[other for other in rivals if other.begin <= time < other.end] for time in times]
        busy = any(len(crowd) >= _AT_ONCE or any(sum(end in other[:3:2] for other in crowd) >= _EACH_OBJECT for end in ends) for crowd in crowds)
        repeated = len(ends) < 2 or any({other.subject, other.object} == ends for other in rivals)
        if not (busy or repeated) and entry.score >= _SHARE_OF_BEST * max((other.score for other in rivals), default=entries[0].score * _SHARE_OF_BEST):
            chosen.append(entry)
    return chosen
