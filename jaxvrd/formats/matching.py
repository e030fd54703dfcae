"""Matches the ids and labels of a user's file with a dataset's. What does not match is counted and reported."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qs, unquote

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import Vocabulary, label_key
from jaxvrd.formats.files import composed

Item = TypeVar("Item")


def find_by_name(entries: Mapping[str, Item], names: Sequence[str]) -> list[Item | None]:
    """Each name's entry: under that name, or else the one whose path ends most like it. An entry serves one name."""
    by_ending = defaultdict(list)
    for key in sorted(entries) if any(name not in entries for name in names) else ():
        parts = _parts(key)
        for length in range(1, len(parts) + 1):
            by_ending[parts[:length]].append(key)
    matches = {name: _Match(name, math.inf, True) if name in entries else _match(name, by_ending) for name in names}
    owners: dict[str, tuple[str, _Match]] = {}
    for name, match in sorted(
        ((name, match) for name, match in matches.items() if match), key=lambda pair: -pair[1].shared
    ):
        owner, best = owners.setdefault(match.key, (name, match))
        require(
            owner == name or best.shared > match.shared,
            f"The entry {match.key} could be {owner} or {name}. Give it its folder and its suffix.",
        )
    if moved := [f"{key} for {name}" for key, (name, match) in owners.items() if not match.same_folders]:
        log.info(f"Entries with other folders are matched by file name: {moved[0]} ({len(moved):,} in all).")
    found = {name: entries[key] for key, (name, _) in owners.items()}
    return [found.get(name) for name in names]


class _Match(NamedTuple):
    key: str
    shared: float  # how many parts of the two paths agree
    same_folders: bool  # as far as both have them


def _match(name: str, by_ending: Mapping[tuple[str, ...], list[str]]) -> _Match | None:
    file, *folders = _parts(name)
    # An entry may give only the stem, or the number that the stem is. Each counts for less than the one before.
    for rank, form in enumerate((file, file_stem(name), photograph_id(name))):
        for depth in range(len(folders), -1, -1):
            keys = by_ending.get((form, *folders[:depth]), [])
            fitting = [key for key in keys if depth == len(folders) or len(_parts(key)) == depth + 1]
            require(len(fitting) < 2, f"{name} could be any of {', '.join(fitting)}. Give its entry exactly that name.")
            if fitting or len(keys) == 1:
                return _Match((fitting or keys)[0], depth - rank / 3, bool(fitting))
            if keys:
                return None
    return None


@lru_cache(maxsize=65536)
def _parts(name: str) -> tuple[str, ...]:
    """The file's name, then its folders, whether it is a path of any system or an address."""
    if "://" in name or name.startswith("/data/upload/") or "?d=" in name:  # the last two are Label Studio's
        path, _, query = name.partition("?")
        name = parse_qs(query).get("d", [unquote(path)])[0]
    return PureWindowsPath(composed(name)).parts[::-1] or ("",)


def file_name(name: str) -> str:
    """Without the folders or the address before it."""
    return _parts(name)[0]


def file_stem(name: str) -> str:
    """The file's name without its suffix."""
    return re.sub(r"\.[A-Za-z]\w{1,3}$", "", file_name(name))


def photograph_id(name: str) -> str:
    """The stem or, for `COCO_val2014_000000000139.jpg` and `000000000139.jpg`, COCO's id `139`."""
    return re.sub(r"^(?:COCO_[a-z]+\d{4}_)?0*(\d+)$", r"\1", file_stem(name))


def check_ids(
    path: object, entries: Mapping[str, Item], names: Sequence[str], kind: str
) -> tuple[list[Item | None], dict[str, int]]:
    found = find_by_name(entries, names)
    matched = sum(entry is not None for entry in found)
    example = f"It has {next(iter(entries))!r}" if entries else "It is empty"
    require(
        matched,
        f"{path}: none of its {kind} is in the split. {example}; the split has {names[0]!r}. Check --data and --split.",
    )
    counts = {f"{kind}_not_in_file": len(names) - matched, f"{kind}_not_in_split": max(len(entries) - matched, 0)}
    if any(counts.values()):
        log.info(
            f"{path}: {len(names) - matched} of the split's {kind} are not in it and score 0; "
            f"{max(len(entries) - matched, 0)} of its own are not in the split."
        )
    return found, {key: count for key, count in counts.items() if count}


def check_labels(path: object, given: Vocabulary, known: Vocabulary) -> dict[str, int]:
    counts = {}
    for kind, names, among in (
        ("classes", given.objects, known.objects),
        ("predicates", given.predicates, known.predicates),
    ):
        keys = set(map(label_key, among))
        if foreign := [name for name in names if label_key(name) not in keys]:
            require(
                len(foreign) < len(names),
                f"{path}: none of its {kind} ({foreign[0]!r}, ...) is in the dataset ({among[0]!r}, ...). "
                "Use the dataset's names.",
            )
            log.info(
                f"{path}: {len(foreign)} {kind} are not in the annotations and match nothing: {', '.join(foreign[:10])}"
            )
            counts[f"{kind}_not_in_dataset"] = len(foreign)
    return counts
