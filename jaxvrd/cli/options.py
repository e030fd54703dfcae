"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer

from jaxvrd.core.clusters import HostOptions
from jaxvrd.vision import DEFAULT_DETECTOR


def add_set(parser: ArgumentParser, listed_by: str) -> None:
    meaning = f"change a setting; `jaxvrd settings {listed_by}` lists them with their defaults and meanings"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=meaning)


def add_detector(boxes: _ActionsContainer) -> None:
    boxes.add_argument(
        "--detector",
        default=DEFAULT_DETECTOR,
        metavar="NAME",
        help=f"{DEFAULT_DETECTOR} (default), detr, owlvit, a workdir or FILE.py:function",
    )


def add_names(parser: ArgumentParser, option: str, meaning: str) -> None:
    form = "separated by commas, or a text file with one on each line"
    parser.add_argument(option, default="", metavar="LIST", help=f"{meaning}: {form}")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", metavar="DIR", help="the dataset's folder (default: $JAXVRD_DATA/NAME, else a download)"
    )


def add_hosts(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("many hosts (Slurm and Cloud TPU jobs are found without these)")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    group.add_argument("--num-processes", type=int, metavar="N")
    group.add_argument("--process-id", type=int, metavar="I")
    group.add_argument("--distributed", action="store_true", help="find the others under Open MPI or Kubernetes")


def host_options(options: Namespace) -> HostOptions:
    return HostOptions(*(getattr(options, name) for name in HostOptions._fields))


def add_association(parser: ArgumentParser) -> None:
    parser.add_argument(
        "segments", metavar="SEGMENTS", help="observations: an .npz file, or JSON predictions one segment long"
    )
    parser.add_argument(
        "--method",
        default="entity",
        help="entity (the default), mha, mhra, greedy, siamese, hysteresis or FILE.py:Class",
    )
    parser.add_argument(
        "--top", type=_count, default=200, metavar="N", help="relations kept for a video (default: 200; 0 keeps all)"
    )
    add_set(parser, "METHOD")


def _count(text: str) -> int:
    if not text.isdigit():
        raise ArgumentTypeError(f"must be a whole number from 0, not {text!r}")
    return int(text)
