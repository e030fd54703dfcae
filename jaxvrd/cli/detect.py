"""Find the relations in photographs and videos, draw them, and write a report.

examples:
  jaxvrd detect holiday.jpg street.mp4 -o out/
  jaxvrd detect site/ --classes person,helmet,forklift --predicates wear,drive,near -o out/
  jaxvrd detect photos/ --label-studio tasks.json -o out/
  jaxvrd detect yard.mp4 --tracks tracks.txt --classes person,bicycle -o out/
  jaxvrd detect photos/ --model runs/mine --set confidence=0.5 per_pair=3 -o out/
"""

import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from jaxvrd.cli.detectors import add_model, make_detector
from jaxvrd.cli.options import add_detector, add_hosts, add_names, add_set, host_options
from jaxvrd.core import job
from jaxvrd.core.console import log, printable
from jaxvrd.core.errors import require
from jaxvrd.core.records import Vocabulary
from jaxvrd.formats.files import digest, read_names
from jaxvrd.formats.media import is_video
from jaxvrd.inference.fingerprint import fingerprints
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.report.highlights import score_text
from jaxvrd.results.batch import Batch, Result
from jaxvrd.results.folder import ResultsFolder
from jaxvrd.results.inputs import Given, GivenObjects, gather_inputs
from jaxvrd.results.overview import REPORT, TABLE, Table, write_report, write_table
from jaxvrd.results.review import check_destination, write_review
from jaxvrd.results.slots import as_text
from jaxvrd.results.staging import StagingFolder

HOSTS_WORK_APART = True  # they share no computation, so one can die without the others
_PRINTED_RELATIONS = 12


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
    parser.add_argument("--redo", action="store_true", help="work on inputs that are done already, too")
    parser.add_argument("--no-draw", action="store_true", help="write no drawn picture or video")
    add_model(parser)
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
    add_hosts(parser)


def run(options: Namespace) -> int:
    require(not (options.detections and options.classes), "--detections names its own classes. Drop --classes.")
    require(options.detections or not options.coco_index, "--coco-index is for --detections.")
    classes = read_names(options.classes, numbered=bool(options.tracks))
    given = GivenObjects(options.detections, options.tracks, classes, options.coco_index)
    folder = ResultsFolder(options.output)
    folder_kind = "frames" if options.tracks and options.folders == "auto" else options.folders
    inputs = gather_inputs(options.media, folder_kind)
    objects = given.read(inputs)
    if options.label_studio:
        check_destination(folder, options.label_studio)
        require(not all(map(is_video, inputs)), "--label-studio is for pictures, and these are all videos.")
    work = digest([as_text(os.path.realpath(path)) for path in (options.output, *inputs)])
    with ExitStack() as stack:
        with job.meeting(host_options(options), work) as share:
            staging = StagingFolder(options.output, share, draw=not options.no_draw)
            if share.hosts > 1:
                stack.enter_context(staging.working())
        detector = make_detector(options, [] if options.tracks else classes)
        log.info(job.describe_devices())
        if any(path.exists() for path in inputs):
            # Load the networks now, so that a failure gives one error and not one for each input.
            labels = {label for boxes in objects if boxes for label in boxes.labels}
            detector.perception.prepare(labels if given.path else None)
        made_by = fingerprints(detector.model, detector.config, None if given.path else options.detector)
        batch = Batch(detector, folder, given, made_by, options.redo, not options.no_draw, share.hosts > 1)
        if share.hosts > 1:
            staging.read_done()
            log.info(f"This is host {share.rank + 1} of {share.hosts}, with {len(share.of(inputs)):,} of the inputs.")
            for result in replace(batch, folder=staging).run(share.of(inputs), share.of(objects)):
                _print_relations(result)
            if not share.is_first:
                return 0
            staging.wait_for_others()
    return _fill_folder(batch, inputs, objects, options.label_studio)


