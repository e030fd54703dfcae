"""Settings are the fields of frozen dataclasses. This module checks them, lists them and changes them by dotted key."""

import dataclasses
import difflib
import inspect
import math
import os
import types
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from numbers import Real
from typing import Any, NamedTuple, TypeVar, Union, get_args, get_origin

from jaxvrd.core.errors import InputError, require
from jaxvrd.core.plugins import Registry, import_path

Owner = TypeVar("Owner")
Value = TypeVar("Value")
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_NOT_SETTINGS = ("parent", "name", "vocabulary")  # Flax and the training data fill these fields of a model


class Setting(NamedTuple):
    """One row of `list_settings`."""

    key: str
    value: Any
    meaning: str


def setting(
    default: Value, meaning: str, low: float = -math.inf, high: float = math.inf, *, choices: Collection[str] = ()
) -> Value:
    """Declares a field of a dataclass or a Flax module, with what `jaxvrd settings` says of it.

    Args:
        default: its value unless changed.
        meaning: one sentence.
        low: the least number allowed.
        high: the greatest.
        choices: the texts allowed, if not all are.

    Example:
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True)
        ... class Smoother:
        ...     window: int = setting(5, "Frames that are averaged.", 1)
        >>> list_settings(Smoother())
        [Setting(key='window', value=5, meaning='Frames that are averaged.')]
    """
    return dataclasses.field(default=default, metadata={"meaning": meaning, "range": (low, high), "choices": choices})


def part(registry: Registry[Value], default: str, meaning: str) -> Value:
    """Declares a field that holds a part. The part's class and its fields are all settings."""
    metadata = {"meaning": f"{meaning} One of {', '.join(registry.shipped)}, or FILE.py:Class.", "registry": registry}
    return dataclasses.field(default_factory=registry.shipped[default], metadata=metadata)


def attached(default: Value, traced: bool = False) -> Value:
    """Declares a field that only Python can give, such as a function. If `traced`, its arrays are pytree leaves."""
    return dataclasses.field(default=default, repr=False, kw_only=True, metadata={"attached": True, "traced": traced})


class Settings:
    """A base for dataclasses, which converts and checks their fields."""

    def __post_init__(self) -> None:
        owner: Any = self
        for field in dataclasses.fields(owner):
            if "attached" not in field.metadata:
                object.__setattr__(self, field.name, _checked(self, field, getattr(self, field.name)))


class TracedSettings(Settings):
    """Settings that are a pytree. Real-valued fields are its leaves, so changing or mapping them compiles nothing."""

    def __init_subclass__(cls) -> None:
        import jax

        super().__init_subclass__()

        def flatten(config: Any) -> tuple[list[Any], tuple[Any, ...]]:
            traced = _traced_fields(config.__class__)
            static = tuple((name, value) for name, value in vars(config).items() if name not in traced)
            return [getattr(config, name) for name in traced], (traced, static)

        def unflatten(structure: tuple[Any, ...], leaves: Any) -> Any:
            traced, static = structure
            config = object.__new__(cls)  # skips the checks, since JAX may put any object in a leaf
            vars(config).update(zip(traced, leaves, strict=True))
            vars(config).update(static)
            return config

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)

    def __post_init__(self) -> None:
        values = (getattr(self, field.name) for field in _fields(self))
        if all(value is not None for value in values):  # with a None, these are `in_axes` for vmap
            super().__post_init__()


@cache
def _traced_fields(owner: type) -> tuple[str, ...]:
    fields = dataclasses.fields(owner)
    return tuple(
        field.name for field in fields if field.metadata.get("traced") or _annotations(owner)[field.name] is float
    )


def list_settings(config: object) -> list[Setting]:
    """Every setting of a config: its dotted `key`, its `value` and its `meaning`.

    Args:
        config: any config, model, tracker or associator.

    Example:
        >>> from jaxvrd import GreedyConfig
        >>> [(row.key, row.value) for row in list_settings(GreedyConfig())]
        [('gate', 0.5), ('pool', 'mean')]
    """
    return list(_walk(config, ""))


def flatten(config: object) -> dict[str, Any]:
    """Every setting's plain value by its dotted key."""
    return {row.key: row.value for row in _walk(config, "")}


