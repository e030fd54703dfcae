from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from jaxvrd.cli.options import add_set
from jaxvrd.console import log
from jaxvrd.errors import InputError, require
from jaxvrd.formats.coco import read_frame_detections, read_image_detections
from jaxvrd.pipeline.detect import DetectConfig, RelationDetector, is_video
from jaxvrd.pipeline.inputs import Input, gather_inputs
from jaxvrd.pipeline.outputs import process
from jaxvrd.report.highlights import Entry
from jaxvrd.report.page import Section, write_page
from jaxvrd.report.tables import printable
from jaxvrd.settings import assignments, override
from jaxvrd.tasks.matching import find_by_name

_PRINTED = 8


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "media", nargs="+", type=Path, metavar="MEDIA", help="pictures, videos, or folders of either or of frames"
    )
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="DIR", help="gets each input's results, and report.html"
    )
    parser.add_argument(
        "--model", metavar="WORKDIR", help="your own image or video model (default: the one that ships)"
    )
    boxes = parser.add_mutually_exclusive_group()
    boxes.add_argument(
        "--detections", metavar="FILE", help="your own boxes, as COCO JSON: for pictures, or for one video"
    )
    boxes.add_argument("--detector", default="detr", metavar="detr|WORKDIR", help="default: detr")
    parser.add_argument(
        "--weights", default="", metavar="DIR", help="a folder with DETR's files, in place of the download"
    )
    parser.add_argument(
        "--folders", choices=("auto", "frames", "photos"), default="auto", help="what a folder's pictures are"
    )
    add_set(parser)


def run(options: Namespace) -> int:
    config = override(DetectConfig(), assignments(options.set))
    inputs = gather_inputs(options.media, options.folders, options.output)
    given = _given_detections(options.detections, inputs) if options.detections else [None] * len(inputs)
    detector = RelationDetector(options.model, options.detector, config, options.weights)
    if not options.detections and any(item.path.exists() for item in inputs):
        detector.detector  # noqa: B018  If it cannot be loaded, that is one error and not one for each input.
    options.output.mkdir(parents=True, exist_ok=True)
    sections = []
    for item, detections in zip(inputs, given, strict=True):
        try:
            require(
                detections is not None or not options.detections,
                f"{item.path}: {options.detections} has no image of this name.",
            )
            section, drawn = process(detector, item, detections)
            _print(item, drawn)
        except InputError as error:
            log.error(printable(f"error: {error}" if str(item.path) in str(error) else f"error: {item.path}: {error}"))
            section = Section(
                item.path.name, str(error).replace(str(item.path), item.path.name)
            )  # a report gets passed on
        sections.append(section)
    write_page(options.output / "report.html", sections)
    print(printable(f"Report: {options.output / 'report.html'}"))
    if failed := sum(bool(section.error) for section in sections):
        log.error(f"{failed} of {len(sections)} inputs failed.")
    return 2 if failed else 0


def _given_detections(path: str, inputs: list[Input]) -> list[Any]:
    if any(is_video(item.path) for item in inputs):
        require(len(inputs) == 1, "--detections holds the frames of one video. Give that video alone.")
        return [read_frame_detections(path)]
    return find_by_name(read_image_detections(path), [item.path.as_posix() for item in inputs])


def _print(item: Input, drawn: list[Entry]) -> None:
    print(printable(str(item.path)))
    for entry in drawn[:_PRINTED]:
        when = f"  ({entry.seconds[0]:.1f} to {entry.seconds[1]:.1f} s)" if entry.seconds else ""
        print(printable(f"  {entry.score:.2f}  {entry.text}{when}"))
    if not drawn:
        print("  no relations: fewer than two objects were found together")
    print(printable(f"  -> {item.drawn}, {item.predictions}"), flush=True)
