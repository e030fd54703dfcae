"""Tables with a box on each line: MOTChallenge's columns, or those that a header names."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError, located, require
from jaxvrd.formats.imperfections import Notes

USUAL_LINE = "A line is: frame, id, x, y, w, h, score."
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
    "video": "video video_id video_name",
}
_USUAL = {name: column for column, name in enumerate(("frame", "id", "x", "y", "w", "h", "score", "class"))}
_MISSING = ("", "nan", "none", "null")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")


class BoxTable(NamedTuple):
    rows: np.ndarray  # [N, 7]: frame, id, x, y, w, h, score. No id or score is -1, and no box has no size.
    classes: list[str]  # [N], as they are written
    has_header: bool


class _Line(NamedTuple):
    number: int
    text: str


def parse_table(text: str, notes: Notes) -> BoxTable:
    lines = list(_lines(text))
    columns, delimiter, lines = _layout(lines, notes)
    cells = [_cells(line, delimiter) for line in lines]
    if len(cells) > 1 and not text.endswith(("\n", "\r")) and len(cells[-1]) < min(map(len, cells[:-1])):
        notes.leave_out("line", "that is cut off")
        lines, cells = lines[:-1], cells[:-1]
    require(cells, f"holds no detections. {USUAL_LINE}")
    records = [{name: own[column] for name, column in columns.items() if column < len(own)} for own in cells]
    videos = sorted({record.get("video", "") for record in records})
    require(len(videos) == 1, f"holds several videos, such as {videos[0]} and {videos[-1]}. Give each its own file.")

    # A table that has both may give the picture's width and height beside a box's corners.
    has_corners = {"x2", "y2"} <= columns.keys()
    fields = ("frame", "id", "x", "y", *(("x2", "y2") if has_corners else ("w", "h")), "score")
    numbers = [[record.get(field, "") for field in fields] for record in records]
    if _has_decimal_commas(numbers):
        numbers = [[cell.replace(",", ".") for cell in own] for own in numbers]
    rows = []
    for line, own, written in zip(lines, numbers, cells, strict=True):
        with located(f"line {line.number}"):
            needed = max(columns[field] for field in fields[2:6]) + 1
            require(len(written) >= needed, f"has {len(written)} columns, where {needed} are needed. {USUAL_LINE}")
            rows.append(_row(fields, own))
    table = np.array(rows)
    if has_corners:  # they leave out their ends
        table[:, 4:6] -= table[:, 2:4]
    return BoxTable(table, [record.get("class", "") for record in records], columns is not _USUAL)


def _lines(text: str) -> Iterator[_Line]:
    """Without empty lines, comments, and Excel's line that names the separator."""
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip(" \t,;") and not line.lstrip().startswith(("#", "sep=")):
            yield _Line(number, line)


def _layout(lines: list[_Line], notes: Notes) -> tuple[dict[str, int], str, list[_Line]]:
    """Each field's column, the delimiter, and the lines with boxes. A title may stand above the header."""
    titles: list[_Line] = []
    for place, line in enumerate(lines):
        delimiter = next((mark for mark in ";\t," if mark in line.text), " ")
        cells = _cells(line, delimiter)
        first = next(filter(None, cells), "")
        if not re.match(r"[^\W\d]|<", first) or first.lower() == "nan":
            if titles:
                break
            return _USUAL, delimiter, lines
        if columns := _columns(cells):
            notes.leave_out("line", "above the header", place)
            if unused := [name for column, name in enumerate(cells) if name and column not in columns.values()]:
                notes.assume(f"these columns are not used: {', '.join(unused)}")
            return columns, delimiter, lines[place + 1 :]
        titles.append(line)
    require(titles, f"holds no detections. {USUAL_LINE}")
    understood = "; ".join(known.replace(" ", ", ") for known in _NAMES.values())
    raise InputError(
        f"line {titles[0].number}: it holds no numbers, so it must be a header that names the frame, x and y, and w "
        f"and h or x2 and y2. Rename its columns, or remove a title. Understood: {understood}."
    )


def _cells(line: _Line, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line.text.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"line {line.number}: not a row of a table ({error}). {USUAL_LINE}") from None
    return [cell.strip() for cell in cells]


def _columns(header: list[str]) -> dict[str, int]:
    """Empty unless the header names a frame and a box."""
    names = [re.sub(r"\W+", "_", name.strip("<>").lower()) for name in header]
    found = {key: [names.index(name) for name in known.split() if name in names] for key, known in _NAMES.items()}
    columns = {key: places[0] for key, places in found.items() if places}
    has_box = any({"x", "y", *sides} <= columns.keys() for sides in (("w", "h"), ("x2", "y2")))
    return columns if has_box and "frame" in columns else {}


def _has_decimal_commas(numbers: list[list[str]]) -> bool:
    """Whether commas cannot be separating thousands: one stands where they do not, and there is no point."""
    cells = [cell for own in numbers for cell in own]
    return any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells) and "." not in "".join(cells)


def _row(fields: Sequence[str], cells: Sequence[str]) -> list[float]:
    """A frame without objects may have a row whose box is blank."""
    missing = [cell.lower() in _MISSING for cell in cells]
    defaults = {"id": -1.0, "score": -1.0} | (dict.fromkeys(fields[2:6], 0.0) if all(missing[2:6]) else {})
    row = [
        defaults[field] if blank and field in defaults else _number(field, cell)
        for field, cell, blank in zip(fields, cells, missing, strict=True)
    ]
    require(row[0] >= 0 and row[0] % 1 == 0, f"frame {cells[0]} must be a whole number from 0 or 1.")
    limits.FRAMES.check(int(row[0]))
    return row


def _number(field: str, cell: str) -> float:
    try:
        number = float(cell)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        advice = "Use decimal points, and no thousands separators." if "," in cell else "Correct it, or drop the line."
        raise InputError(f"its {field} is {cell!r}, which is no plain number. {advice}")
    return number
