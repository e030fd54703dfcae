"""The one folder for downloads, prepared datasets, features and compiled code. It may be read-only."""

import errno
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def cache_root() -> Path:
    return Path(os.environ.get("JAXVRD_CACHE") or platformdirs.user_cache_dir("jaxvrd")).expanduser().resolve()


def cache_folder(name: str) -> Path:
    """Returns a folder of the cache, and creates it if possible. In a read-only cache, only a later write fails."""
    folder = cache_root() / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def cache_lock(folder: Path) -> Iterator[None]:
    """Keeps other processes from building a folder. In a read-only cache it takes no lock."""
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
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()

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
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = cache_folder("compiled")
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir can raise PermissionError)
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    # After either error JAX uses a freshly compiled program, so the user has nothing to do.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache entry")
    if os.access(folder, os.W_OK):
        with suppress(OSError):  # such as a full disk; the next command checks again
            _remove_damaged_programs(folder)
    else:
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")  # XLA opens these for writing


def _remove_damaged_programs(folder: Path) -> None:
    """Checks the entries that were written since the last check. JAX never replaces one that a kill cut short."""
    from jax._src.compilation_cache import decompress_executable  # JAX chooses between zlib and Zstandard

    stamp = folder / ".checked"
    last_check = stamp.stat().st_mtime if stamp.exists() else 0
    for entry in folder.glob("*-cache"):
        if entry.stat().st_mtime < last_check:
            continue
        content = entry.read_bytes()
        try:
            decompress_executable(content)
        except Exception:  # each compressor has a different error type
            entry.unlink(missing_ok=True)
    stamp.touch()
