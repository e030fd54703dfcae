"""A sweep's table and plot."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxvrd.formats.files import PathLike, write_text
from jaxvrd.formats.spreadsheets import to_csv
from jaxvrd.report.figures import BLUE, GREY, new_figure, save_figure

_PANELS_A_ROW = 4


def write_csv(path: PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    write_text(path, to_csv(list(rows[0]), ([row.get(key) for key in rows[0]] for row in rows)))


def plot_sweep(rows: Sequence[Mapping[str, Any]], keys: Sequence[str], goal: str, path: PathLike) -> None:
    """One panel for each setting: every point, and the best at each value."""
    shape = -(-len(keys) // _PANELS_A_ROW), min(len(keys), _PANELS_A_ROW)
    figure, first = new_figure(1 + 3 * shape[1], 3.2 * shape[0]), None
    for position, key in enumerate(keys, 1):
        axes = figure.add_subplot(*shape, position, xlabel=key, ylabel="" if first else goal, sharey=first)
        first, values = first or axes, sorted({row[key] for row in rows})
        axes.plot(
            values,
            [max(row[goal] for row in rows if row[key] == value) for value in values],
            "o-",
            color=BLUE,
            label="best",
        )
        axes.plot(
            [row[key] for row in rows], [row[goal] for row in rows], ".", color=GREY, zorder=1, label="every point"
        )
    figure.axes[0].legend(frameon=False)
    save_figure(figure, path)
