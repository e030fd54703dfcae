"""The track ids of a file of boxes, as one number for each object."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.geometry import iou
from jaxvrd.formats.imperfections import Notes

_SAME_BOX_IOU = 0.9
_MAX_CLASHES = 0.2  # the share of boxes that may have the frame, id and label of another box
_MAX_LISTED = 3


class Sightings(NamedTuple):
    """The N boxes of a video."""

    frames: np.ndarray  # [N]
    ids: np.ndarray  # [N], as the file gives them. A negative one is unknown.
    labels: np.ndarray  # [N], as `label_key` gives them
    boxes: np.ndarray  # [N, 4]
    scores: np.ndarray  # [N]


def are_track_ids(sightings: Sightings) -> bool:
    """Whether the ids tell objects apart. They do not if many boxes of a frame share one, as when all ids are 0."""
    frames, ids, labels, boxes, _ = (column[sightings.ids >= 0] for column in sightings)
    objects = np.column_stack([frames, ids, np.unique(labels, return_inverse=True)[1]])
    # A line that stands twice is no clash.
    distinct_boxes = len(np.unique(np.hstack([objects, boxes]), axis=0))
    clashes = distinct_boxes - len(np.unique(objects, axis=0))
    return clashes <= max(_MAX_CLASHES * distinct_boxes, 1)


def object_ids(sightings: Sightings, notes: Notes) -> np.ndarray:
    """Returns each box's object id [N], or NONE for a box that is left out.

    An object keeps the file's id, unless each class counts its own ids and an object of another class has that one.
    """
    ids = np.full(len(sightings.ids), NONE)
    identified = sightings.ids >= 0
    notes.leave_out("row", "without an id", (~identified).sum())
    known = Sightings(*(column[identified] for column in sightings))
    distinct = _renumbered(known, notes) if _ids_are_per_class(known) else known.ids
    repeated = _is_repeat(known.frames, distinct, known.scores)
    notes.leave_out("row", "with the frame and id of a better one", repeated.sum())
    ids[identified] = np.where(repeated, NONE, distinct)
    return ids


def _ids_are_per_class(sightings: Sightings) -> bool:
    """Whether an id with two labels stands for two objects. It may also be one object whose label changes."""
    order = np.lexsort((sightings.frames, sightings.ids))
    frames, ids, labels, boxes, _ = (column[order] for column in sightings)
    changes = np.flatnonzero((ids[:-1] == ids[1:]) & (labels[:-1] != labels[1:]))
    overlaps = iou(boxes[changes], boxes[changes + 1])
    at_once = frames[changes] == frames[changes + 1]
    if (at_once & (overlaps < _SAME_BOX_IOU)).any():
        return True
    # No id is on two boxes at once. Ids are still per class if all classes start at the same id, and the box jumps
    # whenever the label changes.
    first_ids = {ids[labels == label].min() for label in set(labels)}
    return len(changes) > 0 and len(first_ids) == 1 and not overlaps.any()


def _renumbered(sightings: Sightings, notes: Notes) -> np.ndarray:
    """Returns ids [N] that differ between classes. Of the objects that share an id, the most seen one keeps it."""
    objects = list(zip(sightings.labels.tolist(), sightings.ids.tolist(), strict=True))
    keepers: dict[int, str] = {}
    for (label, identity), _ in Counter(objects).most_common():
        keepers.setdefault(identity, label)
    others = sorted({(label, identity) for label, identity in objects if keepers[identity] != label})
    new_ids = {other: number for number, other in enumerate(others, max(keepers) + 1)}
    changes = [f"{label} {identity} is now {number}" for (label, identity), number in new_ids.items()]
    rest = ", and so on" if len(changes) > _MAX_LISTED else ""
    notes.assume(f"each class counts its own ids, so {', '.join(changes[:_MAX_LISTED])}{rest}")
    return np.array([new_ids.get((label, identity), identity) for label, identity in objects])


def _is_repeat(frames: np.ndarray, ids: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Marks the boxes [N] that have the same frame and id as a box with a higher score."""
    order = np.argsort(-scores, kind="stable")
    _, firsts = np.unique(np.column_stack([frames, ids])[order], axis=0, return_index=True)
    repeated = np.ones(len(ids), bool)
    repeated[order[firsts]] = False
    return repeated


def as_numbers(ids: Sequence[str]) -> np.ndarray:
    """Converts text ids to numbers [N], and "" to NONE. Unless all are whole numbers, they are numbered in order."""
    given = [identity for identity in dict.fromkeys(ids) if identity]
    if all(identity.isdecimal() and int(identity) < 2**30 for identity in given):
        numbers = {identity: int(identity) for identity in given}
    else:
        numbers = {identity: number for number, identity in enumerate(given)}
    return np.array([numbers.get(identity, NONE) for identity in ids], int)
