"""Writes the files that sum up a folder, and never over one that someone else made or edited."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from jaxvrd.core.errors import InputError, located
from jaxvrd.formats.files import file_digest, read_json, write_json, writing
from jaxvrd.results.slots import as_text, numbered


class WrittenFiles:
    """Recognises the files that it wrote by their digests, which it keeps in the file `record`."""

    def __init__(self, record: Path) -> None:
        self._record = record

    def may_replace(self, path: Path) -> bool:
        """Whether a name is free, or holds what `replace` wrote."""
        return self._replaceable(path, b"") is not None

    def replace(self, path: Path, content: bytes, signature: bytes = b"") -> Path:
        """Writes a file and returns its path. If someone else's file has the name, a number is added to it.

        Early releases kept no record, so their files are recognised by the `signature` near the start.
        """
        names = numbered(path.stem, path.suffix)
        before = None
        while before is None:
            path = path.with_name(next(names))
            before = self._replaceable(path, signature)
        written = self._digests()
        name = as_text(path.name)
        after = [hashlib.sha256(content).hexdigest()]
        # Record both digests first, so that the file is recognised even if the process is killed here.
        write_json(self._record, written | {name: before + after})
        with writing(path) as file:
            file.write(content)
        write_json(self._record, dict(sorted((written | {name: after}).items())))
        return path

    def _replaceable(self, path: Path, signature: bytes) -> list[str] | None:
        """The file's digest in a list, which is empty if there is no file. None if the file is someone else's."""
        if not os.path.lexists(path):
            return []
        if path.is_symlink() or not path.is_file():
            return None
        written = self._digests()
        digest = file_digest(path)
        if signature and as_text(path.name) not in written:
            with path.open("rb") as file:
                if signature in file.read(1024):
                    return [digest]
        return [digest] if any(digest in digests for digests in written.values()) else None

    def _digests(self) -> dict[str, list[str]]:
        """Reads the digests by file name. If the record is lost, every file counts as someone else's."""
        with suppress(InputError), located(self._record):
            return {name: list(map(str, digests)) for name, digests in read_json(self._record).items()}
        return {}
