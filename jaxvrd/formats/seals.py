"""A seal lists a folder's files with their digests, so that later damage can be found."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from shutil import rmtree

from etils import epath

from jaxvrd.core.cache import cache_lock
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError
from jaxvrd.formats.files import PathLike, file_digest, is_present, read_json, write_json

SEAL = ".digests"


def seal(folder: PathLike, names: Iterable[str] | None = None) -> None:
    """Records the folder's files as they are now: all, or those in and below some of its entries."""
    root = epath.Path(folder)
    entries = root.iterdir() if names is None else (root / name for name in names)
    files = (file for file in _files(entries) if file.name != SEAL)
    write_json(root / SEAL, {file.relative_to(root).as_posix(): file_digest(file) for file in files})


def damaged_files(folder: PathLike) -> list[str] | None:
    """Lists the files that are gone or have changed, or returns None without a seal. A failed read raises its error."""
    root = epath.Path(folder)
    if not is_present(root / SEAL):
        return None
    try:
        digests = dict(read_json(root / SEAL))
    except (InputError, TypeError, ValueError):
        return [SEAL]
    return [name for name in digests if not is_present(root / name) or file_digest(root / name) != digests[name]]


def clear_unless_whole(folder: Path) -> bool:
    """Returns whether a folder of the cache is whole, and removes it if not. The caller must hold its lock."""
    damaged = damaged_files(folder)
    if damaged:
        log.warning(f"{folder / damaged[0]} is damaged, so its folder in the cache is made again.")
    is_whole = damaged is not None and not damaged
    if not is_whole and is_present(folder):
        rmtree(folder)
    return is_whole


def build_once(folder: Path, build: Callable[[], object]) -> Path:
    """Builds a folder of the cache, unless it is whole. Waits while another process builds it."""
    with cache_lock(folder):
        if not clear_unless_whole(folder):
            folder.mkdir(parents=True)
            build()
            seal(folder)
    return folder


def _files(entries: Iterable[epath.Path]) -> Iterator[epath.Path]:
    for entry in sorted(entries):
        yield from _files(entry.iterdir()) if entry.is_dir() else [entry]
