"""A sweep's table and plot."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from jaxvrd.formats.files import PathLike, write_text
from jaxvrd.formats.spreadsheets import to_csv
from jaxvrd.report.figures import BLUE, GREY, new_figure, save_figure

_PANELS_PER_ROW = 4


def write_csv(path: PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    write_text(path, to_csv(list(rows[0]), ([row.get(key) for key in rows[0]] for row in rows)))


def plot_sweep(rows: Sequence[Mapping[str, Any]], keys: Sequence[str], goal: str, path: PathLike) -> None:
    """Plots one panel for each setting, with every point and the best at each value."""
    columns = min(len(keys), _PANELS_PER_ROW)
    panel_rows = math.ceil(len(keys) / _PANELS_PER_ROW)
    figure = new_figure(1 + 3 * columns, 3.2 * panel_rows)
    scores = [row[goal] for row in rows]
    for position, key in enumerate(keys, 1):
        first = figure.axes[0] if figure.axes else None
        axes = figure.add_subplot(panel_rows, columns, position, xlabel=key, sharey=first)
        values = sorted({row[key] for row in rows})
        best = [max(row[goal] for row in rows if row[key] == value) for value in values]
        axes.plot(values, best, "o-", color=BLUE, label="best")
        axes.plot([row[key] for row in rows], scores, ".", color=GREY, zorder=1, label="every point")
    figure.axes[0].set_ylabel(goal)
    figure.axes[0].legend(frameon=False)
    save_figure(figure, path)
