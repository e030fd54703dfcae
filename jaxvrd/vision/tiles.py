"""Tiles: the parts of a picture that are seen again, because one pass shrinks or squeezes it too much."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import area, centre, enclosing, size
from jaxvrd.core.records import Detections
from jaxvrd.knowledge.names import is_animate
from jaxvrd.vision.boxes import same_class_iou
from jaxvrd.vision.owlvit.model import SIDE

_WIDE_RATIO = 2.5  # the ratio of the sides above which a picture is squeezed too much
_MIN_ZOOM = 2  # a tile is worth its pass if it shows things this many times larger
_SMALL_SIDE = 0.08  # actors need tiles if their sides are below this share of the picture's longer side
_SIDE_IN_TILE = 0.25  # a tile is sized so that the largest actor's side is this share of its width
_MIN_ACTOR_SCORE = 0.3
_ACTOR_SHARE = 0.7  # the share of a tile's sides that its actors may take, which leaves room for their objects
_EDGE_MARGIN = 0.01  # a box counts as cut off this near to a tile's inner edge, as a share of the tile's size
_DUPLICATE_IOU = 0.4  # boxes from two views show one object above this; it is low, as the whole picture's are rough


def choose_tiles(shape: Sequence[int], objects: Detections, most: int) -> list[np.ndarray]:
    """Chooses at most `most` tiles [4] for a picture of this shape, from the objects that a first pass found."""
    if _is_wide(shape) and most > 1:
        return _strip_tiles(shape, most)
    return zoom_tiles(shape, objects, most)[:most]


def zoom_tiles(shape: Sequence[int], objects: Detections, most: int) -> list[np.ndarray]:
    """Places tiles around all the `actors`, if even the largest is small. It widens them to need at most `most`."""
    longer = max(shape[:2])
    is_wide = _is_wide(shape)
    if not most or (longer < _MIN_ZOOM * SIDE and not is_wide):
        return []
    boxes = actors(objects).boxes
    widest = longer / _MIN_ZOOM
    if not len(boxes) or (size(boxes) > _ACTOR_SHARE * widest).any():
        return []
    largest = np.sqrt(area(boxes).max())
    if largest >= _SMALL_SIDE * longer and not is_wide:
        return []
    narrowest = min(max(largest / _SIDE_IN_TILE, SIDE / _MIN_ZOOM), widest)
    for width in np.geomspace(narrowest, widest, 6):
        tiles = _covering_tiles(boxes, np.minimum(width * np.array([1, 3 / 4]), shape[1::-1]), shape)
        if len(tiles) <= most:
            break
    return tiles


def actors(objects: Detections) -> Detections:
    """The likely people and animals or, if there are none, all likely objects. The best come first."""
    likely = objects.take(np.argsort(-objects.scores, kind="stable")[: np.sum(objects.scores >= _MIN_ACTOR_SCORE)])
    animate = np.array(list(map(is_animate, likely.labels)), bool)
    return likely.take(animate) if animate.any() else likely


def cut_out(image: np.ndarray, tile: np.ndarray) -> np.ndarray:
    return image[tile[1] : tile[3] + 1, tile[0] : tile[2] + 1]


def lie_within(boxes: np.ndarray, tile: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """[N]: whether each box keeps clear of those edges of the tile that are not the picture's."""
    is_outer = tile == np.array([0, 0, shape[1] - 1, shape[0] - 1])
    clearances = np.hstack([boxes[:, :2] - tile[:2], tile[2:] - boxes[:, 2:]])
    return (is_outer | (clearances > _EDGE_MARGIN * np.tile(size(tile), 2))).all(1)


def join_objects(
    whole: Detections, parts: Sequence[Detections], tiles: Sequence[np.ndarray], shape: Sequence[int]
) -> tuple[Detections, list[np.ndarray]]:
    """Merges the objects of the whole picture and of its tiles into one list, best first.

    A tile is trusted for what lies within it, and the whole picture for all else.

    Returns:
        The objects, and for the whole picture and then each tile the row that each of its objects became, or NONE.
    """
    views = [whole.boxes, *(part.boxes + np.tile(tile[:2], 2) for part, tile in zip(parts, tiles, strict=True))]
    boxes = np.concatenate(views)
    scores = np.concatenate([each.scores for each in (whole, *parts)])
    labels = np.array([label for each in (whole, *parts) for label in each.labels], str)
    seen_closer = np.any([lie_within(whole.boxes, tile, shape) for tile in tiles], 0)
    uncut = [lie_within(some, tile, shape) for some, tile in zip(views[1:], tiles, strict=True)]
    trusted = np.concatenate([~seen_closer, *uncut])
    view = np.repeat(np.arange(len(views)), list(map(len, views)))
    overlaps = same_class_iou(boxes, labels, boxes, labels) * (view[:, None] != view)

    kept: list[int] = []
    for row in np.argsort(-scores, kind="stable"):
        if trusted[row] and overlaps[row, kept].max(initial=0) <= _DUPLICATE_IOU:
            kept.append(row)
    rows = np.full(len(boxes), NONE)
    is_matched = overlaps[:, kept].max(1, initial=0) > _DUPLICATE_IOU
    rows[is_matched] = [matches.argmax() for matches in overlaps[np.ix_(is_matched, kept)]]
    rows[kept] = np.arange(len(kept))
    objects = Detections(boxes[kept], labels[kept].tolist(), scores[kept])
    return objects, np.split(rows, np.cumsum(list(map(len, views)))[:-1])


def _is_wide(shape: Sequence[int]) -> bool:
    return max(shape[:2]) > _WIDE_RATIO * min(shape[:2])


def _strip_tiles(shape: Sequence[int], most: int) -> list[np.ndarray]:
    """Tiles along a wide or a tall picture. Neighbours overlap by half its shorter side."""
    shorter, longer = sorted(shape[:2])
    overlap = shorter / 2
    count = min(int(np.ceil((longer - overlap) / (1.5 * shorter))), most)
    length = (longer - overlap) / count + overlap
    tiles = [np.array([start, 0, start + length - 1, shorter - 1]) for start in np.linspace(0, longer - length, count)]
    order = [0, 1, 2, 3] if shape[1] == longer else [1, 0, 3, 2]
    return [tile[order].round().astype(int) for tile in tiles]


def _covering_tiles(boxes: np.ndarray, sides: np.ndarray, shape: Sequence[int]) -> list[np.ndarray]:
    """Covers the boxes with tiles of this width and height. Each takes the first box left, and its neighbours."""
    tiles = []
    limit = np.array(shape[1::-1])
    sides = sides.round().astype(int)
    room = np.where(sides == limit, limit, _ACTOR_SHARE * sides)
    while len(boxes):
        group = boxes[0]
        is_left = np.arange(len(boxes)) > 0
        for row in np.argsort(np.abs(centre(boxes) - centre(group)).max(1)):
            if (size(enclosing(group, boxes[row])) <= room).all():
                group = enclosing(group, boxes[row])
                is_left[row] = False
        corner = np.clip(centre(group) - sides / 2, 0, limit - sides).astype(int)
        tiles.append(np.concatenate([corner, corner + sides - 1]))
        boxes = boxes[is_left]
    return tiles
