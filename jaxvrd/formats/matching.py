"""Matches the ids and labels of a user's file with a dataset's. What does not match is counted and reported."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import TypeVar

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import Vocabulary, label_key
from jaxvrd.formats.files import composed

Item = TypeVar("Item")


def find_by_name(entries: Mapping[str, Item], names: Sequence[str]) -> list[Item | None]:
    """Each name's entry: under that name or, where either has folders, under the one path that ends like it."""
    by_end = defaultdict(list)
    for key in entries.keys() - set(names):
        by_end[_parts(key)[0]].append(key)
    found, owners = [], dict[str, str]()
    for name in names:
        keys = [name] if name in entries else sorted(by_end[_parts(name)[0]])
        keys = [key for key in keys if _same_ending(key, name)]
        for key in keys:
            require(
                owners.setdefault(key, name) == name,
                f"The entry {key} could be {owners[key]} or {name}. Give it its folder.",
            )
        require(len(keys) < 2, f"{name} could be any of {', '.join(keys)}. Give its entry exactly that name.")
        found.append(entries[keys[0]] if keys else None)
    return found


def _parts(name: str) -> tuple[str, ...]:
    """The file's name, then its folders, however they are separated."""
    return PureWindowsPath(composed(name)).parts[::-1] or ("",)


def _same_ending(a: str, b: str) -> bool:
    return all(mine == theirs for mine, theirs in zip(_parts(a), _parts(b), strict=False))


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
