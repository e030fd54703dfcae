"""Names the objects of some relations, and picks the few relations worth showing."""

from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.geometry import area, centre, viou
from jaxvrd.core.records import ImageRelation, ImageRelations, VideoRelation, VideoRelations
from jaxvrd.knowledge.telling import tellingness

PALETTE = ("#e6194b", "#2f7ed8", "#1a9850", "#e66101", "#8e44ad", "#0097a7", "#c2185b", "#7c6f00", "#5d4037", "#3949ab")
_AT_ONCE, _EACH_OBJECT = 5, 3  # relations shown at one time, and for one object
_SHARE_OF_BEST, _SHARE_OF_SUREST = 0.15, 0.5
_SAME_OBJECT = 0.8
_ROOM = 0.07  # what a label needs around it, as a share of the diagonal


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
    doubtful: bool  # whether one of its objects scores far below the surest one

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
    distinct: list[_Tube] = []
    pairs = [_tubes(relation) for relation in rows]
    numbers = []
    for tube in (tube for pair in pairs for tube in pair):
        numbers.append(next((index for index, other in enumerate(distinct) if _same(tube, other)), len(distinct)))
        if numbers[-1] == len(distinct):
            distinct.append(tube)
    labels = [tube.label for tube in distinct]
    names = [
        f"{own} {labels[: index + 1].count(own)}" if labels.count(own) > 1 else own for index, own in enumerate(labels)
    ]
    nodes = [Node(names[number], PALETTE[number % len(PALETTE)]) for number in numbers]
    scores = _object_scores(relations)
    least = _SHARE_OF_SUREST * max(scores.values(), default=0)
    return [
        Edge(
            subject,
            row.predicate,
            object_,
            row.score,
            a.begin,
            a.begin + len(a.boxes),
            (a.boxes, b.boxes),
            getattr(row, "seconds", None),
            any(scores.get(own.id, np.inf) < least for own in (a, b)),
        )
        for row, subject, object_, (a, b) in zip(rows, nodes[::2], nodes[1::2], pairs, strict=True)
    ]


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
    shared = [own.boxes[first - own.begin : last - own.begin] for own in (a, b)]
    return first < last and bool(viou(shared[0], shared[1]) >= _SAME_OBJECT)


def highlights(edges: list[Edge], diagonal: float) -> list[Edge]:
    """A few relations at any one time: one for a pair, with room for its labels. Sure, telling and large come first.

    `diagonal` is the image's, in pixels.
    """

    def appeal(edge: Edge) -> float:
        return (
            edge.score
            * tellingness(edge.predicate)
            * float(np.prod([min(np.sqrt(area(tube).mean()) / (_ROOM * diagonal), 1) for tube in edge.boxes]))
        )

    chosen: list[Edge] = []
    for edge in sorted([own for own in edges if not own.doubtful] or edges, key=appeal, reverse=True):
        rivals = [other for other in chosen if other.begin < edge.end and edge.begin < other.end]
        weak = appeal(edge) < _SHARE_OF_BEST * (
            appeal(rivals[0]) if rivals else _SHARE_OF_BEST * appeal((chosen or [edge])[0])
        )
        if not (
            weak
            or edge.subject == edge.object
            or _busy(edge, rivals)
            or any(_clash(edge, other, diagonal) for other in rivals)
        ):
            chosen.append(edge)
    return chosen


def _busy(edge: Edge, rivals: list[Edge]) -> bool:
    for frame in {max(other.begin, edge.begin) for other in rivals}:
        shown = [other for other in rivals if other.begin <= frame < other.end]
        if len(shown) >= _AT_ONCE or any(
            sum(node in other.nodes for other in shown) >= _EACH_OBJECT for node in edge.nodes
        ):
            return True
    return False


def _clash(edge: Edge, other: Edge, diagonal: float) -> bool:
    """Whether both join the same objects, or would put their predicates in the same place."""
    frame = max(edge.begin, other.begin)
    first, second = (sum(centre(tube[frame - own.begin]) for tube in own.boxes) / 2 for own in (edge, other))
    return set(edge.nodes) == set(other.nodes) or bool(np.linalg.norm(first - second) < _ROOM * diagonal)
