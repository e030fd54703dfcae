"""Draws relations on an image or on a video's frames: boxes with names, and arrows with predicates."""

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxvrd.core.console import printable
from jaxvrd.core.geometry import centre, shared_area
from jaxvrd.core.records import ImageRelations, VideoRelations
from jaxvrd.formats.media import Media, open_media
from jaxvrd.formats.videos import VideoSource
from jaxvrd.report.fonts import font_for
from jaxvrd.report.highlights import Edge, edges_of, highlights

_LONGEST_LABEL = 32
_DARK = "#1c1c1c"


@lru_cache(maxsize=512)
def _tag(text: str, colour: str, size: int) -> Image.Image:
    text = printable(" ".join(text.split()))
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    font = ImageFont.truetype(font_for(text), size)
    tag = Image.new("RGB", (math.ceil(font.getlength(text) + 0.6 * size), round(1.4 * size)), colour)
    ImageDraw.Draw(tag).text((tag.width / 2, tag.height / 2), text, "white", font, "mm")
    return tag


def draw(image: Media, relations: ImageRelations | VideoRelations, frame: int = 0) -> Image.Image:
    """A copy of an image with a few of its best relations drawn, as `jaxvrd detect` draws them.

    Args:
        image: in any form that `RelationDetector` takes; for a video's relations, the video or one frame of it.
        relations: what it gave. Slice them to choose what may be drawn.
        frame: the number of that frame.

    Example:
        >>> drawn = draw(image, image_relations)
        >>> drawn.size
        (320, 240)
        >>> drawn.save("drawn.jpg")
    """
    source = open_media(image)
    pixels = next(source.images_at([frame]))[1] if isinstance(source, VideoSource) else np.asarray(source)
    chosen = highlights(edges_of(relations), math.hypot(*pixels.shape[:2]))
    return Image.fromarray(Painter(chosen).paint(pixels, frame))


class Painter:
    """Remembers where it put each label, so that labels stay still from frame to frame."""

    def __init__(self, edges: Sequence[Edge]) -> None:
        self._edges = edges
        self._places: dict[Hashable, int] = {}

    def paint(self, image: np.ndarray, frame: int = 0) -> np.ndarray:
        active = [edge for edge in self._edges if edge.begin <= frame < edge.end]
        if not active:
            return image
        canvas, size = Image.fromarray(image), max(round(math.hypot(*image.shape[:2]) / 62), 10)
        pen, line = ImageDraw.Draw(canvas), max(size // 6, 2)
        boxes = {
            node: tube[frame - edge.begin]
            for edge in reversed(active)
            for node, tube in zip(edge.nodes, edge.boxes, strict=True)
        }
        for node, box in boxes.items():
            pen.rectangle([*box[:2], *np.maximum(box[2:], box[:2])], outline=node.colour, width=line)
        arrows = [(edge, centre(boxes[edge.subject]), centre(boxes[edge.object])) for edge in active]
        for edge, start, end in arrows:
            _arrow(pen, start, end, edge.subject.colour, line)

        taken = [np.tile(end, 2) + np.array([-2, -2, 2, 2]) * line for _, _, end in arrows]
        for node, box in boxes.items():
            tag = _tag(*node, size)
            spots = [
                (x, y)
                for y in (box[1] - tag.height, box[1], box[3] - tag.height, box[3])
                for x in (box[0], box[2] - tag.width)
            ]
            self._place(canvas, node, tag, spots, taken)
        for edge, start, end in arrows:
            tag = _tag(edge.predicate, _DARK, size)
            along = [start + (end - start) * share - np.array(tag.size) / 2 for share in (0.5, 0.35, 0.65, 0.2)]
            self._place(
                canvas,
                edge[:3],
                tag,
                [spot + np.array([0, rows * tag.height]) for rows in (0, -1.1, 1.1, -2.2, 2.2) for spot in along],
                taken,
            )
        return np.asarray(canvas)

    def _place(
        self, canvas: Image.Image, key: Hashable, tag: Image.Image, spots: Sequence[Any], taken: list[np.ndarray]
    ) -> None:
        """At the first spot that covers nothing, or else the one that covers least."""
        corners = np.clip(spots, 0, np.maximum(np.subtract(canvas.size, tag.size), 0)).round()
        boxes = np.concatenate([corners, corners + tag.size - 1], 1)
        covered = shared_area(boxes[:, None], np.array(taken)).sum(1)
        if key not in self._places or covered[self._places[key]] > covered.min():
            self._places[key] = int(covered.argmin())
        taken.append(boxes[self._places[key]])
        canvas.paste(tag, tuple(corners[self._places[key]].astype(int).tolist()))


def _arrow(pen: ImageDraw.ImageDraw, start: np.ndarray, end: np.ndarray, colour: str, line: int) -> None:
    forward = (end - start) / max(float(np.linalg.norm(end - start)), 1) * 5 * line
    sideways = np.array([-forward[1], forward[0]]) / 2
    for fill, width in (("white", line + 2), (colour, line)):
        pen.line([*start, *(end - forward / 2)], fill, width)
    pen.ellipse([*(start - 1.3 * line), *(start + 1.3 * line)], colour, "white")
    pen.polygon([*end, *(end - forward + sideways), *(end - forward - sideways)], colour, "white")
