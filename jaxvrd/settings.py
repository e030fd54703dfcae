"""Configs are frozen dataclasses. This module checks them and changes them by dotted key."""

import dataclasses
import difflib
import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, TypeVar

from jaxvrd.errors import InputError, require

Config = TypeVar("Config")
_BOOLEANS = {"true": True, "false": False}


def within(config: object, low: float, high: float, *names: str) -> None:
    """Checks the named fields' range. Tracers and arrays pass, so that settings can be mapped over."""
    bounds = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
    for name in names:
        value = getattr(config, name)
        if isinstance(value, Real):
            require(math.isfinite(value) and low <= float(value) <= high, f"{name} must be {bounds}, not {value}.")


def at_least(config: object, low: float, *names: str) -> None:
    within(config, low, math.inf, *names)


def one_of(config: object, name: str, choices: Iterable[str]) -> None:
    value, choices = getattr(config, name), list(choices)
    require(value in choices, f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def flatten(config: Any) -> dict[str, Any]:
    """Every setting under its dotted key."""
    flat: dict[str, Any] = {}
    for field in dataclasses.fields(config):
        value = getattr(config, field.name)
        if dataclasses.is_dataclass(value):
            flat |= {f"{field.name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[field.name] = value
    return flat


def override(config: Config, values: Mapping[str, Any]) -> Config:
    """A copy with the dotted keys replaced. Text is converted to the setting's type."""
    known = flatten(config)
    for key in values:
        if key not in known:
            inside = [name for name in known if name.endswith(f".{key}") or name.startswith(f"{key}.")]
            nearest = (inside or difflib.get_close_matches(key, known, n=1, cutoff=0))[0]
            raise InputError(f"There is no setting {key!r}. Did you mean {nearest!r}?")
    return _replace(config, {key: _convert(key, value, type(known[key])) for key, value in values.items()})


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """Splits KEY=VALUE options."""
    pairs = [text.partition("=") for text in texts]
    for key, equals, _ in pairs:
        require(equals, f"{key!r} has no value. Write KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _convert(key: str, value: Any, kind: type) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return _BOOLEANS[value.lower()] if kind is bool else kind(value)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise InputError(f"{key} must be {wanted}, not {value!r}.") from None


def _replace(config: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    changes = {}
    for field in dataclasses.fields(config):
        key, value = prefix + field.name, getattr(config, field.name)
        changes[field.name] = (
            _replace(value, values, f"{key}.") if dataclasses.is_dataclass(value) else values.get(key, value)
        )
    try:
        return dataclasses.replace(config, **changes)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
