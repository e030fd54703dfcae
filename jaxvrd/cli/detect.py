"""Find the relations in photographs and videos, draw them, and write a report.

examples:
  jaxvrd detect holiday.jpg street.mp4 -o out/
  jaxvrd detect site/ --classes person,helmet,forklift --predicates wear,drive,near -o out/
  jaxvrd detect photos/ --label-studio tasks.json -o out/
  jaxvrd detect yard.mp4 --tracks tracks.txt --classes person,bicycle -o out/
  jaxvrd detect photos/ --model runs/mine --set confidence=0.5 per_pair=3 -o out/
"""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd.cli.options import add_detector, add_names, add_set
from jaxvrd.core.console import log, printable
from jaxvrd.core.errors import require
from jaxvrd.core.records import Vocabulary
from jaxvrd.core.settings import assignments
from jaxvrd.formats.files import read_names
from jaxvrd.formats.media import is_video
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.results.batch import REPORT, TABLE, Result, detect_files, write_overview
from jaxvrd.results.folder import ResultsFolder
from jaxvrd.results.inputs import GivenObjects, gather_inputs
from jaxvrd.results.review import check_destination, write_review

_PRINTED = 8


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("media", nargs="+", type=Path, metavar="MEDIA", help="images, videos, or folders of them")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        metavar="DIR",
        help=f"gets the results, {REPORT} and {TABLE}; a later run adds to it",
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
    parser.add_argument("--coco-index", metavar="FILE", help="the images and categories of a bare list of COCO results")
    parser.add_argument(
        "--weights", default="", metavar="DIR", help="the pretrained networks' files, in place of a download"
    )
    parser.add_argument(
        "--folders", choices=("auto", "frames", "photos"), default="auto", help="what a folder's images are"
    )
    add_names(parser, "--classes", "the objects to find or, with --tracks, names for a MOT file's class numbers")
    add_names(parser, "--predicates", "the predicates to report, in any words")
    parser.add_argument(
        "--label-studio",
        type=Path,
        metavar="FILE",
        help="gets tasks for correcting the pictures, as JSON; their labelling config goes beside it",
    )
    add_set(parser, "detect")


def run(options: Namespace) -> int:
    require(not (options.detections and options.classes), "--detections names its own classes. Drop --classes.")
    require(options.detections or not options.coco_index, "--coco-index is for --detections.")
    classes, predicates = read_names(options.classes), read_names(options.predicates)
    given = GivenObjects(options.detections, options.tracks, classes, options.coco_index)
    detector = RelationDetector(
        options.model,
        options.detector,
        assignments(options.set),
        options.weights,
        classes=() if options.tracks else classes,
        predicates=predicates,
    )
    folder = ResultsFolder(options.output)
    inputs = gather_inputs(options.media, "frames" if options.tracks and options.folders == "auto" else options.folders)
    objects = given.read(inputs)
    if options.label_studio:
        check_destination(folder, options.label_studio)
        require(not all(map(is_video, inputs)), "--label-studio is for pictures, and these are all videos.")
    if any(path.exists() for path in inputs):
        # If the networks cannot be loaded, that is one error and not one for each input.
        labels = {label for own in objects if own for label in own.labels}
        detector.perception.prepare(labels if given.path else None)
    results: list[Result] = []
    with folder.adding():
        try:
            for result in detect_files(detector, inputs, objects, given, folder):
                results.append(result)
                _print(result)
        finally:
            failed = [own for own in results if own.error]
            report, table = write_overview(folder, failed)
        if options.label_studio:
            _send_for_review(detector, folder, results, options.label_studio)
    if done := sum(own.drawn is None for own in results) - len(failed):
        log.info(f"{done:,} of {len(results):,} inputs were done already, with the same settings.")
    print(printable(f"Report: {report}"), printable(f"Table: {table}"), sep="\n")
    if failed:
        log.error(f"{len(failed)} of {len(results)} inputs failed.")
    return 2 if failed else 0


def _send_for_review(detector: RelationDetector, folder: ResultsFolder, results: list[Result], path: Path) -> None:
    pictures = [own.files[0] for own in results if own.files and not is_video(own.source)]
    if len(pictures) < len(results):
        log.info(f"{len(results) - len(pictures):,} inputs are videos or failed, and get no task.")
    if pictures:
        names = Vocabulary(
            detector.config.classes or detector.perception.usual_classes(), detector.predictor.predicates
        )
        review = write_review(folder, pictures, path, names)
        print(printable(f"Label Studio: import {review.tasks}, with the labelling config {review.config}"))
        root = shlex.quote(str(review.root.parent))
        variables = f"LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}"
        print(printable(f"  {variables} label-studio"))
        print(printable(f"  In the project's settings, add the local storage {review.root}, and do not sync it."))


def _print(result: Result) -> None:
    if result.error:
        log.error(printable(f"error: {result.error}"))
    if result.drawn is None:
        return
    print(printable(str(result.source)))
    for edge in result.drawn[:_PRINTED]:
        when = f"  ({edge.seconds[0]:.1f} to {edge.seconds[1]:.1f} s)" if edge.seconds else ""
        score = f"{edge.score:.2f}" if edge.score >= 0.01 else f"{edge.score:.1g}"
        print(printable(f"  {score}  {edge.text}{when}"))
    if not result.drawn:
        print(f"  no relations among the {result.objects} objects that were found")
    print(printable(f"  -> {result.files[1]}, {result.files[0]}"), flush=True)
