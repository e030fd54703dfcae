"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from jaxvrd.association.config import METHODS
from jaxvrd.errors import require


def add_set(parser: ArgumentParser) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", metavar="DIR", help="the dataset's folder (default: $JAXVRD_DATA/NAME, else a download)"
    )


def add_hosts(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("many hosts (Slurm and Cloud TPU jobs are found without these)")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    group.add_argument("--num-processes", type=int, metavar="N")
    group.add_argument("--process-id", type=int, metavar="I")
    group.add_argument("--distributed", action="store_true", help="let JAX detect any cluster that it knows")


def add_association(parser: ArgumentParser) -> None:
    parser.add_argument(
        "segments", metavar="SEGMENTS", help="observations: an .npz file, or JSON predictions one segment long"
    )
    parser.add_argument("--method", choices=list(METHODS), default="entity", help="default: entity")
    parser.add_argument(
        "--top", type=_count, default=200, metavar="N", help="relations kept for a video (default: 200; 0 keeps all)"
    )
    add_set(parser)


def _count(text: str) -> int:
    if not text.isdigit():
        raise ArgumentTypeError(f"must be a whole number from 0, not {text!r}")
    return int(text)


def require_distinct(inputs: list[str | None], outputs: list[str | None]) -> None:
    """Refuses to write over an input, or two results to one file."""
    taken = [Path(path).resolve() for path in inputs if path]
    for path in filter(None, outputs):
        require(
            Path(path).resolve() not in taken,
            f"{path} is named twice, and would be overwritten. Choose another output.",
        )
        require(not Path(path).is_dir(), f"{path} is a folder. Name a file to write.")
        taken.append(Path(path).resolve())
