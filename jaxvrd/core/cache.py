"""The one folder for downloads, prepared datasets, features and compiled code."""

import os
import warnings
from pathlib import Path

import jax
import platformdirs


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("JAXVRD_CACHE") or platformdirs.user_cache_dir("jaxvrd")).expanduser() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache. Commands call this; importing the library changes no setting."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # An entry that a kill or a full disk cut short is merely compiled again.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
