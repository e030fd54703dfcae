"""Generated scenes in VRD's layout, whose relations follow from classes and layout. They can be drawn."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from jaxvrd.core.cache import cache_folder
from jaxvrd.core.records import ImageAnnotation, Vocabulary
from jaxvrd.formats.seals import build_once
from jaxvrd.formats.vrd import write_dataset

SIDE = 128
_GENERATOR_VERSION = 1


class _Kind(NamedTuple):
    width: int
    height: int
    colour: tuple[int, int, int]
    rounded: bool


_KINDS = {
    "person": _Kind(22, 44, (220, 60, 60), True),
    "horse": _Kind(46, 34, (150, 95, 40), False),
    "bike": _Kind(42, 28, (50, 90, 220), True),
    "table": _Kind(46, 32, (60, 170, 90), False),
    "dog": _Kind(30, 22, (235, 165, 40), True),
    "hat": _Kind(22, 18, (160, 60, 200), False),
    "cup": _Kind(18, 20, (40, 200, 210), False),
    "ball": _Kind(20, 20, (245, 120, 190), True),
}
# Subject, predicate, object, and the subject's height above the object's top, in its own heights.
_GROUPS = (
    ("person", "ride", "horse", 0.7),
    ("person", "ride", "bike", 0.7),
    ("person", "stand on", "table", 1.0),
    ("dog", "on", "table", 1.0),
    ("dog", "under", "table", -1.3),
    ("hat", "on", "person", 0.8),
    ("cup", "on", "table", 1.0),
    ("ball", "on", "table", 1.0),
    ("ball", "under", "table", -1.4),
    ("ball", "above", "dog", 1.7),
    ("ball", "above", "person", 1.5),
)
_STRIPED = "guard"  # with `stripes`, the predicate of a striped subject, whatever the layout
VOCABULARY = Vocabulary(tuple(_KINDS), ("ride", "stand on", "on", "under", "above", "left of", "right of", _STRIPED))


def generate_scenes(count: int, stripes: bool, drawn: bool) -> Path:
    """A folder in the cache with `count` training scenes and a quarter as many for testing."""
    kind = ("looks" if stripes else "layout") + ("-drawn" if drawn else "")
    folder = cache_folder(f"generated/scenes{_GENERATOR_VERSION}-{count}-{kind}")

    def write() -> None:
        splits: dict[str, list[ImageAnnotation]] = {"train": [], "test": []}
        for number in range(count + max(count // 4, 1)):
            rng = np.random.default_rng(number)
            scene, striped = _scene(rng, f"{number:06}.png", stripes)
            splits["train" if number < count else "test"].append(scene)
            if drawn:
                _draw(rng, scene, striped).save(folder / scene.name, compress_level=1)
        write_dataset(folder, VOCABULARY, splits)

    return build_once(folder, write)


def _scene(rng: np.random.Generator, name: str, stripes: bool) -> tuple[ImageAnnotation, list[bool]]:
    """Two groups side by side, each an object with a subject on, above or under it."""
    boxes, labels, rows, striped = [], [], [], []
    for half in range(2):
        subject, predicate, base, lift = _GROUPS[rng.integers(len(_GROUPS))]
        sizes = np.array([_KINDS[base][:2], _KINDS[subject][:2]]) * rng.uniform(0.85, 1.15, (2, 2))
        middle = SIDE * (0.25 + half / 2) + rng.uniform(-5, 5)
        top = rng.uniform(52, 70)
        places = (middle, top), (middle + rng.uniform(-4, 4), top - lift * sizes[1, 1] + rng.uniform(-2, 2))
        boxes += [(x - w / 2, y, x + w / 2 - 1, y + h - 1) for (x, y), (w, h) in zip(places, sizes, strict=True)]
        labels += [base, subject]
        striped += [False, stripes and rng.random() < 0.5]
        rows.append((2 * half + 1, _STRIPED if striped[-1] else predicate, 2 * half))
    if not stripes:
        rows += [(0, "left of", 2), (2, "right of", 0)]
    classes = np.array([VOCABULARY.objects.index(label) for label in labels], np.int32)
    numbered = np.array([(s, VOCABULARY.predicates.index(p), o) for s, p, o in rows], np.int32)
    return ImageAnnotation(name, np.clip(boxes, 0, SIDE - 1).round(), classes, numbered), striped


def _draw(rng: np.random.Generator, scene: ImageAnnotation, striped: list[bool]) -> Image.Image:
    image = Image.fromarray((rng.integers(170, 230, 3) + rng.integers(-12, 12, (SIDE, SIDE, 1))).astype(np.uint8))
    pen = ImageDraw.Draw(image)
    for box, label, stripes in zip(scene.boxes.tolist(), scene.classes, striped, strict=True):
        kind = _KINDS[VOCABULARY.objects[label]]
        colour = tuple((np.array(kind.colour) + rng.integers(-10, 10, 3)).tolist())
        draw_shape = pen.ellipse if kind.rounded else pen.rectangle
        draw_shape(box, fill=colour, outline="black")
        if stripes:
            for row in range(int(box[1]) + 3, int(box[3]) - 1, 5):
                pen.line((box[0] + 2, row, box[2] - 2, row), fill="black", width=2)
    return image
