"""The one folder for downloads, prepared datasets, features and compiled code. It may be read-only."""

import errno
import glob
import os
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def cache_root() -> Path:
    return Path(os.environ.get("JAXVRD_CACHE") or platformdirs.user_cache_dir("jaxvrd")).expanduser().resolve()


def cache_folder(name: str) -> Path:
    """A folder of the cache. If it cannot be made, that is an error only for whoever writes there."""
    folder = cache_root() / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def cache_lock(folder: Path) -> Iterator[None]:
    """Keeps other processes from building a folder. One that may not write there needs no lock."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder.with_name(f"{folder.name}.lock")))
        except OSError as error:
            if error.errno not in READ_ONLY:
                raise
        yield


@contextmanager
def downloading(folder: Path, *partial: str) -> Iterator[None]:
    """Locks a folder, and removes what matches the `partial` patterns: a killed download leaves such files behind."""

    def remove_partial() -> None:
        for path in [path for pattern in partial for path in folder.glob(pattern)]:
            with suppress(OSError):  # the cache may be read-only
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    with cache_lock(folder):
        remove_partial()
        try:
            yield
        finally:
            remove_partial()


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache. Commands call this; importing the library changes no setting."""
    import jax

    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if not jax.config.values["jax_compilation_cache_dir"] and os.path.isdir(folder := cache_folder("compiled")):  # noqa: PTH112
        jax.config.update("jax_compilation_cache_dir", str(folder))
        _remove_unreadable_programs(folder)
        if not os.access(folder, os.W_OK):  # XLA opens its own caches for writing
            jax.config.update("jax_persistent_cache_enable_xla_caches", "none")


def _remove_unreadable_programs(folder: Path) -> None:
    """JAX warns of an entry that a kill or a full disk cut short, and would never write over it."""
    show = warnings.showwarning

    def remove_or_show(message: Warning | str, *place: Any, **options: Any) -> None:
        fault = re.match(r"Error (reading|writing) persistent compilation cache entry for '(.*?)': ", str(message))
        if not fault:
            show(message, *place, **options)
        elif fault[1] == "reading":
            # It names the function but not the entry, so that function's other shapes are compiled again too.
            for entry in folder.glob(f"{glob.escape(fault[2])}-*"):
                with suppress(OSError):
                    entry.unlink()

    warnings.filterwarnings("always", "Error reading persistent compilation cache")
    warnings.showwarning = remove_or_show
