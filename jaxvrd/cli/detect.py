"""Find the relations in photographs and videos, draw them, and write a report.

examples:
  jaxvrd detect holiday.jpg street.mp4 -o out/
  jaxvrd detect site/ --classes person,helmet,forklift --predicates wear,drive,near -o out/
  jaxvrd detect yard.mp4 --tracks tracks.txt --classes person,bicycle -o out/
  jaxvrd detect photos/ --model runs/mine --set confidence=0.5 per_pair=3 -o out/
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd.cli.options import add_detector, add_names, add_set
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.settings import assignments
from jaxvrd.formats.files import read_names
from jaxvrd.inference.inputs import GivenObjects
from jaxvrd.inference.outputs import REPORT, Result, detect_files
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.report.tables import printable

_PRINTED = 8


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("media", nargs="+", type=Path, metavar="MEDIA", help="images, videos, or folders of them")
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="DIR", help=f"gets the results and {REPORT}"
    )
    parser.add_argument(
        "--model", metavar="WORKDIR", help="your own image or video model (default: the one that ships)"
    )
    boxes = parser.add_mutually_exclusive_group()
    boxes.add_argument(
        "--detections", metavar="FILE", help="your own boxes, as COCO JSON: for images, or for one video"
    )
    boxes.add_argument(
        "--tracks", metavar="FILE", help="your own tracks: MOT text with ids, or the JSON of `jaxvrd track`"
    )
    add_detector(boxes)
    parser.add_argument(
        "--weights", default="", metavar="DIR", help="the pretrained networks' files, in place of a download"
    )
    parser.add_argument(
        "--folders", choices=("auto", "frames", "photos"), default="auto", help="what a folder's images are"
    )
    add_names(parser, "--classes", "the objects to find or, with --tracks, names for a MOT file's class numbers")
    add_names(parser, "--predicates", "the predicates to report, in any words")
    add_set(parser, "detect")


def run(options: Namespace) -> int:
    require(not (options.detections and options.classes), "--detections names its own classes. Drop --classes.")
    classes, predicates = read_names(options.classes), read_names(options.predicates)
    given = GivenObjects(options.detections, options.tracks, classes)
    detector = RelationDetector(
        options.model,
        options.detector,
        assignments(options.set),
        options.weights,
        classes=() if options.tracks else classes,
        predicates=predicates,
    )
    failed = []
    for result in detect_files(detector, options.media, options.output, given, options.folders):
        failed.append(bool(result.error))
        _print(result)
    print(printable(f"Report: {options.output / REPORT}"))
    if any(failed):
        log.error(f"{sum(failed)} of {len(failed)} inputs failed.")
    return 2 if any(failed) else 0


def _print(result: Result) -> None:
    if result.error:
        log.error(printable(f"error: {result.error}"))
        return
    print(printable(str(result.input.path)))
    for edge in result.drawn[:_PRINTED]:
        when = f"  ({edge.seconds[0]:.1f} to {edge.seconds[1]:.1f} s)" if edge.seconds else ""
        print(printable(f"  {edge.score:.2f}  {edge.text}{when}"))
    if not result.drawn:
        print(f"  no relations among the {result.objects} objects that were found")
    print(printable(f"  -> {result.input.drawn}, {result.input.predictions}"), flush=True)
