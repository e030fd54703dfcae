"""Why relations were missed: a table, a list of them all, and a plot."""

import math

import numpy as np
from etils import epath
from matplotlib.figure import Figure

from jaxvrd.formats.files import PathLike, write_text
from jaxvrd.formats.spreadsheets import to_csv
from jaxvrd.metrics.causes import CAUSES, CUT, Diagnosis, Miss
from jaxvrd.report.figures import BLUE, ORANGE, new_figure, save_figure
from jaxvrd.report.tables import print_table

FILES = ("missed.csv", "causes.png")


def print_diagnosis(diagnosis: Diagnosis) -> None:
    print(_headline(diagnosis))
    rows = [
        [entry.cause, CAUSES[entry.cause], f"{entry.missed:,}", 100 * entry.missed / diagnosis.relations]
        + ["" if math.isnan(gain) else f"{gain:+.2f}" for gain in entry.gains.values()]
        for entry in diagnosis.causes
    ]
    gains = (f"{measure} if mended" for measure in diagnosis.causes[0].gains)
    print_table(["cause", "", "missed", "% of all", *gains], rows, text_columns=2)


def write_diagnosis(diagnosis: Diagnosis, folder: PathLike) -> None:
    table, plot = (epath.Path(folder) / name for name in FILES)
    write_text(table, to_csv(Miss._fields, diagnosis.misses))
    plot_diagnosis(diagnosis, plot)


def plot_diagnosis(diagnosis: Diagnosis, path: PathLike | None = None) -> Figure:
    """How many relations each cause loses, and what mending it would gain.

    Args:
        diagnosis: of an `Evaluation` that was made with `diagnose=True`.
        path: a .png, .svg or .pdf file to write, if wanted.

    Example:
        >>> len(plot_diagnosis(evaluate(image_workdir, diagnose=True).diagnosis).axes)
        2
    """
    causes = diagnosis.causes
    panels = {"% of the annotated relations": [100 * entry.missed / diagnosis.relations for entry in causes]}
    panels |= {f"{key} gained if mended": [entry.gains[key] for entry in causes] for key in causes[0].gains}
    figure = new_figure(3.4 + 2.6 * len(panels), 3.6)
    figure.suptitle(_headline(diagnosis))
    for axes, (title, values) in zip(figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True):
        bars = axes.barh(range(len(causes)), values, color=ORANGE if axes is figure.axes[0] else BLUE)
        axes.bar_label(bars, fmt="%.1f", padding=3)
        limits = np.nanmin([0, *values]), 1.2 * np.nanmax([1, *values])
        axes.set(xlabel=title, xlim=limits, ylim=(len(causes) - 0.4, -0.6))
        axes.spines[["top", "right"]].set_visible(False)
    labels = [f"{entry.cause}\n{CAUSES[entry.cause]}" for entry in causes]
    figure.axes[0].set_yticks(range(len(causes)), labels, fontsize=8)
    return save_figure(figure, path)


def _headline(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.task}: {len(diagnosis.misses):,} of {diagnosis.relations:,} relations are not in the best {CUT}"
