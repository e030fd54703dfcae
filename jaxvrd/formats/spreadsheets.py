"""Writes CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from jaxvrd.core.console import CONTROL_CODES

MAX_ROWS = 1_048_575  # the most that Excel and LibreOffice open, below a header
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Formats a header and rows as CSV. None is an empty cell."""
    return csv_lines([header]) + csv_lines(rows)


def csv_lines(rows: Iterable[Sequence[Any]]) -> str:
    """Formats rows as CSV, without a header."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([_escape(cell) if type(cell) is str else cell for cell in row] for row in rows)
    return text.getvalue()


def _escape(cell: str) -> str:
    """Spells out control codes, and puts an apostrophe before text that would be taken for a formula."""
    cell = cell if cell.isprintable() else CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], cell)
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell
