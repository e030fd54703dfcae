"""Score a grid of association settings.

examples:
  jaxvrd sweep segments.npz --data my-data --method mha --grid gate=0.4,0.5,0.6 alpha=0.5,0.7 -o sweep/
"""

from argparse import ArgumentParser, Namespace

from etils import epath

from jaxvrd.association.config import METHODS
from jaxvrd.cli.options import add_association, add_hosts
from jaxvrd.core import hosts
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.settings import assignments, override
from jaxvrd.formats.files import write_text
from jaxvrd.report.sweep_report import plot_sweep, write_csv
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.sweep import GOAL, make_grid, read_study, sweep

_PRINTED = 10


def add_options(parser: ArgumentParser) -> None:
    add_association(parser)
    parser.add_argument("--data", required=True, metavar="DIR", help="the dataset with the ground truth")
    parser.add_argument("--grid", action="append", required=True, metavar="KEY=V1,V2,...", help="one axis of the grid")
    parser.add_argument("--split", default="train", metavar="NAME", help="default: train")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="gets sweep.csv, sweep.png and best.txt")
    add_hosts(parser)


def run(options: Namespace) -> None:
    fixed = assignments(options.set)
    axes = {key: [value.strip() for value in values.split(",")] for key, values in assignments(options.grid).items()}
    require(
        len(axes) == len(options.grid) and not axes.keys() & fixed,
        "A setting is given twice. List its values in one --grid.",
    )
    configs = make_grid(override(METHODS.build(options.method), fixed), axes)
    folder = epath.Path(options.output)
    hosts.by_leader(lambda: folder.mkdir(parents=True, exist_ok=True))
    points = sweep(*read_study(options.segments, options.data, options.split), configs, options.top)
    if not hosts.is_leader():
        return
    rows = [{key: point.settings[key] for key in axes} | point.metrics for point in points]
    ranked = sorted(rows, key=lambda row: -row[GOAL])
    best = " ".join(f"--set {key}={value}" for key, value in (fixed | {key: ranked[0][key] for key in axes}).items())
    write_csv(folder / "sweep.csv", rows)
    plot_sweep(rows, list(axes), GOAL, folder / "sweep.png")
    write_text(folder / "best.txt", f"{best}\n")
    table = [[str(value) if key in axes else value for key, value in row.items()] for row in ranked[:_PRINTED]]
    print_table([key.rpartition("/")[2] for key in rows[0]], table, len(axes))
    print(f"Best on {options.split}: --method {options.method} {best}")
    log.info(f"All {len(rows):,} points are in {folder}")
