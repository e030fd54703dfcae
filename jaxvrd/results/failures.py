"""The inputs that failed. Each stays listed until it succeeds or is gone."""

from collections.abc import Iterator
from pathlib import Path

from jaxvrd.core.errors import InputError, located
from jaxvrd.formats.files import digest, read_json, write_json
from jaxvrd.results.slots import path_of


class Failures:
    """Keeps one small file for each failure, so that thousands of failures do not each rewrite a long list."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, source: str, message: str) -> None:
        write_json(self._file(source), {"source": source, "message": message})

    def remove(self, source: str) -> None:
        self._file(source).unlink(missing_ok=True)

    def forget_missing(self, root: Path) -> None:
        """Removes the failures whose input no longer exists. Their sources are relative to `root`."""
        for source, _ in self._read():
            if not Path(path_of(source, root)).exists():
                self.remove(source)

    def messages(self) -> list[str]:
        """Returns the messages, sorted by source."""
        return [message for _, message in sorted(self._read())]

    def _file(self, source: str) -> Path:
        return self._folder / f"{digest(source)}.json"

    def _read(self) -> Iterator[tuple[str, str]]:
        for file in sorted(self._folder.glob("*.json")):
            try:
                with located(file):
                    content = read_json(file)
                    failure = str(content["source"]), str(content["message"])
            except InputError:  # the input's next run writes it again
                file.unlink()
            else:
                yield failure
