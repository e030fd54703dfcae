"""Tells whether a file has been written to, so that a large one need not be read again for its digest."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jaxvrd.core.cache import cache_folder
from jaxvrd.formats.files import digest, file_digest, write_text

_MIN_CACHED_BYTES = 20_000_000  # bytes
_SETTLED_SECONDS = 3  # some disks keep times in steps of two seconds


def stamp_of(files: Iterable[Path]) -> str | None:
    """Returns a stamp that changes when a file is written to. None after a write too recent to tell from the next."""
    statuses = [file.stat() for file in files]
    times = [second for status in statuses for second in (status.st_mtime, status.st_ctime)]
    if any(abs(time.time() - second) < _SETTLED_SECONDS for second in times):
        return None
    # `cp -p` can set the time of modification back, but not that of the last change.
    marks = [(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in statuses]
    return digest(repr(marks))  # as text, since an inode's number may be too large for JSON


def remembered_digest(path: Path) -> str:
    """The SHA-256 of a file's content. It is cached for large files."""
    stamp = stamp_of([path])
    if stamp is None or path.stat().st_size < _MIN_CACHED_BYTES:
        return file_digest(path)
    entry = cache_folder("digests") / digest(str(path.stat().st_dev), stamp)
    with suppress(OSError, UnicodeDecodeError):
        return entry.read_text("ascii")
    found = file_digest(path)
    with suppress(OSError):  # a cache that is read-only or full costs only time
        write_text(entry, found)
    return found
