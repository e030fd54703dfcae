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
from jaxvrd.formats.files import to_nfc

Item = TypeVar("Item")


def find_by_name(entries: Mapping[str, Item], names: Sequence[str]) -> list[Item | None]:
    """Finds each name's entry: the one of that name, or else the one whose path ends most like it, or None.

    No entry is given to two names.
    """
    by_ending = defaultdict(list)
    if any(name not in entries for name in names):
        for key in sorted(entries):
            parts = _reversed_parts(key)
            for length in range(1, len(parts) + 1):
                by_ending[parts[:length]].append(key)
    matches = {}
    for name in names:
        match = _Match(name, math.inf, True) if name in entries else _match(name, by_ending)
        if match:
            matches[name] = match
    owners: dict[str, tuple[str, _Match]] = {}
    for name, match in sorted(matches.items(), key=lambda pair: -pair[1].shared):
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
    same_folders: bool  # whether the folders agree, as far as both paths have folders


def _match(name: str, by_ending: Mapping[tuple[str, ...], list[str]]) -> _Match | None:
    file, *folders = _reversed_parts(name)
    # An entry may give only the stem, or the number that the stem is. Each counts for less than the one before.
    for rank, form in enumerate((file, file_stem(name), photograph_id(name))):
        for depth in range(len(folders), -1, -1):
            keys = by_ending.get((form, *folders[:depth]), [])
            fitting = [key for key in keys if depth == len(folders) or len(_reversed_parts(key)) == depth + 1]
            require(len(fitting) < 2, f"{name} could be any of {', '.join(fitting)}. Give its entry exactly that name.")
            if fitting or len(keys) == 1:
                return _Match((fitting or keys)[0], depth - rank / 3, bool(fitting))
            if keys:
                return None
    return None


@lru_cache(maxsize=65536)
def _reversed_parts(name: str) -> tuple[str, ...]:
    """Splits a path of any system, or an address, into the file's name and then its folders from the innermost."""
    if "://" in name or name.startswith("/data/upload/") or "?d=" in name:  # the last two are Label Studio's
        path, _, query = name.partition("?")
        name = parse_qs(query).get("d", [unquote(path)])[0]
    return PureWindowsPath(to_nfc(name)).parts[::-1] or ("",)


def file_name(name: str) -> str:
    """The file's name, without the folders or the address before it."""
    return _reversed_parts(name)[0]


def file_stem(name: str) -> str:
    """The file's name without its suffix."""
    return re.sub(r"\.[A-Za-z]\w{1,3}$", "", file_name(name))


def photograph_id(name: str) -> str:
    """The stem or, for `COCO_val2014_000000000139.jpg` and `000000000139.jpg`, COCO's id `139`."""
    return re.sub(r"^(?:COCO_[a-z]+\d{4}_)?0*(\d+)$", r"\1", file_stem(name))


def check_ids(
    path: object, entries: Mapping[str, Item], names: Sequence[str], kind: str
) -> tuple[list[Item | None], dict[str, int]]:
    """Returns each name's entry or None, and the counts of the ids that only the file or only the split has."""
    found = find_by_name(entries, names)
    matched = sum(entry is not None for entry in found)
    example = f"It has {next(iter(entries))!r}" if entries else "It is empty"
    require(
        matched,
        f"{path}: none of its {kind} is in the split. {example}; the split has {names[0]!r}. Check --data and --split.",
    )
    not_in_file = len(names) - matched
    not_in_split = max(len(entries) - matched, 0)
    if not_in_file or not_in_split:
        log.info(
            f"{path}: {not_in_file} of the split's {kind} are not in it and score 0; "
            f"{not_in_split} of its own are not in the split."
        )
    counts = {f"{kind}_not_in_file": not_in_file, f"{kind}_not_in_split": not_in_split}
    return found, {key: count for key, count in counts.items() if count}


def check_labels(path: object, given: Vocabulary, known: Vocabulary) -> dict[str, int]:
    """Counts the file's classes and predicates that the dataset lacks. Refuses a file with no known one."""
    counts = {}
    for kind, names, known_names in (
        ("classes", given.objects, known.objects),
        ("predicates", given.predicates, known.predicates),
    ):
        keys = set(map(label_key, known_names))
        if unknown := [name for name in names if label_key(name) not in keys]:
            require(
                len(unknown) < len(names),
                f"{path}: none of its {kind} ({unknown[0]!r}, ...) is in the dataset ({known_names[0]!r}, ...). "
                "Use the dataset's names.",
            )
            examples = ", ".join(unknown[:10])
            log.info(f"{path}: {len(unknown)} {kind} are not in the annotations and match nothing: {examples}")
            counts[f"{kind}_not_in_dataset"] = len(unknown)
    return counts
