"""Finds and runs a config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxvrd.core.config import Config
from jaxvrd.core.errors import InputError, located, require
from jaxvrd.core.plugins import import_file
from jaxvrd.core.settings import override
from jaxvrd.formats.files import PathLike, is_remote
from jaxvrd.formats.saved_model import read_record
from jaxvrd.inference.models import CONFIGS

_PACKAGE = Path(__file__).parent.parent


def shipped_configs() -> dict[str, Path]:
    """The shipped config files by name. They are inside an installed package, and beside it in a checkout."""
    folder = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def is_workdir(name: PathLike) -> bool:
    """Whether a `--config` value names a workdir. A shipped config wins over a folder of the same name."""
    return is_remote(name) or (Path(name).is_dir() and str(name) not in shipped_configs())


def load_config(name: PathLike, values: Mapping[str, Any] | None = None) -> Config:
    """A config, with some settings changed.

    Args:
        name: a shipped config's name, a Python file that defines `get_config()`, or a workdir to take it from.
        values: settings by dotted key. Text is converted to the setting's type.

    Example:
        >>> config = load_config("vrd_kg", {"steps": 100, "model.dropout": "0.1"})
        >>> config.steps, config.model.dropout
        (100, 0.1)
    """
    values = values or {}
    if is_workdir(name):
        record = read_record(name)
        with located(name):
            return override(record.config(CONFIGS, values), values)
    shipped = shipped_configs()
    path = Path(name)
    if not path.is_file() and path.stem in shipped and path.parent in (Path(), Path("configs")):
        path = shipped[path.stem]
    require(path.is_file(), f"{name}: no such config. Give a file, or one of {', '.join(shipped)}.")
    try:
        config = import_file(path).get_config()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # the user's file may raise anything
        raise InputError(f"{path}: {type(error).__name__}: {error}. A config file defines get_config().") from error
    require(
        isinstance(config, Config), f"{path}: get_config() must return an ImageConfig, VideoConfig or DetectorConfig."
    )
    return override(config, values)
