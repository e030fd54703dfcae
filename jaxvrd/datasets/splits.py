"""Which examples a run trains on and reports on."""

import hashlib
import re
from collections.abc import Iterable

from jaxvrd.core.errors import require

HOLDOUT = "holdout"
_CLIP = re.compile(r"(ILSVRC\d+_[a-z]+_\d{5})\d{3}")  # the last three digits number the clips of one source video


def stable_hash(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])


def source_of(name: str) -> str:
    """The source video of a clip. For any other example, its name."""
    clip = _CLIP.fullmatch(name)
    return clip[1] if clip else name


def part_of(name: str, parts: int) -> int:
    """Which of some equal parts an example falls in. The clips of one source video stay together."""
    return stable_hash(source_of(name)) % parts


def held_out(name: str, fold: int) -> bool:
    return part_of(name, 10) == fold


def require_split(split: str, present: Iterable[str], folder: object) -> None:
    present = sorted(present)
    require(split in present, f"{folder}: has no {split!r} split, only {', '.join(present)}. Name one with --split.")
