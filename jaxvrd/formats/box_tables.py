"""Tables with a box on each line: MOTChallenge's columns, or those that a header names."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError, named, require
from jaxvrd.formats.imperfections import Notes

USUAL_LINE = "A line is: frame, id, x, y, w, h, score."
# The first name that a header has wins: MOTChallenge's header has both bb_left and a world coordinate x.
_COLUMN_NAMES = {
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
_MOT_COLUMNS = {name: column for column, name in enumerate(("frame", "id", "x", "y", "w", "h", "score", "class"))}
_BLANK_CELLS = ("", "nan", "none", "null")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")


class BoxTable(NamedTuple):
    rows: np.ndarray  # [N, 7]: frame, id, x, y, w, h, score. A missing id or score is -1. A missing box is all 0.
    classes: list[str]  # [N], as they are written
    has_header: bool


class _Line(NamedTuple):
    number: int
    text: str


class _Row(NamedTuple):
    line: int  # where it starts
    cells: list[str]


def parse_table(text: str, notes: Notes) -> BoxTable:
    columns, rows = _columns_and_rows(list(_lines(text)), notes)
    is_cut_off = len(rows) > 1 and len(rows[-1].cells) < min(len(row.cells) for row in rows[:-1])
    if is_cut_off and not text.endswith(("\n", "\r")):
        notes.leave_out("line", "that is cut off")
        rows.pop()
    require(rows, f"holds no detections. {USUAL_LINE}")
    records = [{name: cells[column] for name, column in columns.items() if column < len(cells)} for _, cells in rows]
    videos = sorted({record.get("video", "") for record in records})
    require(len(videos) == 1, f"holds several videos, such as {videos[0]} and {videos[-1]}. Give each its own file.")

    # Corners win over w and h, which may then be the picture's width and height.
    has_corners = {"x2", "y2"} <= columns.keys()
    fields = ("frame", "id", "x", "y", *(("x2", "y2") if has_corners else ("w", "h")), "score")
    needed = max(columns[field] for field in fields[2:6]) + 1
    texts = _with_decimal_points([[record.get(field, "") for field in fields] for record in records])
    table = np.empty((len(rows), len(fields)))
    for index, (line, cells) in enumerate(rows):
        with named(f"line {line}"):
            require(len(cells) >= needed, f"has {len(cells)} columns, where {needed} are needed. {USUAL_LINE}")
            table[index] = _parse_row(fields, texts[index])
    if has_corners:  # x2 and y2 are exclusive
        table[:, 4:6] -= table[:, 2:4]
    return BoxTable(table, [record.get("class", "") for record in records], columns is not _MOT_COLUMNS)


def _lines(text: str) -> Iterator[_Line]:
    """Yields the lines, except empty ones, comments, and Excel's line that names the separator."""
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip(" \t,;") and not line.lstrip().startswith(("#", "sep=")):
            yield _Line(number, line)


def _columns_and_rows(lines: list[_Line], notes: Notes) -> tuple[dict[str, int], list[_Row]]:
    """Finds each field's column, and the rows with boxes. A title may stand above the header."""
    require(lines, f"holds no detections. {USUAL_LINE}")
    for title_lines, line in enumerate(lines):
        delimiter = next((mark for mark in ";\t," if mark in line.text), " ")
        cells = next(_rows(lines[title_lines:], delimiter, strict=False)).cells
        first = next(filter(None, cells), "")
        starts_with_word = re.match(r"[^\W\d]|<", first) and first.lower() != "nan"
        if not starts_with_word:
            if title_lines:
                break
            return _MOT_COLUMNS, list(_rows(lines, delimiter))
        if columns := _header_columns(cells):
            notes.leave_out("line", "above the header", title_lines)
            if unused := [name for column, name in enumerate(cells) if name and column not in columns.values()]:
                notes.assume(f"these columns are not used: {', '.join(unused)}")
            return columns, list(_rows(lines[title_lines:], delimiter))[1:]
    understood = "; ".join(known.replace(" ", ", ") for known in _COLUMN_NAMES.values())
    raise InputError(
        f"line {lines[0].number}: it holds no numbers, so it must be a header that names the frame, x and y, and w "
        f"and h or x2 and y2. Rename its columns, or remove a title. Understood: {understood}."
    )


def _rows(lines: list[_Line], delimiter: str, strict: bool = True) -> Iterator[_Row]:
    """Splits lines into cells. A quoted cell may span lines, and `strict` refuses a quote that is not closed."""
    texts = (line.text.strip(" ") + "\n" for line in lines)
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=strict)
    while reader.line_num < len(lines):
        start = lines[reader.line_num].number
        try:
            cells = next(reader)
        except csv.Error as error:
            raise InputError(f"line {start}: not a row of a table ({error}). Check its quotes. {USUAL_LINE}") from None
        yield _Row(start, [cell.replace("\n", " ").strip() for cell in cells])


def _header_columns(header: list[str]) -> dict[str, int]:
    """Maps each field to its column. The result is empty unless the header names a frame and a box."""
    names = [re.sub(r"\W+", "_", name.strip("<>").lower()) for name in header]
    columns = {}
    for field, spellings in _COLUMN_NAMES.items():
        if present := [name for name in spellings.split() if name in names]:
            columns[field] = names.index(present[0])
    has_box = any({"x", "y", *sides} <= columns.keys() for sides in (("w", "h"), ("x2", "y2")))
    return columns if has_box and "frame" in columns else {}


def _with_decimal_points(rows: list[list[str]]) -> list[list[str]]:
    """Turns decimal commas into points, if no cell has a point and some comma cannot be a thousands separator."""
    cells = [cell for row in rows for cell in row]
    if any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells) and "." not in "".join(cells):
        return [[cell.replace(",", ".") for cell in row] for row in rows]
    return rows


def _parse_row(fields: Sequence[str], cells: Sequence[str]) -> list[float]:
    """Converts a row's cells to numbers. The box may be blank, which marks a frame without objects."""
    missing = [cell.lower() in _BLANK_CELLS for cell in cells]
    defaults = {"id": -1.0, "score": -1.0}
    if all(missing[2:6]):
        defaults |= dict.fromkeys(fields[2:6], 0.0)
    row = [
        defaults[field] if blank and field in defaults else _parse_cell(field, cell)
        for field, cell, blank in zip(fields, cells, missing, strict=True)
    ]
    require(row[0] >= 0 and row[0] % 1 == 0, f"frame {cells[0]} must be a whole number from 0 or 1.")
    limits.FRAMES.check(int(row[0]))
    return row


def _parse_cell(field: str, cell: str) -> float:
    try:
        number = float(cell)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        advice = "Use decimal points, and no thousands separators." if "," in cell else "Correct it, or drop the line."
        raise InputError(f"its {field} is {cell!r}, which is no plain number. {advice}")
    return number
