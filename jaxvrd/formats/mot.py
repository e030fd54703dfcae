"""MOTChallenge text (frame, id, x, y, w, h, score, class, ...), and tables whose header names such columns."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.arrays import NONE
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, located, require
from jaxvrd.core.geometry import from_xywh, to_xywh
from jaxvrd.core.records import Detections, Track
from jaxvrd.core.records.checks import finite, require_pixels
from jaxvrd.formats.files import PathLike, read_text, write_text

LABEL = "object"
# The first name that a header has wins: MOTChallenge's own has both bb_left and a world coordinate x.
_NAMES = {
    "frame": "frame frame_id frame_idx frame_index frame_number frame_num",
    "id": "id track_id tracker_id tid object_id",
    "x": "bb_left left x1 xmin x_min x",
    "y": "bb_top top y1 ymin y_min y",
    "w": "w width bb_width",
    "h": "h height bb_height",
    "x2": "x2 xmax x_max right",
    "y2": "y2 ymax y_max bottom",
    "score": "score conf confidence",
    "class": "class_name label category class class_id category_id cls",
}
_USUAL = {name: column for column, name in enumerate(("frame", "id", "x", "y", "w", "h", "score", "class"))}
_LINE = "A line is: frame, id, x, y, w, h, score."


class MotFile(NamedTuple):
    detections: dict[int, Detections]  # by frame, from 0
    first_frame: int = 1  # what the file calls frame 0
    class_numbers: Mapping[str, int] = {}  # by label, if the file numbers its classes


def read_mot(path: PathLike, classes: Sequence[str] = (), with_ids: bool = False) -> MotFile:
    """A frame with no line is empty, unless the lines skip frames as a rule. `classes` name its class numbers."""
    text = read_text(path)
    with located(path):
        table, class_cells, has_header = _parse(text)
        frames, ids, boxes, scores = table[:, 0].astype(int), table[:, 1], table[:, 2:6], table[:, 6]
        require_pixels(boxes)
        require(not with_ids or (ids >= 0).any(), "has no ids. Link its boxes with `jaxvrd track` first.")
        notes = []
        # In ground truth, the seventh column is a flag.
        ignored = (scores == 0) & ((ids >= 0).all() and set(scores.tolist()) == {0, 1} and not has_header)
        require((boxes[:, 2:] < 0).any(1).mean() < 0.5, f"most boxes end before they start. {_LINE}")
        empty = (boxes[:, 2:] <= 0).any(1)
        unnamed = (ids < 0) & with_ids
        kept = ~(ignored | empty | unnamed)
        repeated = _repeats(table, kept & with_ids)
        kept &= ~repeated
        reasons = "flagged 0", "with an empty box", "without an id", "that repeat an id in their frame"
        for rows, why in zip((ignored, empty, unnamed, repeated), reasons, strict=True):
            notes += [f"{rows.sum():,} rows {why} are left out"] * bool(rows.any())
        first = min(int(frames.min()), 1)
        notes += ["it counts frames from 0"] * (first == 0)
        if ((scores < 0) & (scores != -1)).any():
            scores = 1 / (1 + np.exp(-scores))
            notes.append("some scores are negative, so all are read as logits")
        scores = np.where(scores == -1, 1, scores)  # -1 marks a column that is not used
        labels, numbers = _labels(class_cells, kept, classes, has_header, notes)

        order = np.flatnonzero(kept)[np.argsort(frames[kept], kind="stable")]
        detections, sorted_frames = {}, frames[order]
        for frame in _looked_at(np.unique(frames)):
            rows = order[slice(*np.searchsorted(sorted_frames, [frame, frame + 1]))]
            with located(f"frame {frame}"):
                own = from_xywh(boxes[rows]), [labels[row] for row in rows], scores[rows]
                detections[frame - first] = Detections(*own, ids=ids[rows] if with_ids else None)
    if notes:
        log.info(f"{path}: {'; '.join(notes)}.")
    return MotFile(detections, first, numbers)


def _repeats(table: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """[N]: the kept rows whose frame and id a better one has too."""
    rows = np.flatnonzero(kept)[np.argsort(-table[kept, 6], kind="stable")]
    repeated = kept.copy()
    repeated[rows[np.unique(table[rows, :2], axis=0, return_index=True)[1]]] = False
    return repeated


def _looked_at(listed: np.ndarray) -> list[int]:
    """The listed frames, and those in longer pauses that their usual step would have reached."""
    pauses = np.diff(listed)
    step = np.quantile(pauses, 0.5, method="lower") if len(pauses) else 1
    counts = np.maximum(np.rint(pauses / step), 1).astype(int)
    places = np.append(0, np.cumsum(counts))
    return np.rint(np.interp(np.arange(places[-1] + 1), places, listed)).astype(int).tolist()


def _parse(text: str) -> tuple[np.ndarray, list[str], bool]:
    """Rows [N, 7] of frame, id, x, y, w, h and score; their class cells; and whether a header named them."""
    columns, rows, classes = _USUAL, list[list[float]](), []
    delimiter = ""
    for number, line in enumerate(text.splitlines(), 1):
        with located(f"line {number}"):
            if not line.strip(" \t,;") or line.lstrip().startswith(("#", "sep=")):
                continue
            is_first, delimiter = not delimiter, delimiter or next((mark for mark in ";\t," if mark in line), " ")
            cells = _cells(line, delimiter)
            if is_first and re.match(r"[^\W\d]|<", next(filter(None, cells), "")) and cells[0].lower() != "nan":
                columns = _columns(cells)
                continue
            named = {name: cells[column] for name, column in columns.items() if column < len(cells) and cells[column]}
            classes.append(named.pop("class", ""))
            rows.append(_row(named, len(cells)))
    require(rows, f"holds no detections. {_LINE}")
    return np.array(rows), classes, columns is not _USUAL


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _columns(header: list[str]) -> dict[str, int]:
    names = [re.sub(r"\W+", "_", name.strip("<>").lower()) for name in header]
    found = {key: [names.index(name) for name in known.split() if name in names] for key, known in _NAMES.items()}
    columns = {key: places[0] for key, places in found.items() if places}
    if not ({"frame", "x", "y"} <= columns.keys() and ({"w", "h"} <= columns.keys() or {"x2", "y2"} <= columns.keys())):
        understood = "; ".join(known.replace(" ", ", ") for known in _NAMES.values())
        raise InputError(
            f"the header must name the frame, x and y, and w and h or x2 and y2. Understood: {understood}."
        )
    return columns


def _row(cells: dict[str, str], count: int) -> list[float]:
    sides = ("w", "h") if {"w", "h"} <= cells.keys() else ("x2", "y2")
    require({"frame", "x", "y", *sides} <= cells.keys(), f"has {count} columns, or an empty one. {_LINE}")
    values = [
        cells["frame"],
        cells.get("id", "-1"),
        cells["x"],
        cells["y"],
        *map(cells.get, sides),
        cells.get("score", "1"),
    ]
    plain = "," not in "".join(map(str, values))
    require(plain, "has decimal commas or thousands separators. Save plain numbers, with decimal points.")
    row = finite(values, "its frame, id, box and score").tolist()
    require(row[0] >= 0 and row[0] % 1 == 0, f"frame {values[0]} must be a whole number from 0 or 1.")
    limits.FRAMES.check(int(row[0]))
    if sides[0] == "x2":  # corners leave out their ends
        row[4:6] = row[4] - row[2], row[5] - row[3]
    return row


def _labels(
    cells: list[str], kept: np.ndarray, classes: Sequence[str], has_header: bool, notes: list[str]
) -> tuple[list[str], dict[str, int]]:
    """Each row's label, and the labels' numbers. Without a header, the eighth column may be a world coordinate."""
    used = {cell for cell, wanted in zip(cells, kept, strict=True) if wanted}
    if not all(re.fullmatch(r"\d+(\.0*)?", cell) for cell in used):
        worded = any(re.search(r"[^\W\d]{2}", cell) for cell in used)
        require(
            worded or len(classes) < 2, "has no class numbers for --classes to name. Give one name, or a class column."
        )
        return [cell or LABEL for cell in cells] if worded else [classes[0] if classes else LABEL] * len(cells), {}
    numbers = {cell: int(float(cell)) for cell in used}
    names = {number: LABEL if len(used) == 1 else f"class {number}" for number in numbers.values()}
    start = 1
    if len(classes) == len(names) == 1:
        names = dict.fromkeys(names, classes[0])
    elif classes and names:
        # Only the numbers at either end of the list can tell. MOTChallenge counts from 1, and most detectors from 0.
        start = 0 if 0 in names else 1 if len(classes) in names else int(not has_header)
        require(max(names) - start < len(classes), f"has class {max(names)}, but --classes names only {len(classes)}.")
        names = {number: classes[number - start] for number in names}
        notes.append(f"class {start} is taken to be {classes[0]}")
    return [names.get(numbers.get(cell, NONE), LABEL) for cell in cells], {
        name: number - start + 1 for number, name in names.items()
    }


def write_mot(path: PathLike, tracks: Sequence[Track], like: MotFile) -> None:
    """Frames are numbered as in the file that the tracks came from. Ids count from 1, and so do named classes."""
    if len(unnumbered := {track.label for track in tracks} - like.class_numbers.keys()) > 1:
        log.warning(f"{path}: MOT text cannot hold the names of these {len(unnumbered)} classes. A .json file does.")
    rows = sorted(
        (frame + like.first_frame, track.id + 1, *box, track.score, like.class_numbers.get(track.label, NONE))
        for track in tracks
        for frame, box in zip(track.frames.tolist(), to_xywh(track.boxes).tolist(), strict=True)
    )
    write_text(path, "".join("{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.4f},{},-1,-1\n".format(*row) for row in rows))
