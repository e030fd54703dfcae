"""CSV that a spreadsheet reads as it is meant."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from jaxvrd.core.console import CONTROL_CODES

MOST_ROWS = 1_048_575  # that Excel and LibreOffice open below a header
_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """None is an empty cell."""
    return csv_lines([header]) + csv_lines(rows)


def csv_lines(rows: Iterable[Sequence[Any]]) -> str:
    """Rows without a header."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([_as_text(cell) if type(cell) is str else cell for cell in row] for row in rows)
    return text.getvalue()


def _as_text(cell: str) -> str:
    """What would be taken for a formula gets an apostrophe in front. A terminal's control codes are spelled out."""
    cell = cell if cell.isprintable() else CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], cell)
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA) else cell
