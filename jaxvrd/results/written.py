"""Writes the files that sum up a folder, and never over one that someone else made or edited."""

import hashlib
from contextlib import suppress
from pathlib import Path

from jaxvrd.core.errors import InputError, located
from jaxvrd.formats.files import file_digest, read_json, write_json, writing
from jaxvrd.results.slots import as_text, numbered


class WrittenFiles:
    """Knows its files by their digests, which it keeps in `record`."""

    def __init__(self, record: Path) -> None:
        self._record = record

    def may_replace(self, path: Path, signature: bytes = b"") -> bool:
        """Whether a name is free, or holds what `replace` wrote. From before the record, a `signature` tells."""
        if path.is_symlink():
            return False
        if not path.is_file():
            return not path.exists()
        written = self._digests()
        if signature and as_text(path.name) not in written:
            with path.open("rb") as file:
                if signature in file.read(1024):
                    return True
        digest = file_digest(path)
        return any(digest in digests for digests in written.values())

    def replace(self, path: Path, content: bytes, signature: bytes = b"") -> Path:
        """Returns the file's path, which has a number if someone else's file has the name."""
        candidates = (path.with_name(name) for name in numbered(path.stem, path.suffix))
        path = next(candidate for candidate in candidates if self.may_replace(candidate, signature))
        written, name = self._digests(), as_text(path.name)
        before = [file_digest(path)] if path.exists() else []
        after = [hashlib.sha256(content).hexdigest()]
        # Whenever a kill comes, the record knows the file that it leaves.
        write_json(self._record, written | {name: before + after})
        with writing(path) as file:
            file.write(content)
        write_json(self._record, dict(sorted((written | {name: after}).items())))
        return path

    def _digests(self) -> dict[str, list[str]]:
        """By file name. If the record is lost, every file counts as someone else's."""
        with suppress(InputError), located(self._record):
            return {name: list(map(str, digests)) for name, digests in read_json(self._record).items()}
        return {}
