"""Tiles: the parts of a picture that are seen again, because one pass shrinks or squeezes it too much."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import area, centre, enclosing, iou, size
from jaxvrd.core.records import Detections
from jaxvrd.knowledge.names import is_animate
from jaxvrd.vision.owlvit.model import SIDE

_WIDE = 2.5  # the ratio of the sides above which a picture is squeezed too much
_LEAST_ZOOM = 2  # a tile is worth its pass if it shows things this many times larger
_SMALL, _USUAL = 0.08, 0.25  # a box's side as a share of the picture's longer side: too small, and as in a tile
_LEAST_ACTOR_SCORE = 0.3
_FILLED = 0.7  # the share of a tile's sides that its actors may take, which leaves room for their objects
_EDGE = 0.01  # a box that comes this near to a tile's inner edge, as a share of its size, is cut off
_SAME_IN_TWO_VIEWS = 0.4  # the IoU of two boxes of one object; the whole picture's is rough


def choose_tiles(shape: Sequence[int], objects: Detections, most: int) -> list[np.ndarray]:
    """At most `most` boxes [4] of a picture of this shape, in which one pass has found these objects."""
    if _is_wide(shape) and most > 1:
        return _strip(shape, most)
    return zoom_tiles(shape, objects, most)[:most]


def zoom_tiles(shape: Sequence[int], objects: Detections, most: int) -> list[np.ndarray]:
    """Tiles around all the `actors`, if even the largest is small. They grow until `most` of them do, if they can."""
    boxes, longer = actors(objects).boxes, max(shape[:2])
    if not (most and len(boxes)):
        return []
    largest = np.sqrt(area(boxes).max())
    is_shrunk = longer >= _LEAST_ZOOM * SIDE and largest < _SMALL * longer
    if not (is_shrunk or _is_wide(shape)):
        return []
    widest = longer / _LEAST_ZOOM
    if (size(boxes) > _FILLED * widest).any():
        return []
    for width in np.geomspace(min(max(largest / _USUAL, SIDE / _LEAST_ZOOM), widest), widest, 6):
        tiles = _cover(boxes, np.minimum(width * np.array([1, 3 / 4]), shape[1::-1]), shape)
        if len(tiles) <= most:
            break
    return tiles


def actors(objects: Detections) -> Detections:
    """The likely people and animals or, if there are none, all likely objects. The best come first."""
    likely = objects.take(np.argsort(-objects.scores, kind="stable")[: np.sum(objects.scores >= _LEAST_ACTOR_SCORE)])
    animate = np.array(list(map(is_animate, likely.labels)), bool)
    return likely.take(animate) if animate.any() else likely


def cut_out(image: np.ndarray, tile: np.ndarray) -> np.ndarray:
    return image[tile[1] : tile[3] + 1, tile[0] : tile[2] + 1]


def lie_within(boxes: np.ndarray, tile: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """[N]: whether each box keeps clear of those edges of the tile that are not the picture's."""
    is_outer = tile == np.array([0, 0, shape[1] - 1, shape[0] - 1])
    clearances = np.hstack([boxes[:, :2] - tile[:2], tile[2:] - boxes[:, 2:]])
    return (is_outer | (clearances > _EDGE * np.tile(size(tile), 2))).all(1)


def join_objects(
    whole: Detections, parts: Sequence[Detections], tiles: Sequence[np.ndarray], shape: Sequence[int]
) -> tuple[Detections, list[np.ndarray]]:
    """One list of objects, best first, from the whole picture's and those of its tiles.

    A tile is trusted for what lies within it, and the whole picture for all else.

    Returns:
        The objects, and for the whole picture and then each tile the row that each of its objects became, or NONE.
    """
    views = [whole.boxes, *(part.boxes + np.tile(tile[:2], 2) for part, tile in zip(parts, tiles, strict=True))]
    boxes, scores = np.concatenate(views), np.concatenate([each.scores for each in (whole, *parts)])
    labels = np.array([label for each in (whole, *parts) for label in each.labels], str)
    seen_closer = np.any([lie_within(whole.boxes, tile, shape) for tile in tiles], 0)
    uncut = [lie_within(some, tile, shape) for some, tile in zip(views[1:], tiles, strict=True)]
    trusted = np.concatenate([~seen_closer, *uncut])
    view = np.repeat(np.arange(len(views)), list(map(len, views)))
    overlaps = iou(boxes[:, None], boxes) * (labels[:, None] == labels) * (view[:, None] != view)

    kept: list[int] = []
    for row in np.argsort(-scores, kind="stable"):
        if trusted[row] and overlaps[row, kept].max(initial=0) <= _SAME_IN_TWO_VIEWS:
            kept.append(row)
    rows = np.full(len(boxes), NONE)
    is_matched = overlaps[:, kept].max(1, initial=0) > _SAME_IN_TWO_VIEWS
    rows[is_matched] = [matches.argmax() for matches in overlaps[np.ix_(is_matched, kept)]]
    rows[kept] = np.arange(len(kept))
    objects = Detections(boxes[kept], labels[kept].tolist(), scores[kept])
    return objects, np.split(rows, np.cumsum(list(map(len, views)))[:-1])


def _is_wide(shape: Sequence[int]) -> bool:
    return max(shape[:2]) > _WIDE * min(shape[:2])


def _strip(shape: Sequence[int], most: int) -> list[np.ndarray]:
    """Tiles along a wide or a tall picture. Neighbours overlap by half its shorter side."""
    shorter, longer = sorted(shape[:2])
    overlap = shorter / 2
    count = min(int(np.ceil((longer - overlap) / (1.5 * shorter))), most)
    length = (longer - overlap) / count + overlap
    tiles = [np.array([start, 0, start + length - 1, shorter - 1]) for start in np.linspace(0, longer - length, count)]
    order = [0, 1, 2, 3] if shape[1] == longer else [1, 0, 3, 2]
    return [tile[order].round().astype(int) for tile in tiles]


def _cover(boxes: np.ndarray, sides: np.ndarray, shape: Sequence[int]) -> list[np.ndarray]:
    """Tiles of this width and height. Each starts from the first box that is left, and takes in its neighbours."""
    tiles, limit = [], np.array(shape[1::-1])
    sides = sides.round().astype(int)
    room = np.where(sides == limit, limit, _FILLED * sides)
    while len(boxes):
        group, left = boxes[0], np.arange(len(boxes)) > 0
        for row in np.argsort(np.abs(centre(boxes) - centre(group)).max(1)):
            if (size(enclosing(group, boxes[row])) <= room).all():
                group, left[row] = enclosing(group, boxes[row]), False
        corner = np.clip(centre(group) - sides / 2, 0, limit - sides).astype(int)
        tiles.append(np.concatenate([corner, corner + sides - 1]))
        boxes = boxes[left]
    return tiles
