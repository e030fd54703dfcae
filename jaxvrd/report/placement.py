"""Finds places for labels where they cover no other label and no face."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.geometry import shared_area

_GRID_STEPS = 64  # places that are tried along each side of the picture, where no preferred place is free


class Layout:
    """The labels of one picture. Each is placed in turn, and the next ones avoid it.

    Args:
        size: the picture's width and height.
        faces: boxes that a label covers only if the picture has no other room.
        details: boxes that a label should leave in sight, such as small objects and arrowheads.
    """

    def __init__(self, size: tuple[int, int], faces: Sequence[np.ndarray], details: Sequence[np.ndarray]) -> None:
        self._size = np.array(size)
        self._faces = list(faces)
        self._details = list(details)
        self._labels: list[np.ndarray] = []

    def place(self, size: tuple[int, int], preferred: Sequence[np.ndarray], near: np.ndarray) -> np.ndarray | None:
        """Places a label. Returns its top left corner, or None if other labels fill the picture.

        Args:
            size: the label's width and height.
            preferred: corners to try, best first.
            near: if none of those is free, the label gets the free place nearest to this point.
        """
        last_corner = np.maximum(self._size - size, 0)
        corners = np.clip(preferred, 0, last_corner).round()
        boxes = _boxes(corners, size)
        covered = _covered(boxes, [*self._labels, *self._faces, *self._details])
        if covered.all():
            grid = np.meshgrid(*(np.linspace(0, last, _GRID_STEPS).round() for last in last_corner))
            boxes = _boxes(np.concatenate([corners, np.stack(grid, -1).reshape(-1, 2)]), size)
            boxes = boxes[_covered(boxes, self._labels) == 0]
            if not len(boxes):
                return None
            distances = np.linalg.norm(nearest_point(boxes, near) - near, axis=1)
            # The last key decides first.
            best = np.lexsort([distances, _covered(boxes, self._details) > 0, _covered(boxes, self._faces)])[0]
        else:
            best = covered.argmin()
        self._labels.append(boxes[best])
        return boxes[best, :2]


def nearest_point(boxes: np.ndarray, point: np.ndarray) -> np.ndarray:
    """[..., 2]: the point of each box that is nearest to this one."""
    return np.clip(point, boxes[..., :2], boxes[..., 2:])


def _boxes(corners: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.concatenate([corners, corners + size - 1], 1)


def _covered(boxes: np.ndarray, obstacles: Sequence[np.ndarray]) -> np.ndarray:
    """The area of the obstacles under each box."""
    return shared_area(boxes[:, None], np.reshape(obstacles, (-1, 4))).sum(1)
