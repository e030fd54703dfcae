"""Zooms into one tile of a large or wide video, while everyone in it is small and close together."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from jaxvrd.core.geometry import iou
from jaxvrd.core.records import Detections
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.vision.detector import ShotDetector
from jaxvrd.vision.keyframes import STILL_IOU
from jaxvrd.vision.tiles import actors, cut_out, join_objects, lie_within, zoom_tiles

_WHOLE_FRAME_INTERVAL = 2.0  # seconds between the looks at the whole frame, which find newcomers
_MIN_MOVER_SCORE = 0.5  # an object with this score that moves outside a tile rules the tile out


class ZoomingDetector:
    """Detects in a tile instead of the whole frame, so zooming costs little extra time.

    The objects outside the tile keep their last boxes, so there is no tile while any of those moves.

    Args:
        make_view: gives a detector for one view of a shot.
    """

    def __init__(self, make_view: Callable[[], ShotDetector]) -> None:
        self._make_view = make_view
        self._whole_view = self._tile_view = make_view()
        self._before = self._whole = NO_DETECTIONS  # the last two looks at the whole frame
        self._whole_second = -np.inf
        self._tile: np.ndarray | None = None

    def __call__(self, images: list[np.ndarray], seconds: Sequence[float]) -> list[Detections]:
        """Detects the objects in the next frames, which are shown at these seconds."""
        if self._tile is not None:
            return [self._step(image, second) for image, second in zip(images, seconds, strict=True)]
        found = self._whole_view(images, seconds)
        self._before, self._whole = [self._whole, *found][-2:]
        self._whole_second = seconds[-1]
        return [*found[:-1], self._choose_tile(images[-1], seconds[-1], self._whole)]

    def _step(self, image: np.ndarray, second: float) -> Detections:
        if self._tile is None:
            return self([image], [second])[0]
        (part,) = self._tile_view([cut_out(image, self._tile)], [second])
        inside = actors(replace(part, boxes=part.boxes + np.tile(self._tile[:2], 2)))
        is_followed = len(inside) > 0 and lie_within(inside.boxes, self._tile, image.shape).all()
        if is_followed and second - self._whole_second < _WHOLE_FRAME_INTERVAL:
            return self._joined(part, image)
        self._before = self._whole
        self._whole_second = second
        (self._whole,) = self._whole_view([image], [second])
        objects = self._joined(part, image)
        if is_followed and self._is_usable(self._tile, objects, image):
            return objects
        return self._choose_tile(image, second, objects)

    def _choose_tile(self, image: np.ndarray, second: float, objects: Detections) -> Detections:
        """Starts a new tile if one is usable. Returns the frame's objects, with those found in that tile."""
        tiles = zoom_tiles(image.shape, objects, 1)
        self._tile = tiles[0] if len(tiles) == 1 and self._is_usable(tiles[0], objects, image) else None
        if self._tile is None:
            return objects
        self._tile_view = self._make_view()
        (part,) = self._tile_view([cut_out(image, self._tile)], [second])
        return self._joined(part, image)

    def _is_usable(self, tile: np.ndarray, objects: Detections, image: np.ndarray) -> bool:
        """Whether the tile holds all the actors, and no likely object outside it has moved since the last look."""
        is_outside = ~lie_within(self._whole.boxes, tile, image.shape) & (self._whole.scores >= _MIN_MOVER_SCORE)
        stayed = iou(self._whole.boxes[is_outside, None], self._before.boxes).max(1, initial=0) >= STILL_IOU
        return bool(stayed.all() and lie_within(actors(objects).boxes, tile, image.shape).all())

    def _joined(self, part: Detections, image: np.ndarray) -> Detections:
        assert self._tile is not None
        return join_objects(self._whole, [part], [self._tile], image.shape)[0]
