"""CSV that a spreadsheet reads as it is meant."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Text that would be taken for a formula gets an apostrophe in front. None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(
        [f"'{cell}" if type(cell) is str and cell.lstrip().startswith(_FORMULA) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
