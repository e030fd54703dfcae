"""An SQLite file that serves as a cache. It is rebuilt if it is damaged or has another version."""

import errno
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from jaxvrd.core.console import log

Answer = TypeVar("Answer")
_WAIT_SECONDS = 600  # for another process's transaction
_CACHE_KIB = 131_072
_CANNOT_WRITE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
_SYSTEM_FAULTS = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_NOMEM)


class Database:
    """Opened on first use. `fill` brings it up to date, and is called each time that it is opened."""

    def __init__(self, path: Path, schema: str, version: int, fill: Callable[[sqlite3.Connection], None]) -> None:
        self._path = path
        self._schema = schema
        self._version = version
        self._fill = fill
        self._connection: sqlite3.Connection | None = None
        self._temporary = False

    def run(self, action: Callable[[sqlite3.Connection], Answer]) -> Answer:
        """Calls the action with a connection. If the action finds the file damaged, it is retried on a new file."""
        for _ in range(2):  # a damaged file may also be one that cannot be replaced
            try:
                return action(self._opened())
            except sqlite3.DatabaseError as error:
                self._recover(error)
        return action(self._opened())

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _opened(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = self._connect()
            (version,) = self._connection.execute("PRAGMA user_version").fetchone()
            if version not in (0, self._version):
                self._discard()
                self._connection = self._connect()
            if version != self._version:
                self._connection.executescript(
                    f"BEGIN IMMEDIATE; {self._schema} PRAGMA user_version = {self._version}; COMMIT;"
                )
            self._fill(self._connection)
        return self._connection

    def _connect(self) -> sqlite3.Connection:
        with suppress(OSError):  # SQLite then says that it cannot open the file
            self._path.parent.mkdir(exist_ok=True)
        # With an empty name, SQLite makes a temporary file and deletes it on closing.
        name = "" if self._temporary else self._path
        connection = sqlite3.connect(name, timeout=_WAIT_SECONDS, isolation_level=None)
        connection.execute("PRAGMA secure_delete = ON")  # so that a shared folder holds no trace of deleted results
        return connection

    def _recover(self, error: sqlite3.DatabaseError) -> None:
        self.close()
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # text that is not UTF-8 raises an error without a code
        if code == sqlite3.SQLITE_FULL:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._path)) from None
        if code in _SYSTEM_FAULTS:
            raise OSError(None, str(error), str(self._path)) from None
        if code in _CANNOT_WRITE:
            log.info(f"{self._path} cannot be written, so a temporary index is made.")
            self._temporary = True
        else:
            log.warning(f"{self._path} is damaged ({error}), and is made again.")
            self._discard()

    def _discard(self) -> None:
        self.close()
        try:
            self._path.unlink(missing_ok=True)
        except OSError:
            self._temporary = True


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Runs a transaction. It takes the write lock at once, so a second process waits instead of failing."""
    connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield
