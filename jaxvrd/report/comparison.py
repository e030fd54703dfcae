"""Estimates with their intervals, as text for a terminal, a spreadsheet or a paper."""

import re
from collections.abc import Callable, Sequence

from jaxvrd.core.console import printable
from jaxvrd.formats.spreadsheets import to_csv
from jaxvrd.metrics.bootstrap import Estimate
from jaxvrd.report.tables import table_text

_PLAIN_INTERVAL = "{} ({} to {})"
_LATEX_INTERVAL = "${}_{{{}}}^{{{}}}$"
_LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}


def with_interval(row: Estimate, form: str = _PLAIN_INTERVAL) -> str:
    return form.format(*(f"{value:.1f}" for value in (row.value, row.low, row.high)))


def difference(row: Estimate, form: str = _PLAIN_INTERVAL) -> str:
    if row.difference is None:
        return ""
    return form.format(*(f"{value:+.1f}" for value in (row.difference, row.difference_low, row.difference_high)))


def as_table(rows: Sequence[Estimate]) -> str:
    cells = []
    for row in rows:
        measure = row.measure if row.difference is None else ""  # only the first run of a measure has no difference
        cells.append([measure, _name(row), with_interval(row), difference(row), "*" if row.differs else ""])
    table = table_text(["measure", "run", "score (95%)", "difference (95%)", ""], cells, text_columns=2)
    if any(row.differs for row in rows):
        table += "* The interval of the difference leaves out 0.\n"
    return table


def as_csv(rows: Sequence[Estimate]) -> str:
    return to_csv(Estimate._fields, rows)


def as_latex(rows: Sequence[Estimate]) -> str:
    """A `tabular` for booktabs: the scores, then the differences. An interval's ends stand beside its value."""
    measures = list(dict.fromkeys(row.measure for row in rows))
    cells = {(_name(row), row.measure): row for row in rows}

    def block(label: str, cell: Callable[[Estimate, str], str]) -> list[str]:
        lines = []
        for run in dict.fromkeys(map(_name, rows)):
            found = (cells.get((run, measure)) for measure in measures)
            values = [cell(row, _LATEX_INTERVAL) if row else "" for row in found]
            if any(values):
                lines.append(" & ".join([label + _escaped(run), *values]) + r" \\")
        return [r"\midrule", *lines] if lines else []

    # A key's parts are stacked, or the columns would not fit a page.
    titles = [r"\shortstack{" + r"\\".join(map(_escaped, measure.split("/"))) + "}" for measure in measures]
    lines = [rf"\begin{{tabular}}{{l{'r' * len(measures)}}}", r"\toprule", " & ".join(["", *titles]) + r" \\"]
    lines += block("", with_interval) + block(r"$\Delta$ ", difference)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _name(row: Estimate) -> str:
    return row.run if row.seeds == 1 else f"{row.run} ({row.seeds} seeds)"


def _escaped(text: str) -> str:
    return re.sub(r"[\\~^<>|[*&%$#_{}]", lambda found: _LATEX_ESCAPES.get(found[0], f"\\{found[0]}"), printable(text))


FORMATS = {"table": as_table, "csv": as_csv, "latex": as_latex}
