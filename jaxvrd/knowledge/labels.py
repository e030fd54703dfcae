"""Label cleaning: one name for each thing."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from string import ascii_lowercase

_STOP_WORDS = frozenset(
    re.findall(r"\w+", "a an the this that these those his her its their my your some of and is are")
)
_SHORTEST_CORRECTED = 4  # shorter words are one edit from too many others
_CORRECTION_RATIO = 20  # a correction must be this many times as frequent as the misspelling
_OTHER_SIDE = {"left": "right", "right": "left"}


def clean_label(name: str) -> str:
    """Lower case, without repeated words: `Dog dog` is `dog`."""
    return " ".join(word for word, _ in groupby(name.lower().split()))


def clean_object_name(name: str) -> str:
    """Cleans a typed class name, and drops stop words and non-letters. Do not use it for predicates."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"'s\b", "", name.lower()))
    return clean_label(" ".join(word for word in words if word not in _STOP_WORDS))


def merge_spellings(names: Sequence[str], counts: Sequence[int]) -> list[str]:
    """Each name as its most frequent spelling: `surf board` becomes `surfboard`."""
    usual: dict[str, str] = {}
    for name, _ in _totals(names, counts).most_common():
        usual.setdefault(_without_separators(name), name)
    return [usual[_without_separators(name)] for name in names]


def correct_spelling(names: Sequence[str], counts: Sequence[int], real_words: Collection[str]) -> list[str]:
    """Replaces a name that is no real word by a far more frequent one a single edit away."""
    totals = _totals(names, counts)
    frequent = {name: count for name, count in totals.items() if count >= _CORRECTION_RATIO}
    corrections: dict[str, str] = {}
    for name, count in sorted(frequent.items(), key=lambda item: item[1]):
        for typo in _single_edits(name):
            is_rare = 0 < totals.get(typo, 0) * _CORRECTION_RATIO <= count
            if is_rare and len(typo) >= _SHORTEST_CORRECTED and typo not in real_words:
                corrections[typo] = name
    return [corrections.get(name, name) for name in names]


def mirrored_predicates(predicates: Sequence[str]) -> list[int]:
    """The index of each predicate's mirror image, in which `left` and `right` swap; -1 if it is not in the list."""
    index = {name: position for position, name in enumerate(predicates)}
    return [index.get(re.sub("left|right", lambda word: _OTHER_SIDE[word[0]], name), -1) for name in predicates]


def _totals(names: Sequence[str], counts: Sequence[int]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for name, count in zip(names, counts, strict=True):
        totals[name] += int(count)
    return totals


def _without_separators(name: str) -> str:
    return re.sub(r"[\s_-]", "", name)


def _single_edits(word: str) -> Iterator[str]:
    for cut in range(len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
            yield head + letter + tail[1:]
