"""The plots that training leaves in its workdir."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from jaxvrd.formats.files import PathLike
from jaxvrd.report.figures import BLUE, escape_math, new_figure, save_figure

_MAX_PREDICATES = 70


def plot_losses(rows: Sequence[Mapping[str, Any]], path: PathLike) -> None:
    """Plots the loss terms over the steps, with one panel for each stage."""
    stages = list(dict.fromkeys(row["stage"] for row in rows))
    figure = new_figure(4 * max(len(stages), 1), 3.2)
    for position, stage in enumerate(stages, 1):
        logged = [row for row in rows if row["stage"] == stage]
        steps = [row["step"] for row in logged]
        axes = figure.add_subplot(1, len(stages), position, title=stage, xlabel="step", ylabel="loss")
        for term in sorted(logged[0].keys() - {"stage", "step", "loss"}):
            axes.plot(steps, [row[term] for row in logged], ".-", markersize=3, label=term)
        axes.set_ylim(bottom=0)
        axes.legend(frameon=False)
    save_figure(figure, path)


def plot_validation(rows: Sequence[Mapping[str, Any]], path: PathLike) -> None:
    """Plots the measures over the steps, with one panel for each task."""
    keys = [key.rpartition("/") for key in rows[-1] if "/" in key]
    tasks = list(dict.fromkeys(task for task, _, _ in keys))
    panel_rows, columns = math.ceil(len(tasks) / 2), min(len(tasks), 2)
    figure = new_figure(4.5 * columns, 3 * panel_rows)
    for position, task in enumerate(tasks, 1):
        axes = figure.add_subplot(panel_rows, columns, position, title=task, xlabel="step", ylabel="%")
        for measure in [measure for key_task, _, measure in keys if key_task == task]:
            values = [row.get(f"{task}/{measure}", math.nan) for row in rows]  # a resumed run may have new measures
            axes.plot([row["step"] for row in rows], values, ".-", label=measure)
        axes.legend(frameon=False)
    save_figure(figure, path)


def plot_recalls(by_predicate: Mapping[str, tuple[float, int]], path: PathLike) -> None:
    """Plots each predicate's recall, the most frequent first. The values are (recall, count)."""
    rows = sorted(by_predicate.items(), key=lambda item: -item[1][1])[:_MAX_PREDICATES]
    figure = new_figure(7, 1 + 0.19 * len(rows))
    axes = figure.add_subplot(xlabel="recall at 50 (%)", xlim=(0, 100), title="Recall by predicate (ground-truth rows)")
    axes.barh(range(len(rows)), [recall for _, (recall, _) in rows], color=BLUE)
    axes.set_yticks(range(len(rows)), [f"{escape_math(name)} ({count:,})" for name, (_, count) in rows], fontsize=8)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    save_figure(figure, path)
