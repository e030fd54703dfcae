"""Draws relations on a picture or on a video's frames: boxes with names, and arrows with predicates."""

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxvrd.geometry import centre, shared_area
from jaxvrd.report.highlights import Entry

_LONGEST_LABEL = 32
_DARK = "#1c1c1c"


@lru_cache(maxsize=512)
def _tag(text: str, colour: str, size: int) -> Image.Image:
    font = ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans-Bold.ttf"), size)
    text = " ".join(text.split())
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    tag = Image.new("RGB", (math.ceil(font.getlength(text) + 0.6 * size), round(1.4 * size)), colour)
    ImageDraw.Draw(tag).text((tag.width / 2, tag.height / 2), text, "white", font, "mm")
    return tag


class Painter:
    """Remembers where it put each label, so that labels stay still from frame to frame."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._places: dict[Hashable, int] = {}

    def paint(self, picture: np.ndarray, frame: int = 0) -> np.ndarray:
        active = [entry for entry in self._entries if entry.begin <= frame < entry.end]
        if not active:
            return picture
        image, size = Image.fromarray(picture), max(round(math.hypot(*picture.shape[:2]) / 62), 10)
        pen, line = ImageDraw.Draw(image), max(size // 6, 2)
        boxes = {
            thing: tube[frame - entry.begin]
            for entry in reversed(active)
            for thing, tube in zip(entry.things, entry.boxes, strict=True)
        }
        for thing, box in boxes.items():
            pen.rectangle([*box[:2], *np.maximum(box[2:], box[:2])], outline=thing.colour, width=line)
        arrows = [(entry, centre(boxes[entry.subject]), centre(boxes[entry.object])) for entry in active]
        for entry, start, end in arrows:
            _arrow(pen, start, end, entry.subject.colour, line)

        taken = [np.tile(end, 2) + np.array([-2, -2, 2, 2]) * line for _, _, end in arrows]
        for thing, box in boxes.items():
            tag = _tag(*thing, size)
            spots = [
                (x, y)
                for y in (box[1] - tag.height, box[1], box[3] - tag.height, box[3])
                for x in (box[0], box[2] - tag.width)
            ]
            self._place(image, thing, tag, spots, taken)
        for entry, start, end in arrows:
            tag = _tag(entry.predicate, _DARK, size)
            along = [start + (end - start) * share - np.array(tag.size) / 2 for share in (0.5, 0.35, 0.65, 0.2)]
            self._place(
                image,
                entry[:3],
                tag,
                [spot + np.array([0, rows * tag.height]) for rows in (0, -1.1, 1.1, -2.2, 2.2) for spot in along],
                taken,
            )
        return np.asarray(image)

    def _place(
        self, image: Image.Image, key: Hashable, tag: Image.Image, spots: Sequence[Any], taken: list[np.ndarray]
    ) -> None:
        """At the first spot that covers nothing, or else the one that covers least."""
        corners = np.clip(spots, 0, np.maximum(np.subtract(image.size, tag.size), 0)).round()
        boxes = np.concatenate([corners, corners + tag.size - 1], 1)
        covered = shared_area(boxes[:, None], np.array(taken)).sum(1)
        if key not in self._places or covered[self._places[key]] > covered.min():
            self._places[key] = int(covered.argmin())
        taken.append(boxes[self._places[key]])
        image.paste(tag, tuple(corners[self._places[key]].astype(int).tolist()))


def _arrow(pen: ImageDraw.ImageDraw, start: np.ndarray, end: np.ndarray, colour: str, line: int) -> None:
    forward = (end - start) / max(float(np.linalg.norm(end - start)), 1) * 5 * line
    sideways = np.array([-forward[1], forward[0]]) / 2
    for fill, width in (("white", line + 2), (colour, line)):
        pen.line([*start, *(end - forward / 2)], fill, width)
    pen.ellipse([*(start - 1.3 * line), *(start + 1.3 * line)], colour, "white")
    pen.polygon([*end, *(end - forward + sideways), *(end - forward - sideways)], colour, "white")
