"""Names the objects of some relations, and picks the few relations worth showing."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.geometry import area, centre, viou
from jaxvrd.core.records import ImageRelation, ImageRelations, VideoRelation, VideoRelations
from jaxvrd.knowledge.telling import tellingness

PALETTE = ("#e6194b", "#2f7ed8", "#1a9850", "#e66101", "#8e44ad", "#0097a7", "#c2185b", "#7c6f00", "#5d4037", "#3949ab")
_MOST_AT_ONCE = 5  # relations shown at one time
_MOST_PER_OBJECT = 3
_LEAST_PRIORITY = 0.15  # as a share of the best relation's at that time
_LEAST_OBJECT_SCORE = 0.5  # as a share of the best object's
_SAME_OBJECT_VIOU = 0.8
_LABEL_ROOM = 0.07  # what a label needs around it, as a share of the diagonal


def score_units(score: float) -> int:
    """A score in ten-thousandths, as the rows of a search print and compare it."""
    return round(round(score, 4) * 10_000)


def score_text(score: float) -> str:
    """Two decimals, or as many as a faint score needs: 0.87, 0.004, <0.0001. templates/data.js does the same."""
    units = score_units(score)
    if units == 0:
        return "<0.0001"
    decimals = 2 if abs(units) >= 95 else 3 if abs(units) >= 10 else 4
    step = 10 ** (4 - decimals)
    return f"{(units + step // 2) // step * step / 10_000:.{decimals}f}"


class Node(NamedTuple):
    name: str  # its class, numbered if there are several
    colour: str


class Edge(NamedTuple):
    """A relation as it is shown. An image counts as a video of one frame."""

    subject: Node
    predicate: str
    object: Node
    score: float
    begin: int
    end: int
    boxes: tuple[np.ndarray, np.ndarray]  # each [end - begin, 4]
    seconds: tuple[float, float] | None
    has_weak_object: bool  # one of its objects scores far below the best one

    @property
    def nodes(self) -> tuple[Node, Node]:
        return self.subject, self.object

    @property
    def text(self) -> str:
        return f"{self.subject.name} {self.predicate} {self.object.name}"


class _Tube(NamedTuple):
    label: str
    id: int | None
    begin: int
    boxes: np.ndarray  # [frames, 4]


def edges_of(relations: ImageRelations | VideoRelations) -> list[Edge]:
    """Boxes of one class are one node if they have one id or, where that is unknown, if they coincide."""
    rows: list[Any] = list(relations)
    pairs = [_tubes(relation) for relation in rows]
    nodes = _nodes([tube for pair in pairs for tube in pair])
    scores = _object_scores(relations)
    least = _LEAST_OBJECT_SCORE * max(scores.values(), default=0)
    return [
        Edge(
            subject,
            row.predicate,
            object_,
            row.score,
            begin=a.begin,
            end=a.begin + len(a.boxes),
            boxes=(a.boxes, b.boxes),
            seconds=getattr(row, "seconds", None),
            has_weak_object=any(scores.get(tube.id, np.inf) < least for tube in (a, b)),
        )
        for row, subject, object_, (a, b) in zip(rows, nodes[::2], nodes[1::2], pairs, strict=True)
    ]


def _nodes(tubes: list[_Tube]) -> list[Node]:
    """Each tube's node. Objects are numbered and coloured in the order of their first relations, as in the report."""
    objects: list[_Tube] = []
    indices = [0] * len(tubes)
    for row, tube in sorted(enumerate(tubes), key=lambda item: item[1].begin):
        indices[row] = next((index for index, other in enumerate(objects) if _same(tube, other)), len(objects))
        if indices[row] == len(objects):
            objects.append(tube)
    labels = [tube.label for tube in objects]
    names = [
        f"{label} {labels[: index + 1].count(label)}" if labels.count(label) > 1 else label
        for index, label in enumerate(labels)
    ]
    return [Node(names[index], PALETTE[index % len(PALETTE)]) for index in indices]


def _object_scores(relations: ImageRelations | VideoRelations) -> dict[int | None, float]:
    if isinstance(relations, VideoRelations):
        return {identity: track.score for identity, track in relations.objects.items()}
    return dict(enumerate(relations.objects.scores.tolist() if relations.objects else ()))


def _tubes(relation: ImageRelation | VideoRelation) -> tuple[_Tube, _Tube]:
    if isinstance(relation, ImageRelation):
        begin, boxes = 0, (relation.subject_box[None], relation.object_box[None])
    else:
        begin, boxes = relation.begin, (relation.subject_boxes, relation.object_boxes)
    return (
        _Tube(relation.subject, relation.subject_id, begin, boxes[0]),
        _Tube(relation.object, relation.object_id, begin, boxes[1]),
    )


def _same(a: _Tube, b: _Tube) -> bool:
    if a.label != b.label or (a.id is not None and b.id is not None):
        return a.label == b.label and a.id == b.id
    first, last = max(a.begin, b.begin), min(a.begin + len(a.boxes), b.begin + len(b.boxes))
    shared = [tube.boxes[first - tube.begin : last - tube.begin] for tube in (a, b)]
    return first < last and bool(viou(shared[0], shared[1]) >= _SAME_OBJECT_VIOU)


def highlights(
    edges: list[Edge], diagonal: float, classes: Collection[str] = (), predicates: Collection[str] = ()
) -> list[Edge]:
    """A few relations at any one time: one for a pair, with room for its labels. `diagonal` is the image's."""

    def priority(edge: Edge) -> float:
        """The score, lowered for a predicate that says little and for each object that is smaller than a label."""
        sizes = [min(np.sqrt(area(tube).mean()) / (_LABEL_ROOM * diagonal), 1) for tube in edge.boxes]
        return edge.score * tellingness(edge.predicate) * float(np.prod(sizes))

    candidates = sorted([edge for edge in edges if not edge.has_weak_object] or edges, key=priority, reverse=True)
    chosen: list[Edge] = []
    for edge in candidates:
        concurrent = [other for other in chosen if other.begin < edge.end and edge.begin < other.end]
        # Where nothing else is shown, a much weaker relation is good enough.
        best = priority(concurrent[0]) if concurrent else _LEAST_PRIORITY * priority((chosen or [edge])[0])
        if priority(edge) < _LEAST_PRIORITY * best or edge.subject == edge.object:
            continue
        if not _is_crowded(edge, concurrent) and not any(_clash(edge, other, diagonal) for other in concurrent):
            chosen.append(edge)
    return chosen


def _is_crowded(edge: Edge, concurrent: list[Edge]) -> bool:
    """Whether some frame of the edge has its fill of relations, in all or for one of the edge's objects."""
    for frame in {max(other.begin, edge.begin) for other in concurrent}:
        shown = [other for other in concurrent if other.begin <= frame < other.end]
        busiest = max(sum(node in other.nodes for other in shown) for node in edge.nodes)
        if len(shown) >= _MOST_AT_ONCE or busiest >= _MOST_PER_OBJECT:
            return True
    return False


def _clash(edge: Edge, other: Edge, diagonal: float) -> bool:
    """Whether both join the same objects, or would put their predicates in the same place."""
    frame = max(edge.begin, other.begin)
    first, second = (sum(centre(tube[frame - each.begin]) for tube in each.boxes) / 2 for each in (edge, other))
    return set(edge.nodes) == set(other.nodes) or bool(np.linalg.norm(first - second) < _LABEL_ROOM * diagonal)
