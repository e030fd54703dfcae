"""Estimates with their intervals, as text for a terminal, a spreadsheet or a paper."""

import re
from collections.abc import Callable, Sequence

from jaxvrd.formats.spreadsheets import to_csv
from jaxvrd.metrics.bootstrap import Estimate
from jaxvrd.report.tables import printable, table_text

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}


def with_interval(row: Estimate) -> str:
    return f"{row.value:.1f} ({row.low:.1f} to {row.high:.1f})"


def difference(row: Estimate) -> str:
    if row.difference is None:
        return ""
    return f"{row.difference:+.1f} ({row.difference_low:+.1f} to {row.difference_high:+.1f})"


def as_table(rows: Sequence[Estimate]) -> str:
    cells = [
        [row.measure * (row.difference is None), _name(row), with_interval(row), difference(row), "*" * row.differs]
        for row in rows
    ]
    table = table_text(["measure", "run", "score (95%)", "difference (95%)", ""], cells, text_columns=2)
    return table + "* The interval of the difference leaves out 0.\n" * any(row.differs for row in rows)


def as_csv(rows: Sequence[Estimate]) -> str:
    return to_csv(Estimate._fields, rows)


def as_latex(rows: Sequence[Estimate]) -> str:
    """A `tabular` for booktabs: the scores, then the differences. An interval's ends stand beside its value."""
    measures = list(dict.fromkeys(row.measure for row in rows))
    cells = {(_name(row), row.measure): row for row in rows}

    def block(label: str, cell: Callable[[Estimate], str]) -> list[str]:
        lines = []
        for run in dict.fromkeys(map(_name, rows)):
            values = [cell(cells[run, measure]) if (run, measure) in cells else "" for measure in measures]
            lines += [" & ".join([label + _escaped(run), *values]) + r" \\"] if any(values) else []
        return [r"\midrule", *lines] if lines else []

    def score(row: Estimate) -> str:
        return f"${row.value:.1f}_{{{row.low:.1f}}}^{{{row.high:.1f}}}$"

    def change(row: Estimate) -> str:
        if row.difference is None:
            return ""
        return f"${row.difference:+.1f}_{{{row.difference_low:+.1f}}}^{{{row.difference_high:+.1f}}}$"

    # A key's parts are stacked, or the columns would not fit a page.
    titles = [r"\shortstack{" + r"\\".join(map(_escaped, measure.split("/"))) + "}" for measure in measures]
    lines = [rf"\begin{{tabular}}{{l{'r' * len(measures)}}}", r"\toprule", " & ".join(["", *titles]) + r" \\"]
    lines += block("", score) + block(r"$\Delta$ ", change)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _name(row: Estimate) -> str:
    return row.run if row.seeds == 1 else f"{row.run} ({row.seeds} seeds)"


def _escaped(text: str) -> str:
    return re.sub(r"[\\~^<>|[*&%$#_{}]", lambda found: _LATEX.get(found[0], f"\\{found[0]}"), printable(text))


FORMATS = {"table": as_table, "csv": as_csv, "latex": as_latex}