def _fill_folder(batch: Batch, inputs: list[Path], objects: Sequence[Given | None], review: Path | None) -> int:
    """Adds every input's result to the folder, writes the report and the table, and returns the exit status."""
    folder = batch.folder
    results: list[Result] = []
    with folder.adding():
        try:
            for result in batch.run(inputs, objects):
                _print_result(result, batch.draw)
                results.append(result._replace(shown=()))  # a long run must not hold every box
        finally:
            _say_replaced(batch.replacements())
            # Rewrite an existing report even without results, since it may show some that were removed.
            wanted = folder.index.count() or (folder.path / REPORT).exists()
            overview = (write_report(folder), write_table(folder)) if wanted else None
        if review:
            _send_for_review(batch.detector, folder, results, review)
    if batch.has_several_hosts:
        folder.remove_staged()  # also what an earlier job left under other settings
    _say_skipped(results)
    failed = sum(bool(result.error) for result in results)
    if overview and failed < len(results):
        _print_overview(*overview)
    if failed:
        log.error(f"{failed:,} of {len(results):,} inputs failed.")
    return 2 if failed else 0


def _send_for_review(detector: RelationDetector, folder: ResultsFolder, results: list[Result], path: Path) -> None:
    pictures = {result.source: result.slot for result in results if result.slot and not result.video}
    if len(pictures) < len(results):
        log.info(f"{len(results) - len(pictures):,} inputs are videos or failed, and get no task.")
    if pictures:
        classes = detector.config.classes or detector.perception.usual_classes()
        names = Vocabulary(classes, detector.predictor.predicates)
        review = write_review(folder, pictures, path, names)
        print(printable(f"Label Studio: import {review.tasks}, with the labelling config {review.config}"))
        root = shlex.quote(str(review.storage.parent))
        variables = f"LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={root}"
        print(printable(f"  {variables} label-studio"))
        print(printable(f"  In the project's settings, add the local storage {review.storage}, and do not sync it."))


def _print_result(result: Result, drawn: bool) -> None:
    if result.error:
        log.error(printable(f"error: {result.error}"))
    if result.slot and result.is_new:
        _print_relations(result)
        drawing = f"{result.slot.drawn(result.video)}, " if drawn else ""
        print(printable(f"  -> {drawing}{result.slot.predictions}"), flush=True)


def _print_relations(result: Result) -> None:
    if not result.is_new:
        return
    print(printable(str(result.source)))
    for edge in result.shown[:_PRINTED_RELATIONS]:
        when = f"  ({edge.seconds[0]:.1f} to {edge.seconds[1]:.1f} s)" if edge.seconds else ""
        print(printable(f"  {score_text(edge.score)}  {edge.text}{when}"))
    if not result.shown:
        print(f"  no relations among the {result.objects} objects that were found")
    sys.stdout.flush()


def _say_replaced(reasons: Counter[str]) -> None:
    for reason, count in reasons.most_common():
        log.warning(f"Replaced {count:,} earlier result{'s' if count > 1 else ''}: {reason}.")


def _say_skipped(results: list[Result]) -> None:
    if staged := sum(result.staged for result in results):
        log.info(f"Added {staged:,} results from the hosts.")
    done = [result for result in results if result.done_already]
    if not done:
        return
    moved = sum(result.taken_over for result in done)
    elsewhere = f", {moved:,} of them under another path" if moved else ""
    log.info(
        f"{len(done):,} of {len(results):,} inputs were done already, with the same settings{elsewhere}. "
        "--redo does them again."
    )


def _print_overview(report: Path, table: Table) -> None:
    print(printable(f"Report: {report}"), printable(f"Table: {table.path}"), sep="\n", flush=True)
    if table.left_out:
        command = shlex.join(["jaxvrd", "search", str(table.path.parent), "--min-score", "0"])
        log.info(
            f"The table has the {table.rows:,} relations that score {table.min_score:g} or more. "
            f"The other {table.left_out:,} are in the JSON files, and this prints them all: {command}"
        )
