"""Draws relations on an image or on a video's frames: boxes with names, and arrows with predicates and scores."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxvrd.core.console import printable
from jaxvrd.core.geometry import area, centre
from jaxvrd.core.records import ImageRelations, VideoRelations
from jaxvrd.formats.media import Media, open_media
from jaxvrd.formats.videos import VideoSource
from jaxvrd.report.faces import face_of, is_person, people_of
from jaxvrd.report.fonts import font_for
from jaxvrd.report.highlights import MAX_NAMED_AT_ONCE, Edge, Node, edges_of, highlights, score_text
from jaxvrd.report.placement import Layout, nearest_point

_LONGEST_NAME = 28  # characters
_LINES_PER_DIAGONAL = 66  # sets the size of the font
_SMALLEST_FONT = 10  # pixels
_SMALL_OBJECT = 20  # squares of the font's size; a label would hide most of a smaller object
_ARROWHEAD = 5  # its length and width, in widths of a line
_DARK = "#1c1c1c"


def draw(
    image: Media,
    relations: ImageRelations | VideoRelations,
    frame: int = 0,
    *,
    classes: Collection[str] = (),
    predicates: Collection[str] = (),
) -> Image.Image:
    """A copy of an image with a few of its best relations drawn, as `jaxvrd detect` draws them.

    Args:
        image: in any form that `RelationDetector` takes; for a video's relations, the video or one frame of it.
        relations: what it gave. Slice them to choose what may be drawn.
        frame: the number of that frame.
        classes: the classes that you asked it for, if any. The strongest pairs are then drawn, however small.
        predicates: the predicates that you asked it for, if any. The strongest relations are then drawn.

    Example:
        >>> drawn = draw(image, image_relations)
        >>> drawn.size
        (320, 240)
        >>> drawn.save("drawn.jpg")
    """
    source = open_media(image)
    pixels = next(source.images_at([frame]))[1] if isinstance(source, VideoSource) else np.asarray(source)
    chosen = highlights(edges_of(relations), math.hypot(*pixels.shape[:2]), classes, predicates)
    return Image.fromarray(Painter(chosen, relations).paint(pixels, frame))


def mark_subject(image: np.ndarray, box: np.ndarray, text: str, id: int) -> np.ndarray:
    """A copy of an image with one object's box, and a text in place of its name."""
    canvas = Image.fromarray(image)
    node = Node(text, id)
    font_size, line = _font_size_and_line_width(canvas)
    ImageDraw.Draw(canvas).rectangle([*box[:2], *np.maximum(box[2:], box[:2])], outline=node.colour, width=line)
    label = _object_label(node, box, font_size)
    corner = label.preferred_corners[0].clip(0, np.maximum(np.subtract(canvas.size, label.tag.size), 0))
    canvas.paste(label.tag, tuple(corner.astype(int).tolist()))
    return np.asarray(canvas)


