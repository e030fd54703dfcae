"""Finds and runs a config file."""

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxvrd.errors import InputError, require
from jaxvrd.settings import override
from jaxvrd.tasks.configs import Config

_PACKAGE = Path(__file__).parent.parent


def shipped_configs() -> dict[str, Path]:
    """They lie inside the package once it is installed, and beside it in a checkout."""
    folder = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def load_config(name: str | Path, values: Mapping[str, Any] | None = None) -> Any:
    """The config of a file, or of a shipped config's name, with dotted keys overridden."""
    shipped, path = shipped_configs(), Path(name)
    if not path.is_file():
        named = path.stem in shipped and path.parent in (Path(), Path("configs"))
        require(named, f"{name}: no such config. Give a file, or one of {', '.join(shipped)}.")
        path = shipped[path.stem]
    try:
        config = runpy.run_path(str(path))["get_config"]()
    except Exception as error:  # it is the user's own program
        raise InputError(f"{path}: {type(error).__name__}: {error}. A config file defines get_config().") from None
    require(
        isinstance(config, Config), f"{path}: get_config() must return an ImageConfig, VideoConfig or DetectorConfig."
    )
    return override(config, values or {})
