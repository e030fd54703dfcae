"""Digests of files that may be large. A large file is read once, and again only when it has been written to."""

from contextlib import suppress
from pathlib import Path

from jaxvrd.core.cache import cache_folder
from jaxvrd.formats.files import digest, file_digest, write_text

_LARGE = 20_000_000  # bytes


def remembered_digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    status = path.stat()
    if status.st_size < _LARGE:
        return file_digest(path)
    # `cp -p` can set the time of modification back, but not that of the last change.
    stamp = digest(f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    entry = cache_folder("digests") / stamp
    with suppress(OSError, UnicodeDecodeError):
        return entry.read_text("ascii")
    found = file_digest(path)
    with suppress(OSError):  # a cache that is read-only or full costs only time
        write_text(entry, found)
    return found