def _font_size_and_line_width(canvas: Image.Image) -> tuple[int, int]:
    font_size = max(round(math.hypot(*canvas.size) / _LINES_PER_DIAGONAL), _SMALLEST_FONT)
    return font_size, max(font_size // 6, 2)


class _Arrow(NamedTuple):
    """An arrow from a subject to an object, with every relation that is drawn between them."""

    start: np.ndarray
    end: np.ndarray
    edges: list[Edge]


class _Label(NamedTuple):
    key: Hashable  # the same in every frame
    tag: Image.Image
    colour: str
    target: np.ndarray  # the box that it names, or the middle of its arrow as a box
    preferred_corners: np.ndarray  # [n, 2], whole pixels, best first


class Painter:
    """Draws the `highlights` of some relations. A label keeps its place from frame to frame while that is free.

    Args:
        edges: what to draw, most important first.
        relations: all of the input's. No label covers the face of one of their people, drawn or not.
    """

    def __init__(self, edges: Sequence[Edge], relations: ImageRelations | VideoRelations) -> None:
        self._edges = edges
        self._people = people_of(relations)
        self._places: dict[Hashable, tuple[int, np.ndarray]] = {}  # by label: a preferred corner's row, and an offset

    def paint(self, image: np.ndarray, frame: int = 0) -> np.ndarray:
        active = [edge for edge in self._edges if edge.begin <= frame < edge.end][:MAX_NAMED_AT_ONCE]
        if not active:
            return image
        canvas = Image.fromarray(image)
        pen = ImageDraw.Draw(canvas)
        font_size, line = _font_size_and_line_width(canvas)
        boxes = _boxes_at(active, frame)
        small = {node: box for node, box in boxes.items() if area(box) < _SMALL_OBJECT * font_size**2}
        arrows = _arrows(active, boxes, small, line)
        for node, box in reversed(boxes.items()):
            pen.rectangle([*box[:2], *np.maximum(box[2:], box[:2])], outline=node.colour, width=line)
        for arrow in arrows:
            _draw_arrow(pen, arrow, line)

        arrowheads = [np.tile(arrow.end, 2) + np.array([-3, -3, 3, 3]) * line for arrow in arrows]
        layout = Layout(canvas.size, self._faces(boxes, frame), [*small.values(), *arrowheads])
        labels = [_object_label(node, box, font_size) for node, box in boxes.items()]
        labels += [_arrow_label(arrow, font_size) for arrow in arrows]
        corners = [self._place(label, layout) for label in labels]
        placed = [(label, corner) for label, corner in zip(labels, corners, strict=True) if corner is not None]
        for label, corner in placed:
            _draw_leader(pen, label, corner, line)
        for label, corner in placed:
            canvas.paste(label.tag, tuple(corner.astype(int).tolist()))
        return np.asarray(canvas)

    def _faces(self, drawn: dict[Node, np.ndarray], frame: int) -> list[np.ndarray]:
        people = [box for node, box in drawn.items() if is_person(node.label)]
        people += [track.at(np.array(frame)) for track in self._people if track.begin <= frame < track.end]
        return [face_of(box) for box in people]

    def _place(self, label: _Label, layout: Layout) -> np.ndarray | None:
        """Finds a label's top left corner. Its place in the previous frame is tried first."""
        preferred = label.preferred_corners
        row, offset = self._places.get(label.key, (0, np.zeros(2)))
        candidates = [preferred[row] + offset, *preferred]
        corner = layout.place(label.tag.size, candidates, nearest_point(label.target, preferred[0]))
        if corner is not None:
            row = int(np.linalg.norm(preferred - corner, axis=1).argmin())
            self._places[label.key] = row, corner - preferred[row]
        return corner


def _boxes_at(edges: Sequence[Edge], frame: int) -> dict[Node, np.ndarray]:
    boxes: dict[Node, np.ndarray] = {}
    for edge in edges:
        for node, trajectory in zip(edge.nodes, edge.boxes, strict=True):
            boxes.setdefault(node, trajectory[frame - edge.begin])
    return boxes


def _arrows(edges: Sequence[Edge], boxes: dict[Node, np.ndarray], small: Collection[Node], line: int) -> list[_Arrow]:
    by_pair: dict[tuple[Node, Node], list[Edge]] = defaultdict(list)
    for edge in edges:
        by_pair[edge.nodes].append(edge)
    arrows = []
    for (subject, object_), of_pair in by_pair.items():
        start = _anchor(subject, boxes[subject])
        end = _anchor(object_, boxes[object_])
        border = nearest_point(boxes[object_], start)
        if object_ in small and np.linalg.norm(border - start) > _ARROWHEAD * line:
            # The arrowhead would hide a small object.
            end = border
        if (object_, subject) in by_pair:
            # Opposite arrows run side by side.
            shift = 3 * line * _sideways(start, end)
            start, end = start + shift, end + shift
        arrows.append(_Arrow(start, end, of_pair))
    return arrows


def _anchor(node: Node, box: np.ndarray) -> np.ndarray:
    """Where arrows meet an object: its middle, or that of a person's body."""
    if is_person(node.label):
        return centre(np.array([box[0], face_of(box)[3], *box[2:]]))
    return centre(box)


def _sideways(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The unit vector at a right angle to an arrow."""
    x, y = (end - start) / max(float(np.linalg.norm(end - start)), 1)
    return np.array([-y, x])


def _object_label(node: Node, box: np.ndarray, font_size: int) -> _Label:
    tag = _tag(((node.label, f"#{node.id}"),), node.colour, font_size)
    left, top, right, bottom = box.round()
    # Outside the box comes first, then inside it, and then beside it.
    heights = top - tag.height, bottom + 1, top, bottom + 1 - tag.height
    corners = [(x, y) for y in heights for x in (left, right + 1 - tag.width)]
    corners += [(x, y) for y in heights[2:] for x in (right + 1, left - tag.width)]
    return _Label(node, tag, node.colour, box, np.array(corners))


def _arrow_label(arrow: _Arrow, font_size: int) -> _Label:
    lines = tuple((edge.predicate, score_text(edge.score)) for edge in arrow.edges)
    subject, object_ = arrow.edges[0].nodes
    tag = _tag(lines, _DARK, font_size, (subject.colour, object_.colour))
    points = arrow.start + np.outer([0.5, 0.35, 0.65, 0.2, 0.05], arrow.end - arrow.start)
    corners = (points - np.array(tag.size) / 2).round()
    return _Label((subject, object_), tag, subject.colour, np.tile(points[0], 2), corners)


def _shortened(name: str) -> str:
    name = printable(" ".join(name.split()))
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


@lru_cache(maxsize=512)
def _tag(
    lines: tuple[tuple[str, str], ...], fill: str, font_size: int, stripes: tuple[str, str] | None = None
) -> Image.Image:
    """Renders (name, number) lines in white on a colour. `stripes` are the colours of a relation's two objects."""
    names = [_shortened(name) for name, _ in lines]
    numbers = [f" {number}" for _, number in lines]
    fonts = [ImageFont.truetype(font_for(name), font_size) for name in names]
    # The font of a name in another script may have no digits.
    number_font = ImageFont.truetype(font_for("0"), font_size)
    name_width = max(font.getlength(name) for font, name in zip(fonts, names, strict=True))
    stripe = round(0.5 * font_size) if stripes else 0
    margin = stripe + 0.25 * font_size
    width = name_width + max(map(number_font.getlength, numbers)) + 2 * margin
    height = (1.2 * len(lines) + 0.25) * font_size
    tag = Image.new("RGB", (math.ceil(width), round(height)), fill)
    pen = ImageDraw.Draw(tag)
    if stripes:
        pen.rectangle([0, 0, stripe - 1, tag.height], stripes[0])
        pen.rectangle([tag.width - stripe, 0, tag.width, tag.height], stripes[1])
    for row, (font, name, number) in enumerate(zip(fonts, names, numbers, strict=True)):
        baseline = (1.2 * row + 1.05) * font_size
        pen.text((margin, baseline), name, "white", font, "ls")
        pen.text((margin + name_width, baseline), number, "white", number_font, "ls")
    return tag


def _draw_arrow(pen: ImageDraw.ImageDraw, arrow: _Arrow, line: int) -> None:
    start, end = arrow.start, arrow.end
    colour = arrow.edges[0].subject.colour
    sideways = _ARROWHEAD / 2 * line * _sideways(start, end)
    forward = 2 * np.array([sideways[1], -sideways[0]])
    for fill, width in (("white", line + 2), (colour, line)):
        pen.line([*start, *(end - forward / 2)], fill, width)
    pen.ellipse([*(start - 1.3 * line), *(start + 1.3 * line)], colour, "white")
    pen.polygon([*end, *(end - forward + sideways), *(end - forward - sideways)], colour, "white")


def _draw_leader(pen: ImageDraw.ImageDraw, label: _Label, corner: np.ndarray, line: int) -> None:
    """Draws a thin line from a label to what it names. It has no length if they touch."""
    box = np.concatenate([corner, corner + label.tag.size - 1])
    end = nearest_point(label.target, centre(box))
    start = nearest_point(box, end)
    pen.line([*start, *end], label.colour, max(line // 2, 1))
