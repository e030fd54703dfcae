"""Score a grid of association settings.

examples:
  jaxvrd sweep segments.npz --data my-data --method mha --grid gate=0.4,0.5,0.6 alpha=0.5,0.7 -o sweep/
  jaxvrd sweep test-segments.npz --data my-data --cross-fit --grid smoothing=0.1,0.3,0.5 -o sweep/
"""

from argparse import ArgumentParser, Namespace

from etils import epath

from jaxvrd.association.config import METHODS
from jaxvrd.cli.options import add_association, add_hosts
from jaxvrd.core import hosts
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.outputs import guarding_inputs
from jaxvrd.core.settings import assignments, override
from jaxvrd.formats.files import write_json, write_text
from jaxvrd.report.sweep_report import plot_sweep, write_csv
from jaxvrd.report.tables import print_metrics, print_table
from jaxvrd.tasks.study import read_study
from jaxvrd.tasks.sweep import GOAL, cross_fit, labelled_in_chunks, make_grid, sweep

_PRINTED_ROWS = 10


def add_options(parser: ArgumentParser) -> None:
    add_association(parser)
    parser.add_argument("--data", required=True, metavar="DIR", help="the dataset with the ground truth")
    parser.add_argument("--grid", action="append", required=True, metavar="KEY=V1,V2,...", help="one axis of the grid")
    parser.add_argument("--split", metavar="NAME", help="default: train, or test with --cross-fit")
    meaning = "choose on each half of the videos and score on the other, for an unbiased score on a test split"
    parser.add_argument("--cross-fit", action="store_true", help=meaning)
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
    split = options.split or ("test" if options.cross_fit else "train")
    with guarding_inputs(folder / name for name in ("sweep.csv", "sweep.png", "best.txt", "cross_fit.json")):
        videos, truth = read_study(options.segments, options.data, split)
    if labelled_in_chunks(truth):
        log.warning(
            f"The {split} split is labelled only in chunks of one segment, so it cannot choose how segments are "
            "joined. Sweep a split whose relations are whole, with --cross-fit if that is the test split."
        )
    points = sweep(videos, truth, configs, options.top)
    fitted = cross_fit(videos, truth, configs, points, options.top) if options.cross_fit else None
    if not hosts.is_leader():
        return
    rows = [{key: point.settings[key] for key in axes} | point.metrics for point in points]
    ranked = sorted(rows, key=lambda row: -row[GOAL])
    best_settings = fixed | {key: ranked[0][key] for key in axes}
    best = " ".join(f"--set {key}={value}" for key, value in best_settings.items())
    write_csv(folder / "sweep.csv", rows)
    plot_sweep(rows, list(axes), GOAL, folder / "sweep.png")
    write_text(folder / "best.txt", f"{best}\n")
    table = [[str(value) if key in axes else value for key, value in row.items()] for row in ranked[:_PRINTED_ROWS]]
    print_table([key.rpartition("/")[2] for key in rows[0]], table, len(axes))
    print(f"Best on {split}: --method {options.method} {best}")
    if fitted:
        chosen = [{key: point.settings[key] for key in axes} for point in fitted.chosen]
        write_json(folder / "cross_fit.json", {"metrics": fitted.metrics, "chosen": chosen}, indent=True)
        print(f"The rows above are tuned on the videos that they score. Report these instead (halves chose {chosen}):")
        print_metrics({"cross-fitted": fitted.metrics}, {"split": split, "points": len(points)})
    log.info(f"All {len(rows):,} points are in {folder}")
