"""Score a trained model or a predictions file.

examples:
  jaxvrd evaluate --workdir runs/vrd_kg-seed0 --detections boxes.json --save predictions.json
  jaxvrd evaluate --predictions predictions.json --dataset vrd --data my-data
"""

from argparse import ArgumentParser, Namespace

from jaxvrd.cli.options import add_data, add_hosts, add_set
from jaxvrd.core import hosts
from jaxvrd.core.errors import require
from jaxvrd.core.settings import assignments
from jaxvrd.formats.files import require_distinct
from jaxvrd.report.tables import print_metrics
from jaxvrd.tasks.evaluation import evaluate
from jaxvrd.tasks.scoring import PUBLISHED_DATASETS, evaluate_predictions
from jaxvrd.tasks.task import PRESETS


def add_options(parser: ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--workdir", metavar="DIR", help="a trained model")
    subject.add_argument("--predictions", metavar="FILE", help="anyone's predictions; needs --dataset")
    parser.add_argument("--dataset", choices=PUBLISHED_DATASETS, help="the layout of the annotations")
    add_data(parser)
    parser.add_argument("--split", metavar="NAME", help="default: the public test split, or the run's holdout")
    boxes = parser.add_mutually_exclusive_group()
    boxes.add_argument("--detections", metavar="FILE", help="a detector's boxes (COCO JSON) or tracks")
    boxes.add_argument("--detector", metavar="NAME", help="find the objects: detr, a workdir or FILE.py:function")
    parser.add_argument("--preset", choices=PRESETS, help="default: benchmark, which keeps an image's weak boxes")
    add_set(parser, "detect")
    parser.add_argument("--save", metavar="FILE", help="write the predictions")
    parser.add_argument("--save-segments", metavar="FILE.npz", help="write a video model's observations")
    parser.add_argument("--json", metavar="FILE", help="write the metrics")
    add_hosts(parser)


def run(options: Namespace) -> None:
    require_distinct([options.predictions, options.detections], [options.save, options.save_segments, options.json])
    given = {name: getattr(options, name) for name in ("detections", "detector", "preset", "save", "save_segments")}
    given = {name: value for name, value in given.items() if value}
    if options.predictions:
        require(options.dataset, f"--predictions needs --dataset: one of {', '.join(PUBLISHED_DATASETS)}.")
        require(not given and not options.set, "--predictions takes only --dataset, --data, --split and --json.")
        evaluation = evaluate_predictions(options.predictions, options.dataset, options.data, options.split)
    else:
        require(not options.dataset, "--dataset goes with --predictions. A workdir knows its own.")
        settings = assignments(options.set)
        evaluation = evaluate(options.workdir, options.data, split=options.split, settings=settings, **given)
    if hosts.is_leader():
        name = "predictions" if options.predictions else "model"
        print_metrics({name: evaluation.metrics, **evaluation.baselines}, evaluation.protocol)
        if options.json:
            evaluation.write(options.json)
