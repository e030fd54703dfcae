"""The vIoU of trajectories of any lengths."""

import numpy as np

from jaxvrd.core.arrays import ranges
from jaxvrd.core.geometry import area, shared_area
from jaxvrd.core.records import VideoRelations
from jaxvrd.metrics.matching import MIN_OVERLAP


def matching_overlaps(a: VideoRelations, b: VideoRelations, rows_a: np.ndarray, rows_b: np.ndarray) -> np.ndarray:
    """For pairs of rows, the lesser of the subjects' and the objects' vIoU; 0 where that is too low to match."""
    begins = np.maximum(a.durations[rows_a, 0], b.durations[rows_b, 0])
    frames = np.minimum(a.durations[rows_a, 1], b.durations[rows_b, 1]) - begins
    starts_a = a.starts[rows_a] + (begins - a.durations[rows_a, 0])[:, None]
    starts_b = b.starts[rows_b] + (begins - b.durations[rows_b, 0])[:, None]
    volumes_a, volumes_b = _volumes(a)[rows_a], _volumes(b)[rows_b]
    # No vIoU exceeds the ratio of the two volumes. Most pairs fail on that, so their boxes need not be compared.
    ratios = np.minimum(volumes_a, volumes_b) / np.maximum(volumes_a, volumes_b)
    overlaps = ((frames > 0) & (np.minimum(*ratios.T) > 0.99 * MIN_OVERLAP)).astype(float)  # with room for rounding
    for role in (0, 1):
        pairs = np.flatnonzero(overlaps)
        shared = _shared_volumes(a.boxes, b.boxes, starts_a[pairs, role], starts_b[pairs, role], frames[pairs])
        viou = shared / (volumes_a[pairs, role] + volumes_b[pairs, role] - shared)
        overlaps[pairs] = np.where(viou >= MIN_OVERLAP, np.minimum(overlaps[pairs], viou), 0)
    return overlaps


def _volumes(relations: VideoRelations) -> np.ndarray:
    """[R, 2]: the sum of the box areas of each subject and of each object."""
    starts = relations.starts.ravel()
    order = np.argsort(-starts)  # with falling starts, `reduceat` sums nothing between two ranges
    bounds = np.column_stack([starts, starts + np.diff(relations.durations).repeat(2)])[order]
    volumes = np.empty(len(starts))
    volumes[order] = np.add.reduceat(np.append(area(relations.boxes), 0), bounds.ravel())[::2]
    return volumes.reshape(-1, 2)


def _shared_volumes(
    boxes_a: np.ndarray, boxes_b: np.ndarray, starts_a: np.ndarray, starts_b: np.ndarray, frames: np.ndarray
) -> np.ndarray:
    """Sums the intersection areas of pairs of trajectories, each given by its first row in a table of boxes."""
    # The predicates of one pair share their trajectories, so most comparisons repeat.
    cases = np.column_stack([starts_a, starts_b, frames]).astype(np.int64)
    keys = cases.view("V24").ravel()  # each row as 24 bytes, which sort faster than with `axis=0`
    _, distinct, inverse = np.unique(keys, return_index=True, return_inverse=True)
    starts_a, starts_b, frames = cases[distinct].T
    areas = shared_area(boxes_a.take(ranges(starts_a, frames), 0), boxes_b.take(ranges(starts_b, frames), 0))
    return np.add.reduceat(areas, np.cumsum(frames) - frames)[inverse]
