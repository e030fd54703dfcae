"""The plots that training leaves in its workdir."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from jaxvrd.formats.files import PathLike
from jaxvrd.report.figures import BLUE, new_figure, plain, save_figure

_MOST_PREDICATES = 70


def plot_losses(rows: Sequence[Mapping[str, Any]], path: PathLike) -> None:
    """One panel for each stage."""
    stages = list(dict.fromkeys(row["stage"] for row in rows))
    figure = new_figure(4 * max(len(stages), 1), 3.2)
    for position, stage in enumerate(stages, 1):
        own = [row for row in rows if row["stage"] == stage]
        axes = figure.add_subplot(1, len(stages), position, title=stage, xlabel="step", ylabel="loss")
        for term in sorted(own[0].keys() - {"stage", "step", "loss"}):
            axes.plot([row["step"] for row in own], [row[term] for row in own], ".-", markersize=3, label=term)
        axes.set_ylim(bottom=0)
        axes.legend(frameon=False)
    save_figure(figure, path)


def plot_validation(rows: Sequence[Mapping[str, Any]], path: PathLike) -> None:
    """One panel for each task's measures, over the steps."""
    keys = [key.rpartition("/") for key in rows[-1] if "/" in key]
    tasks = list(dict.fromkeys(task for task, _, _ in keys))
    shape = -(-len(tasks) // 2), min(len(tasks), 2)
    figure = new_figure(4.5 * shape[1], 3 * shape[0])
    for position, task in enumerate(tasks, 1):
        axes = figure.add_subplot(*shape, position, title=task, xlabel="step", ylabel="%")
        for measure in (measure for own, _, measure in keys if own == task):
            values = [row.get(f"{task}/{measure}", math.nan) for row in rows]  # a resumed run may have new measures
            axes.plot([row["step"] for row in rows], values, ".-", label=measure)
        axes.legend(frameon=False)
    save_figure(figure, path)


def plot_recalls(by_predicate: Mapping[str, tuple[float, int]], path: PathLike) -> None:
    """The most frequent predicates first."""
    rows = sorted(by_predicate.items(), key=lambda item: -item[1][1])[:_MOST_PREDICATES]
    figure = new_figure(7, 1 + 0.19 * len(rows))
    axes = figure.add_subplot(xlabel="recall at 50 (%)", xlim=(0, 100), title="Recall by predicate (ground-truth rows)")
    axes.barh(range(len(rows)), [recall for _, (recall, _) in rows], color=BLUE)
    axes.set_yticks(range(len(rows)), [f"{plain(name)} ({count:,})" for name, (_, count) in rows], fontsize=8)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    save_figure(figure, path)
