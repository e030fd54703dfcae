from argparse import ArgumentParser, Namespace

from jaxvrd import hosts
from jaxvrd.cli.options import add_data, add_hosts, add_set, require_distinct
from jaxvrd.errors import require
from jaxvrd.report.tables import print_metrics
from jaxvrd.settings import assignments
from jaxvrd.tasks.contract import Request
from jaxvrd.tasks.image import scoring as image_scoring
from jaxvrd.tasks.runs import evaluate
from jaxvrd.tasks.store import load_trained, write_evaluation
from jaxvrd.tasks.video import scoring as video_scoring

_SCORERS = {"vrd": image_scoring, "vg": image_scoring, "vidvrd": video_scoring, "vidor": video_scoring}


def add_options(parser: ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--workdir", metavar="DIR", help="a trained model")
    subject.add_argument("--predictions", metavar="FILE", help="anyone's predictions; needs --dataset")
    parser.add_argument("--dataset", choices=list(_SCORERS))
    add_data(parser)
    parser.add_argument("--split", metavar="NAME", help="default: the public test split, or the run's holdout")
    boxes = parser.add_mutually_exclusive_group()
    boxes.add_argument("--detections", metavar="FILE", help="a detector's boxes (COCO JSON) or tracks")
    boxes.add_argument(
        "--detector", metavar="detr|WORKDIR", help="detect the objects in the dataset's pictures or videos"
    )
    add_set(parser)
    parser.add_argument("--save", metavar="FILE", help="write the predictions")
    parser.add_argument(
        "--save-segments", metavar="FILE.npz", help="write a video model's observations, for associate and sweep"
    )
    parser.add_argument("--json", metavar="FILE", help="write the metrics")
    add_hosts(parser)


def run(options: Namespace) -> None:
    request = Request(
        options.data, options.split, options.detections, options.detector, options.save, options.save_segments
    )
    require_distinct([options.predictions, options.detections], [options.save, options.save_segments, options.json])
    if options.predictions:
        require(options.dataset, f"--predictions needs --dataset: one of {', '.join(_SCORERS)}.")
        unused = request != Request(options.data, options.split) or options.set
        require(not unused, "--predictions takes only --dataset, --data, --split and --json.")
        evaluation = _SCORERS[options.dataset].score_file(options.predictions, options.dataset, request)
    else:
        require(not options.dataset, "--dataset goes with --predictions. A workdir knows its own.")
        evaluation = evaluate(load_trained(options.workdir, assignments(options.set)), request)
    if hosts.is_leader():
        name = "predictions" if options.predictions else "model"
        print_metrics({name: evaluation.metrics, **evaluation.baselines}, evaluation.protocol)
        if options.json:
            write_evaluation(options.json, evaluation)
