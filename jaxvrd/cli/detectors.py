"""The options that make a `RelationDetector`, for the commands that keep one running."""

from argparse import ArgumentParser, Namespace
from typing import Any

from jaxvrd.cli.options import add_detector, add_names, add_set
from jaxvrd.core.settings import assignments
from jaxvrd.formats.files import names_a_file, read_names
from jaxvrd.inference.relation_detector import RelationDetector


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="WORKDIR", help="your own image or video model (default: the one that ships)"
    )
    parser.add_argument(
        "--weights", default="", metavar="DIR", help="the pretrained networks' files, in place of a download"
    )


def add_detector_options(parser: ArgumentParser) -> None:
    add_model(parser)
    add_detector(parser)
    add_names(parser, "--classes", "the objects to find")
    add_names(parser, "--predicates", "the predicates to report, in any words")
    add_set(parser, "detect")


def make_detector(options: Namespace, classes: list[str] | None = None) -> RelationDetector:
    """Builds the detector that the options describe. `classes`, if given, replaces `--classes`."""
    settings: dict[str, Any] = assignments(options.set)
    for key in ("classes", "predicates"):
        if key in settings and names_a_file(settings[key]):  # `--set classes=FILE` works like `--classes FILE`
            settings[key] = read_names(settings[key])
    return RelationDetector(
        options.model,
        options.detector,
        settings,
        options.weights,
        classes=read_names(options.classes) if classes is None else classes,
        predicates=read_names(options.predicates),
    )