def override(config: Owner, values: Mapping[str, Any], strict: bool = True) -> Owner:
    """Returns a copy with new values for the dotted keys. Text is converted to the setting's type.

    Naming another class for a part starts from that class's defaults. An unknown key is refused if `strict`.
    """
    unused = dict(values)
    config = _replace(config, unused, "")
    if strict and unused:
        key = next(iter(unused))
        known = flatten(config)
        partial_matches = [name for name in known if name.endswith(f".{key}") or name.startswith(f"{key}.")]
        nearest = partial_matches or difflib.get_close_matches(key, known, n=1, cutoff=0)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(f"There is no setting {key!r}.{hint}")
    return config


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """Splits KEY=VALUE options."""
    pairs = [text.partition("=") for text in texts]
    for key, equals, _ in pairs:
        require(equals, f"{key!r} has no value. Write KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _fields(config: Any) -> list[dataclasses.Field]:
    fields = dataclasses.fields(config) if dataclasses.is_dataclass(config) else ()
    return [
        field for field in fields if field.init and field.name not in _NOT_SETTINGS and "attached" not in field.metadata
    ]


def _walk(config: object, prefix: str) -> Iterator[Setting]:
    for field in _fields(config):
        key = prefix + field.name
        value = getattr(config, field.name)
        meaning = field.metadata.get("meaning", "")
        if choices := field.metadata.get("choices"):
            meaning += f" One of {', '.join(choices)}."
        if registry := field.metadata.get("registry"):
            yield Setting(f"{key}.{registry.key}", registry.name_of(value), meaning)
        if registry or (isinstance(value, Settings) and not meaning):
            yield from _walk(value, f"{key}.")
        elif value is None or isinstance(value, (*_TYPE_NAMES, tuple)):
            yield Setting(key, value, meaning)
        elif value is not field.default:  # such as an activation function that was changed
            yield Setting(key, import_path(value), meaning)


def _replace(config: Any, unused: dict[str, Any], prefix: str) -> Any:
    """Applies the values whose keys start with the prefix, and takes them out of `unused`."""
    changes = {}
    for field in _fields(config):
        key = prefix + field.name
        value = unused.pop(key, getattr(config, field.name))
        try:
            registry = field.metadata.get("registry")
            name = unused.pop(f"{key}.{registry.key}", None) if registry else None
            if registry and name is not None and name != registry.name_of(value):
                value = _build_part(field, name)
            value = _checked(config, field, value)
        except InputError as error:
            raise InputError(f"{prefix}{error}") from None
        nested = registry or (isinstance(value, Settings) and "meaning" not in field.metadata)
        changes[field.name] = _replace(value, unused, f"{key}.") if nested else value
    return dataclasses.replace(config, **changes) if changes else config


def _build_part(field: dataclasses.Field, name: Any) -> Any:
    try:
        return field.metadata["registry"].build(name)
    except InputError as error:
        raise InputError(f"{field.name}.{error}") from None


@cache
def _annotations(owner: type) -> Mapping[str, Any]:
    bases = (base for base in owner.__mro__ if dataclasses.is_dataclass(base))
    return ChainMap(*(inspect.get_annotations(base, eval_str=True) for base in bases))


def _checked(owner: Any, field: dataclasses.Field, value: Any) -> Any:
    """Converts a value to the field's type, and checks its range. Tracers and arrays pass unchecked."""
    if "registry" in field.metadata:
        return _build_part(field, value)
    value = _convert(field.name, value, _annotations(owner.__class__)[field.name])
    low, high = field.metadata.get("range", (-math.inf, math.inf))
    if isinstance(value, int | float):
        bounds = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
        wanted = "finite" if low == -math.inf else bounds
        require(math.isfinite(value) and low <= value <= high, f"{field.name} must be {wanted}, not {value}.")
    if choices := field.metadata.get("choices"):
        require(value in choices, f"{field.name} must be one of {', '.join(choices)}, not {value!r}.")
    return value


def _convert(name: str, value: Any, kind: Any) -> Any:
    """Converts text or a number to the type `kind`. Anything else, such as an array, stays as it is."""
    if get_origin(kind) in (types.UnionType, Union):
        unset = type(None) in get_args(kind) and str(value).lower() in ("none", "auto")
        return None if unset else _convert(name, value, get_args(kind)[0])
    if get_origin(kind) is tuple:
        items = [item for item in value.strip("()[]").split(",") if item.strip()] if isinstance(value, str) else value
        return tuple(_convert(name, item, get_args(kind)[0]) for item in items)
    if kind is str and isinstance(value, os.PathLike):
        return str(value)
    if kind not in _TYPE_NAMES or not (value is None or isinstance(value, Real | str | list)):
        return value
    try:
        if kind is bool:
            return {"true": True, "false": False}[str(value).lower()]
        if kind is str:
            return value.strip()  # type: ignore[union-attr]
        number = float(value)  # type: ignore[arg-type]
        if kind is float or number.is_integer():
            return kind(number)
    except (KeyError, ValueError, TypeError, AttributeError):
        pass
    raise InputError(f"{name} must be {_TYPE_NAMES[kind]}, not {value!r}.")
