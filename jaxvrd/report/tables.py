"""Tables for the terminal."""

import io
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from jaxvrd.core.console import printable

_WIDEST = 200
_console = partial(Console, markup=False, highlight=False, emoji=False)


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]], text_columns: int = 1) -> None:
    console = _console()
    if not console.is_terminal:
        console.width = _WIDEST
    console.print(_table(header, rows, text_columns))


def table_text(header: Sequence[str], rows: Sequence[Sequence[Any]], text_columns: int = 1) -> str:
    """Returns the table that `print_table` prints, as plain text."""
    text = io.StringIO()
    console = _console(file=text, width=_WIDEST, force_terminal=False, force_jupyter=False)
    console.print(_table(header, rows, text_columns))
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]], text_columns: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(title, justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:.2f}" if isinstance(cell, float) else printable(str(cell)) for cell in row))
    return table


def print_metrics(methods: Mapping[str, Mapping[str, float]], protocol: Mapping[str, Any]) -> None:
    """Prints one row for each task and method. A key is TASK/MEASURE."""
    print(printable(", ".join(f"{key.replace('_', ' ')}: {value}" for key, value in protocol.items())))
    if not any(methods.values()):
        print("There are no labels to score against.")
        return
    keys = list(next(iter(methods.values())))
    # Average precisions of images share no column with the recalls, so they get a second table.
    apart = [key for key in keys if key.startswith(("action/", "hico/"))]
    _print_keys(methods, [key for key in keys if key not in apart])
    if apart:
        print()
        _print_keys(methods, apart)


def _print_keys(methods: Mapping[str, Mapping[str, float]], names: Sequence[str]) -> None:
    keys = [name.rpartition("/") for name in names]
    tasks = dict.fromkeys(task for task, _, _ in keys)
    # R@50, R@100, mR@50, mR@100: each kind in the order given, and by its cut-off within that.
    kinds = list(dict.fromkeys(measure.partition("@")[0] for _, _, measure in keys))
    distinct = {measure for _, _, measure in keys}
    measures = sorted(distinct, key=lambda name: (kinds.index(name.partition("@")[0]), len(name), name))
    rows = [
        [task, method, *(metrics.get(f"{task}/{measure}", "") for measure in measures)]
        for task in tasks
        for method, metrics in methods.items()
        if any(f"{task}/{measure}" in metrics for measure in measures)
    ]
    print_table(["task", "method", *measures], rows, text_columns=2)
