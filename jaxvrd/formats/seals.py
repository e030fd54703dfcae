"""A list of a folder's files with their digests. It tells damage from a fault that will pass."""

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
    """The files that are gone or have changed; None without a seal. A read that fails raises: it proves nothing."""
    root = epath.Path(folder)
    if not is_present(root / SEAL):
        return None
    try:
        digests = dict(read_json(root / SEAL))
    except (InputError, TypeError, ValueError):
        return [SEAL]
    return [name for name, own in digests.items() if not is_present(root / name) or file_digest(root / name) != own]


def clear_unless_whole(folder: Path) -> bool:
    """Removes a folder of the cache that is damaged or half built, and says if it is whole. Hold its lock."""
    damaged = damaged_files(folder)
    if damaged:
        log.warning(f"{folder / damaged[0]} is damaged, so its folder in the cache is made again.")
    if damaged != [] and is_present(folder):
        rmtree(folder)
    return damaged == []


def build_once(folder: Path, build: Callable[[], object]) -> Path:
    """Builds a folder of the cache, unless it is whole already or another process is at it."""
    with cache_lock(folder):
        if not clear_unless_whole(folder):
            folder.mkdir(parents=True)
            build()
            seal(folder)
    return folder


def _files(entries: Iterable[epath.Path]) -> Iterator[epath.Path]:
    for entry in sorted(entries):
        yield from _files(entry.iterdir()) if entry.is_dir() else [entry]
