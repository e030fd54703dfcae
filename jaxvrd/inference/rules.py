"""What `watch` raises an alert for, and the TOML file that says it."""

import difflib
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from jaxvrd.core.errors import InputError, named, require
from jaxvrd.core.settings import Settings, attached, setting
from jaxvrd.formats.files import PathLike, read_text
from jaxvrd.knowledge.understanding import require_no_negation

_BAD_ZONE = "zone must be three or more corners [x, y], as shares of the frame from 0 to 1, that enclose some of it."
_EDGE_MARGIN = 1e-6  # moves a point on the frame's edge inward, so that a zone which reaches the edge holds it


@dataclass(frozen=True)
class Rule(Settings):
    """A relation, or its absence, that lasts for some seconds, perhaps in a zone.

    Args:
        name: what its alerts are called; by default, its words.
        subject: a class. Its kinds count too.
        predicate: in any words.
        object: a class.
        absent: alert on a subject that can be seen well and is not in the relation.
        seconds: how long it must hold before the alert begins.
        min_score: the least chance of the relation, or of its absence.
        pause: the seconds for which it may seem not to hold before the alert ends.
        zone: corners [x, y] as shares of the frame. It must hold the bottom centre of the subject's box.

    Example:
        >>> Rule(predicate="wear", object="helmet", absent=True, seconds=2).name
        'person not wear helmet'
    """

    name: str = setting("", "What its alerts are called.")
    subject: str = setting("person", "The subject's class.")
    predicate: str = setting("", "The predicate.")
    object: str = setting("", "The object's class.")
    absent: bool = setting(False, "Alert on a subject that is not in the relation.")
    seconds: float = setting(0.0, "How long it must hold.", 0)
    min_score: float = setting(0.3, "The least score.", 0, 1)
    pause: float = setting(3.0, "The seconds for which it may seem not to hold.", 0)
    zone: Sequence[Sequence[float]] | None = attached(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("name", "subject", "predicate", "object"):
            require(isinstance(getattr(self, key), str), f"{key} must be text, in quotes.")
        for key in ("seconds", "min_score", "pause"):
            require(isinstance(getattr(self, key), float), f"{key} must be a number.")
        require(self.min_score > 0, "min_score must be above 0.")
        require(isinstance(self.absent, bool), "absent must be true or false.")
        for key in ("subject", "predicate", "object"):
            require(getattr(self, key), f"{key} is missing. A rule needs a subject, a predicate and an object.")
            with named(key):
                require_no_negation(getattr(self, key))
        verb = f"not {self.predicate}" if self.absent else self.predicate
        object.__setattr__(self, "name", self.name or f"{self.subject} {verb} {self.object}")
        if self.zone is not None:
            object.__setattr__(self, "zone", _parse_zone(self.zone))

    def covers(self, box: np.ndarray, picture: tuple[int, int]) -> bool:
        """Whether a subject's box, in a picture of this width and height, stands in the zone."""
        if self.zone is None:
            return True
        from matplotlib.path import Path  # slow to import

        foot = np.array([(box[0] + box[2] + 1) / 2, box[3] + 1]) / picture
        return bool(Path(self.zone).contains_point(foot.clip(_EDGE_MARGIN, 1 - _EDGE_MARGIN)))


def _parse_zone(zone: Any) -> tuple[tuple[float, ...], ...]:
    try:
        corners = np.array(zone, float)
    except (TypeError, ValueError):
        raise InputError(_BAD_ZONE) from None
    require(corners.shape[1:] == (2,) and len(corners) >= 3 and ((corners >= 0) & (corners <= 1)).all(), _BAD_ZONE)
    require(np.linalg.matrix_rank(corners - corners[0]) == 2, _BAD_ZONE)
    return tuple(map(tuple, corners.tolist()))


def read_rules(path: PathLike) -> list[Rule]:
    """The rules of a TOML file, which has a `[[rule]]` table for each.

    Args:
        path: the file. A table's keys are the arguments of `Rule`.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("site.toml").write_text('[[rule]]\\npredicate = "ride"\\nobject = "horse"')
        >>> read_rules("site.toml")[0].name
        'person ride horse'
    """
    text = read_text(path)
    with named(path):
        try:
            content = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"not TOML: {error}.") from None
        for key in content.keys() - {"rule"}:
            raise InputError(f"{key} is not known here. Start each rule with a line [[rule]].")
        tables = content.get("rule")
        is_listed = isinstance(tables, list) and all(isinstance(table, dict) for table in tables)
        require(tables and is_listed, "has no rule. Start each with a line [[rule]], in two brackets.")
        rules = [_parse_rule(number, table) for number, table in enumerate(content["rule"], 1)]
        require_distinct_names(rules)
    return rules


def require_distinct_names(rules: Sequence[Rule]) -> None:
    """Refuses two rules with one name, because an `end` is matched to its `begin` by the name."""
    for name, count in Counter(rule.name for rule in rules).items():
        require(count == 1, f'{count} rules are called "{name}". Give each a name of its own.')


def _parse_rule(number: int, table: dict[str, Any]) -> Rule:
    keys = [field.name for field in fields(Rule)]
    with named(f"rule {number}"):
        for key in table.keys() - set(keys):
            (nearest,) = difflib.get_close_matches(key, keys, n=1, cutoff=0)
            raise InputError(f"there is no key {key!r}. Did you mean {nearest!r}?")
        return Rule(**table)
