"""Names the objects of some relations, and picks the relations to draw and print."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.geometry import area, centre
from jaxvrd.core.records import ImageRelation, ImageRelations, VideoRelation, VideoRelations
from jaxvrd.knowledge.telling import informativeness, is_mutual

PALETTE = ("#e6194b", "#2f7ed8", "#1a9850", "#e66101", "#8e44ad", "#0097a7", "#c218b0", "#7c6f00", "#5d4037", "#3949ab")
MAX_NAMED_AT_ONCE = 10  # relations shown at one time, if the user gave names
_MAX_AT_ONCE = 5  # relations shown at one time, if the user gave no names
_MAX_PER_OBJECT = 3
_LIKELY_SCORE = 0.3  # a named relation below this is shown only if it comes near the best one
_NEAR_BEST_RATIO = 0.6  # as a share of the best one's score
_MIN_PRIORITY_RATIO = 0.15  # as a share of the best relation's priority at that time
_MIN_SCORE_RATIO = 0.25  # as a share of the highest score that is shown at that time
_MIN_OBJECT_SCORE_RATIO = 0.5  # as a share of the best object's score
_LABEL_ROOM = 0.07  # what a label needs around it, as a share of the diagonal
_SCORE_UNITS = 10_000


class Node(NamedTuple):
    """An object as it is shown."""

    label: str
    id: int  # as in the result's JSON, the table and the page

    @property
    def name(self) -> str:
        return f"{self.label} #{self.id}"

    @property
    def colour(self) -> str:
        return PALETTE[self.id % len(PALETTE)]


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


def score_units(score: float) -> int:
    """A score in ten-thousandths, as the rows of a search print and compare it."""
    return round(round(score, 4) * _SCORE_UNITS)


def score_text(score: float) -> str:
    """Two decimals, or as many as a faint score needs: 0.87, 0.004, <0.0001. templates/data.js does the same."""
    units = score_units(score)
    if units == 0:
        return "<0.0001"
    if abs(units) >= 95:
        decimals = 2
    elif abs(units) >= 10:
        decimals = 3
    else:
        decimals = 4
    step = 10 ** (4 - decimals)
    rounded = (units + step // 2) // step * step
    return f"{rounded / _SCORE_UNITS:.{decimals}f}"


def edges_of(relations: ImageRelations | VideoRelations) -> list[Edge]:
    """Converts relations to edges. Objects without an id get the next free ids, in `read_summary`'s order."""
    rows: list[Any] = list(relations)
    scores = _object_scores(relations)
    min_score = _MIN_OBJECT_SCORE_RATIO * max(scores.values(), default=0)
    known_ids = {*scores, *(row.subject_id for row in rows), *(row.object_id for row in rows)} - {None}
    first_free_id = max(known_ids, default=-1) + 1
    free_ids: dict[Hashable, int] = {}

    def node(label: str, id: int | None, begin: int, boxes: np.ndarray) -> Node:
        if id is None:
            id = free_ids.setdefault((label, begin, len(boxes), *boxes[0]), first_free_id + len(free_ids))
        return Node(label, id)

    edges = []
    for row in rows:
        begin, boxes, seconds = _extent(row)
        subject = node(row.subject, row.subject_id, begin, boxes[0])
        object_ = node(row.object, row.object_id, begin, boxes[1])
        end = begin + len(boxes[0])
        is_weak = min(scores.get(subject.id, np.inf), scores.get(object_.id, np.inf)) < min_score
        edges.append(Edge(subject, row.predicate, object_, row.score, begin, end, boxes, seconds, is_weak))
    return edges


def _object_scores(relations: ImageRelations | VideoRelations) -> dict[int, float]:
    if isinstance(relations, VideoRelations):
        return {id: track.score for id, track in relations.objects.items()}
    return dict(enumerate(relations.objects.scores.tolist() if relations.objects else ()))


def _extent(
    relation: ImageRelation | VideoRelation,
) -> tuple[int, tuple[np.ndarray, np.ndarray], tuple[float, float] | None]:
    """A relation's first frame, its subject's and its object's boxes, and its seconds."""
    if isinstance(relation, ImageRelation):
        return 0, (relation.subject_box[None], relation.object_box[None]), None
    return relation.begin, relation.trajectories, relation.seconds


def highlights(
    edges: list[Edge], diagonal: float, classes: Collection[str] = (), predicates: Collection[str] = ()
) -> list[Edge]:
    """Picks the relations to draw and print, most important first.

    Args:
        edges: all of one input's relations.
        diagonal: the picture's, in pixels.
        classes: the names of the objects that the user asked for, if any.
        predicates: likewise. With either, the score alone decides: no size, place or wording hides a relation.
    """
    edges = [edge for edge in edges if edge.subject != edge.object]
    if not (classes or predicates):
        return _most_informative(edges, diagonal)
    by_score = sorted(edges, key=lambda edge: -edge.score)
    min_score = min(_LIKELY_SCORE, _NEAR_BEST_RATIO * max((edge.score for edge in edges), default=0))
    candidates = _without_mirror_images([edge for edge in by_score if edge.score >= min_score])
    return _strongest(candidates if predicates else _two_for_each_pair(candidates))


