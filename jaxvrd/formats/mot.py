"""MOTChallenge text: frame, id, x, y, w, h, score and more. Frames count from 1; there is one class."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.errors import located, require
from jaxvrd.core.geometry import from_xywh, to_xywh
from jaxvrd.core.records import Detections, Track
from jaxvrd.core.records.checks import finite, require_pixels
from jaxvrd.formats.files import PathLike, read_text, write_text

LABEL = "object"
_COLUMNS = (
    ("frame", "frame_id", "frame_number"),
    ("bb_left", "left", "x1", "xmin", "x"),
    ("bb_top", "top", "y1", "ymin", "y"),
    ("w", "width", "bb_width"),
    ("h", "height", "bb_height"),
    ("score", "conf", "confidence"),
)
_USUAL = [0, 2, 3, 4, 5, 6]


def read_mot(path: PathLike) -> dict[int, Detections]:
    """Detections by frame, from 0. A frame with no line is empty, unless the lines skip frames evenly."""
    rows, text = defaultdict[int, list[list[float]]](list), read_text(path)
    columns = _USUAL
    with located(path):
        for number, line in enumerate(text.splitlines(), 1):
            with located(f"line {number}"):
                if not any(cells := _cells(line)) or cells[0].startswith("#"):
                    continue
                if not rows and re.match(r"[^\W\d]|<", cells[0]):
                    columns = _columns(cells)
                else:
                    frame_number, *row = _row(cells, columns)
                    rows[int(frame_number) - 1].append(row)
        require(rows, "holds no detections. A line is: frame, id, x, y, w, h, score.")
        require_pixels(*(np.array(own)[:, :4] for own in rows.values()))
        frames = {}
        for frame in range(min(rows), max(rows) + 1, max(np.gcd.reduce(np.diff(sorted(rows))), 1)):
            with located(f"frame {frame + 1}"):
                table = np.reshape(rows[frame], (-1, 5))
                scores = np.where(table[:, 4] == -1, 1, table[:, 4])  # -1 marks a column that is not used
                frames[frame] = Detections(from_xywh(table[:, :4]), [LABEL] * len(table), scores)
    return frames


def _cells(line: str) -> list[str]:
    delimiter = next((mark for mark in ";\t," if mark in line), " ")
    return [
        cell.strip() for cell in next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])
    ]


def _columns(header: list[str]) -> list[int]:
    """Where frame, x, y, w, h and score are: by name if the header has them all, else in the usual order."""
    names = [re.sub(r"\W+", "_", name.strip("<>").lower()) for name in header]
    found = [next((names.index(name) for name in choices if name in names), -1) for choices in _COLUMNS]
    if min(found[:-1]) >= 0:
        return found if found[-1] >= 0 else found[:-1] + [6] * (found[:-1] == _USUAL[:-1])
    require(
        not {"x2", "xmax"} & set(names),
        "the header has corners (x2), but the columns must be frame, id, x, y, w, h, score.",
    )
    return _USUAL


def _row(cells: list[str], columns: list[int]) -> list[float]:
    require(len(cells) > max(columns[:5]), f"has {len(cells)} columns. A line is: frame, id, x, y, w, h, score.")
    values = [*(cells[column] for column in columns if column < len(cells)), "1"][:6]
    require(
        "," not in "".join(values),
        "has decimal commas or thousands separators. Save plain numbers, with decimal points.",
    )
    row = finite([float(value) for value in values], "it").tolist()
    require(row[0] >= 1 and row[0] % 1 == 0, f"frame {values[0]} must be a whole number from 1.")
    limits.FRAMES.check(int(row[0]))
    return row


def write_mot(path: PathLike, tracks: Sequence[Track]) -> None:
    rows = sorted(
        (frame + 1, track.id + 1, *box, track.score)
        for track in tracks
        for frame, box in zip(track.frames.tolist(), to_xywh(track.boxes).tolist(), strict=True)
    )
    write_text(path, "".join("{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.4f},-1,-1,-1\n".format(*row) for row in rows))
