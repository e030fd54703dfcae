"""Score a trained model or a predictions file.

examples:
  jaxvrd evaluate --workdir runs/vrd_kg-seed0 --detections boxes.json --save predictions.json
  jaxvrd evaluate --workdir ready --dataset vg150 --data VG150
  jaxvrd evaluate --predictions predictions.json --dataset vrd --data my-data --diagnose
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd.cli.options import add_data, add_hosts, add_set
from jaxvrd.core import hosts
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.outputs import guarding_inputs
from jaxvrd.core.settings import assignments
from jaxvrd.formats.files import require_distinct
from jaxvrd.report.diagnosis import FILES, print_diagnosis, write_diagnosis
from jaxvrd.report.tables import print_metrics
from jaxvrd.tasks.evaluate import evaluate
from jaxvrd.tasks.evaluation import Evaluation
from jaxvrd.tasks.scoring import PUBLISHED_DATASETS, evaluate_predictions
from jaxvrd.tasks.task import PRESETS


def add_options(parser: ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--workdir", metavar="DIR", help="a trained model")
    subject.add_argument("--predictions", metavar="FILE", help="anyone's predictions; needs --dataset")
    parser.add_argument("--dataset", choices=PUBLISHED_DATASETS, help="the annotations' layout (default: the model's)")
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
    meaning = "say why relations were missed, and write missed.csv and causes.png into DIR (default: diagnosis)"
    parser.add_argument("--diagnose", nargs="?", const="diagnosis", metavar="DIR", help=meaning)
    add_hosts(parser)


def run(options: Namespace) -> None:
    require(not Path(options.diagnose or "").is_file(), f"{options.diagnose} is a file. Give --diagnose a folder.")
    diagnosis = [f"{options.diagnose}/{name}" for name in FILES] if options.diagnose else []
    outputs = [options.save, options.save_segments, options.json, *diagnosis]
    require_distinct([options.predictions, options.detections], outputs)
    with guarding_inputs(diagnosis):  # `main` guards the files that options name
        evaluation = _evaluation(options)
    if not hosts.is_leader():
        return
    if options.json:
        evaluation.write(options.json)
    name = "predictions" if options.predictions else "model"
    print_metrics({name: evaluation.metrics, **evaluation.baselines}, evaluation.protocol)
    if evaluation.diagnosis:
        write_diagnosis(evaluation.diagnosis, options.diagnose)
        print()
        print_diagnosis(evaluation.diagnosis)
        log.info(f"Each missed relation, and a plot, are in {options.diagnose}")


def _evaluation(options: Namespace) -> Evaluation:
    model_only = ("detections", "detector", "preset", "save", "save_segments")
    given = {name: getattr(options, name) for name in model_only if getattr(options, name)}
    shared = {"dataset": options.dataset, "data": options.data, "split": options.split}
    shared["diagnose"] = bool(options.diagnose)
    if not options.predictions:
        return evaluate(options.workdir, settings=assignments(options.set), **shared, **given)
    require(options.dataset, f"--predictions needs --dataset: one of {', '.join(PUBLISHED_DATASETS)}.")
    require(not (given or options.set), "--predictions takes only --dataset, --data, --split, --json and --diagnose.")
    return evaluate_predictions(options.predictions, **shared)
