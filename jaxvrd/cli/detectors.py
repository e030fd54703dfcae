"""The options that make a `RelationDetector`, for the commands that keep one running."""

from argparse import ArgumentParser, Namespace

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
    """`classes` take the place of those in the options. `--set predicates=FILE` means what `--predicates FILE` does."""
    settings = {
        key: read_names(value) if key in ("classes", "predicates") and names_a_file(value) else value
        for key, value in assignments(options.set).items()
    }
    return RelationDetector(
        options.model,
        options.detector,
        settings,
        options.weights,
        classes=read_names(options.classes) if classes is None else classes,
        predicates=read_names(options.predicates),
    )
