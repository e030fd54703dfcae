"""Put runs and predictions files side by side, with paired bootstrap intervals. Seeds of one config are pooled.

examples:
  jaxvrd compare runs/vrd_vtranse-seed* runs/vrd_kg-seed* --detections boxes.json
  jaxvrd compare greedy.json mha.json --data my-data --dataset vidvrd --format latex
"""

import sys
from argparse import ArgumentParser, Namespace

from jaxvrd.cli.options import add_data, add_names, add_set
from jaxvrd.core.console import log, printable
from jaxvrd.core.settings import assignments
from jaxvrd.formats.files import read_names, require_distinct
from jaxvrd.report.comparison import FORMATS
from jaxvrd.tasks.collect import evaluate_all
from jaxvrd.tasks.compare import compare
from jaxvrd.tasks.scoring import PUBLISHED_DATASETS

_PRINTED_PROTOCOL_KEYS = ("dataset", "split", "boxes", "features", "association")


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", metavar="RUN", help="workdirs and predictions files; the first is the baseline"
    )
    add_data(parser)
    parser.add_argument(
        "--dataset", choices=PUBLISHED_DATASETS, help="the annotations' layout, by default that of the workdirs"
    )
    parser.add_argument("--split", metavar="NAME", help="default: the public test split, or the runs' holdout")
    parser.add_argument("--detections", metavar="FILE", help="a detector's boxes or tracks, for the workdirs")
    add_set(parser, "detect")
    add_names(parser, "--measures", "the metrics' keys, if not the usual ones")
    parser.add_argument("--format", choices=list(FORMATS), default="table", help="the output format (default: table)")
    parser.add_argument("--json", metavar="FILE", help="write the figures")


def run(options: Namespace) -> None:
    require_distinct([*options.runs, options.detections], [options.json])
    measures = read_names(options.measures)
    given = {"split": options.split, "detections": options.detections, "settings": assignments(options.set)}
    comparison = compare(evaluate_all(options.runs, options.data, options.dataset, **given), measures)
    if options.json:
        comparison.write(options.json)
    show = print if options.format == "table" else log.info  # the other formats are for programs
    for name, protocol in comparison.protocols.items():
        details = ", ".join(f"{key} {protocol[key]}" for key in _PRINTED_PROTOCOL_KEYS if key in protocol)
        show(printable(f"{name}: {details}"))
    sys.stdout.write(comparison.text(options.format))
