"""Builds parts from their names. A user's part is named `FILE.py:Class` or `package.module:Class`."""

import importlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from jaxvrd.core.errors import InputError, require
from jaxvrd.core.outputs import require_not_output

Part = TypeVar("Part")


def is_import_path(name: object) -> bool:
    """Whether a name stands for the user's own code."""
    return isinstance(name, str) and bool(re.fullmatch(r"(.+\.py|[\w.]+):[\w.<>]+", name))


def import_path(part: object) -> str:
    """The import path of a class or a function, or of an object's class."""
    named: Any = part if inspect.isclass(part) or inspect.isfunction(part) else type(part)
    return f"{named.__module__}:{named.__qualname__}"


def import_file(path: Path) -> ModuleType:
    """Runs a Python file as a module named by its path, so that its classes can be found again."""
    name = str(path.expanduser().resolve())
    require_not_output(name)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = name
    if (folder := str(Path(name).parent)) not in sys.path:
        sys.path.append(folder)  # it may import the files beside it, as a script does
    exec(compile(Path(name).read_bytes(), name, "exec"), vars(module))
    return module


def import_object(name: str) -> Any:
    """Imports the object that an import path names. This runs the user's code."""
    source, _, attribute = name.rpartition(":")
    try:
        module = import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
        return attrgetter(attribute)(module)
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"{name}: {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class Registry(Generic[Part]):
    """The shipped parts of one kind. This is the one place where a name of that kind becomes an object."""

    key: str  # the setting that names one
    shipped: Mapping[str, Callable[[], Part]]
    bases: tuple[type, ...] = (object,)  # a part must derive from one of these
    needs: tuple[str, ...] = ()  # the attributes that a part must have

    def build(self, name: Any) -> Part:
        """Builds a part with its default settings, from a name or a class. A ready object is only checked."""
        if isinstance(name, str):
            require(
                name in self.shipped or is_import_path(name),
                f"{self.key} must be one of {', '.join(self.shipped)}, or FILE.py:Class for your own, not {name!r}.",
            )
            name = self.shipped[name] if name in self.shipped else import_object(name)
        try:
            part: Any = name() if inspect.isclass(name) else name
        except TypeError as error:
            raise InputError(f"{self.key}: {error}. Give each of its settings a default.") from error
        bases = " or ".join(f"jaxvrd.{base.__name__}" for base in self.bases)
        require(isinstance(part, self.bases), f"{self.key}: {import_path(part)} must be a subclass of {bases}.")
        missing = [attribute for attribute in self.needs if not hasattr(part, attribute)]
        require(not missing, f"{self.key}: {import_path(part)} has no {', '.join(missing)}. See docs/extending.md.")
        return part

    def name_of(self, part: Part) -> str:
        """The name that builds a part of this one's class."""
        return next((name for name, kind in self.shipped.items() if kind is type(part)), import_path(part))
