"""MOTChallenge text (frame, id, x, y, w, h, score, class, ...), and tables whose header names such columns."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from jaxvrd.core.arrays import NONE
from jaxvrd.core.console import log
from jaxvrd.core.errors import named, require
from jaxvrd.core.geometry import from_xywh, to_xywh
from jaxvrd.core.records import Detections, Track, label_key
from jaxvrd.core.records.checks import whole
from jaxvrd.core.records.detections import NO_DETECTIONS, UNNAMED
from jaxvrd.formats.box_tables import USUAL_LINE, parse_table
from jaxvrd.formats.files import PathLike, read_text, write_text
from jaxvrd.formats.identities import Sightings, are_track_ids, object_ids
from jaxvrd.formats.imperfections import (
    Notes,
    as_probabilities,
    empty_boxes,
    frames_looked_at,
    noting,
    require_coordinates,
)

CORNERS_ADVICE = "For corners, give the file the header frame,id,x1,y1,x2,y2,score,class as its first line."
_TRACK_ADVICE = "Link its boxes with `jaxvrd track` first."


class MotFile(NamedTuple):
    detections: dict[int, Detections]  # by frame, from 0
    first_frame: int = 1  # what the file calls frame 0
    class_numbers: Mapping[str, int] = {}  # by label, if the file numbers its classes


def read_mot(path: PathLike, classes: Sequence[str] = (), with_ids: bool = False) -> MotFile:
    """Reads a table of boxes. `classes` name its class numbers.

    A frame without a line is empty. If the file lists only every nth frame, the frames in between are left out.
    """
    text = read_text(path)
    with noting(path) as notes:
        table, class_cells, has_header = parse_table(text, notes)
        frames, ids = table[:, 0].astype(int), table[:, 1]
        require_coordinates(table[:, 2:6])
        require(not with_ids or (ids >= 0).any(), f"has no ids. {_TRACK_ADVICE}")
        boxes = from_xywh(table[:, 2:6])
        kept = _usable_rows(table, empty_boxes(boxes, USUAL_LINE), has_header, notes)
        first = min(int(frames.min()), 1)
        if first == 0:
            notes.assume("it counts frames from 0")
        elif has_header:  # a table with a header may not follow MOTChallenge
            notes.assume("it has no frame 0, so frames are taken to count from 1")
        scores = np.ones(len(table))
        scores[kept] = as_probabilities(_missing_as_nan(table[kept, 6]), notes)
        labels, numbers = _labels(class_cells, kept, classes, has_header, notes)
        if with_ids:
            given = whole(np.maximum(ids[kept], NONE), "ids", NONE)
            keys = np.array([label_key(label) for label in labels])
            sightings = Sightings(frames[kept], given, keys[kept], boxes[kept], scores[kept])
            require(are_track_ids(sightings), f"many boxes of one frame and class share an id. {_TRACK_ADVICE}")
            ids[kept] = object_ids(sightings, notes)
            kept &= ids != NONE

        order = np.flatnonzero(kept)[np.argsort(frames[kept], kind="stable")]
        detections = dict.fromkeys((frame - first for frame in frames_looked_at(np.unique(frames))), NO_DETECTIONS)
        for frame, group in groupby(order.tolist(), frames.item):
            rows = list(group)
            with named(f"frame {frame}"):
                detections[frame - first] = Detections(
                    boxes[rows], [labels[row] for row in rows], scores[rows], ids=ids[rows] if with_ids else None
                )
    return MotFile(detections, first, numbers)


def _usable_rows(table: np.ndarray, empty: np.ndarray, has_header: bool, notes: Notes) -> np.ndarray:
    """Marks the rows [N] that stand for an object."""
    ids, scores = table[:, 1], table[:, 6]
    is_truth = not has_header and (ids >= 0).all() and set(scores.tolist()) == {0, 1}  # its seventh column is a flag
    flagged = (scores == 0) & is_truth
    notes.leave_out("row", "flagged 0", flagged.sum())
    notes.leave_out("row", "with an empty box", (empty & ~flagged).sum())
    return ~flagged & ~empty


def _missing_as_nan(scores: np.ndarray) -> np.ndarray:
    """Replaces -1, which marks a missing score, by NaN. If other scores are negative too, -1 stays as a logit."""
    unused = scores == -1
    return scores if (scores[~unused] < 0).any() else np.where(unused, np.nan, scores)


def _labels(
    cells: list[str], kept: np.ndarray, classes: Sequence[str], has_header: bool, notes: Notes
) -> tuple[list[str], dict[str, int]]:
    """Returns each row's label, and each label's number. Without a header, column 8 may be a world coordinate."""
    used = {cell for cell, wanted in zip(cells, kept, strict=True) if wanted}
    if not all(re.fullmatch(r"\d+(\.0*)?", cell) for cell in used):
        has_names = any(re.search(r"[^\W\d]{2}", cell) for cell in used)
        if has_names:
            return [cell or UNNAMED for cell in cells], {}
        require(len(classes) < 2, "has no class numbers for --classes to name. Give one name, or a class column.")
        label = classes[0] if classes else UNNAMED
        return [label] * len(cells), {}
    numbers = {cell: int(float(cell)) for cell in used}
    names = {number: UNNAMED if len(used) == 1 else f"class {number}" for number in numbers.values()}
    start = 1
    if len(classes) == len(names) == 1:
        names = dict.fromkeys(names, classes[0])
    elif classes and names:
        # MOTChallenge counts classes from 1, and most detectors from 0. The lowest or highest number may show which.
        if 0 in names or (has_header and len(classes) not in names):
            start = 0
        require(max(names) - start < len(classes), f"has class {max(names)}, but --classes names only {len(classes)}.")
        names = {number: classes[number - start] for number in names}
        notes.assume(f"class {start} is taken to be {classes[0]}")
    labels = [names.get(numbers.get(cell, NONE), UNNAMED) for cell in cells]
    return labels, {name: number - start + 1 for number, name in names.items()}


def write_mot(path: PathLike, tracks: Sequence[Track], like: MotFile) -> None:
    """Writes tracks as MOT text. Frames are numbered as in `like`. Ids and named classes count from 1."""
    unnumbered = {track.label for track in tracks} - like.class_numbers.keys()
    if len(unnumbered) > 1:
        log.warning(f"{path}: MOT text cannot hold the names of these {len(unnumbered)} classes. A .json file does.")
    rows = sorted(
        (frame + like.first_frame, track.id + 1, *box, track.score, like.class_numbers.get(track.label, NONE))
        for track in tracks
        for frame, box in zip(track.frames.tolist(), to_xywh(track.boxes).tolist(), strict=True)
    )
    write_text(path, "".join("{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.4f},{},-1,-1\n".format(*row) for row in rows))