def _strongest(by_score: list[Edge]) -> list[Edge]:
    """Keeps the edges that are among the best in at least one frame. The painter picks again in each frame."""
    stronger = np.zeros(max((edge.end for edge in by_score), default=0), int)
    chosen = []
    for edge in by_score:
        if stronger[edge.begin : edge.end].min() < MAX_NAMED_AT_ONCE:
            chosen.append(edge)
            stronger[edge.begin : edge.end] += 1
    return chosen


def _without_mirror_images(by_score: list[Edge]) -> list[Edge]:
    """Leaves out `b near a` where a stronger `a near b` says the same."""
    kept = []
    stronger: dict[Hashable, list[Edge]] = defaultdict(list)
    for edge in by_score:
        mirrored = stronger[edge.object, edge.predicate, edge.subject]
        if not (is_mutual(edge.predicate) and _is_covered(edge, mirrored)):
            kept.append(edge)
            stronger[edge.subject, edge.predicate, edge.object].append(edge)
    return kept


def _two_for_each_pair(by_score: list[Edge]) -> list[Edge]:
    """Keeps each pair's strongest relation and its most informative one, of the dozens that a model gives."""
    kept = set()
    by_priority = sorted(enumerate(by_score), key=lambda item: -item[1].score * informativeness(item[1].predicate))
    for ranking in (enumerate(by_score), by_priority):
        better: dict[Hashable, list[Edge]] = defaultdict(list)
        for row, edge in ranking:
            of_pair = better[frozenset(edge.nodes)]
            if not _is_covered(edge, of_pair):
                kept.add(row)
                of_pair.append(edge)
    return [by_score[row] for row in sorted(kept)]


def _is_covered(edge: Edge, others: list[Edge]) -> bool:
    """Whether each of the edge's frames is in one of the others."""
    frame = edge.begin
    for other in sorted(others, key=lambda other: other.begin):
        if other.begin <= frame:
            frame = max(frame, other.end)
    return frame >= edge.end


def _most_informative(edges: list[Edge], diagonal: float) -> list[Edge]:
    """Picks a few relations for any one time: at most one for each pair, and only where its labels have room."""

    def priority(edge: Edge) -> float:
        """The score, lowered for a predicate that says little and for each object that is smaller than a label."""
        sizes = [min(np.sqrt(area(boxes).mean()) / (_LABEL_ROOM * diagonal), 1) for boxes in edge.boxes]
        return edge.score * informativeness(edge.predicate) * float(np.prod(sizes))

    candidates = sorted([edge for edge in edges if not edge.has_weak_object] or edges, key=priority, reverse=True)
    chosen: list[Edge] = []
    for edge in candidates:
        concurrent = [other for other in chosen if other.begin < edge.end and edge.begin < other.end]
        # Where nothing else is shown, a much weaker relation is good enough.
        best = priority(concurrent[0]) if concurrent else _MIN_PRIORITY_RATIO * priority(candidates[0])
        highest = max((other.score for other in concurrent), default=0)
        if priority(edge) < _MIN_PRIORITY_RATIO * best or edge.score < _MIN_SCORE_RATIO * highest:
            continue
        if not _is_crowded(edge, concurrent) and not any(_clash(edge, other, diagonal) for other in concurrent):
            chosen.append(edge)
    return chosen


def _is_crowded(edge: Edge, concurrent: list[Edge]) -> bool:
    """Whether some frame of the edge already has the most relations allowed, in all or for one of its objects."""
    for frame in {max(other.begin, edge.begin) for other in concurrent}:
        shown = [other for other in concurrent if other.begin <= frame < other.end]
        busiest = max(sum(node in other.nodes for other in shown) for node in edge.nodes)
        if len(shown) >= _MAX_AT_ONCE or busiest >= _MAX_PER_OBJECT:
            return True
    return False


def _clash(edge: Edge, other: Edge, diagonal: float) -> bool:
    """Whether both join the same objects, or would put their predicates in the same place."""
    frame = max(edge.begin, other.begin)
    distance = np.linalg.norm(_midpoint(edge, frame) - _midpoint(other, frame))
    return set(edge.nodes) == set(other.nodes) or bool(distance < _LABEL_ROOM * diagonal)


def _midpoint(edge: Edge, frame: int) -> np.ndarray:
    subject, object_ = (centre(boxes[frame - edge.begin]) for boxes in edge.boxes)
    return (subject + object_) / 2
