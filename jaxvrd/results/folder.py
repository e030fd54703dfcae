"""The files of a results folder, and which of them may be replaced."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, located, require
from jaxvrd.formats.files import PathLike, file_digest, read_json, write_json, writing
from jaxvrd.formats.results import Origin, Summary, read_origin, read_summary

MARK = ".relations"
PREVIEWS = "report_files"
_RECORD = "written.json"
_LONGEST_STEM = 50  # characters; a file name holds 255 bytes


class Slot(NamedTuple):
    """The files of one input."""

    folder: Path
    stem: str

    def _file(self, suffix: str, *inside: str) -> Path:
        return self.folder.joinpath(*inside, f"{self.stem}{MARK}{suffix}")

    @property
    def predictions(self) -> Path:
        return self._file(".json")

    @property
    def preview(self) -> Path:
        """The picture, or a video's first frame, with nothing drawn."""
        return self._file(".jpg", PREVIEWS)

    def drawn(self, video: bool) -> Path:
        return self._file(".mp4" if video else ".jpg")


class ResultsFolder:
    """A result belongs to the input that its JSON names as `source`. Every other file is someone else's."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._state = self.path / ".jaxvrd"

    def slots(self) -> list[Slot]:
        files = self.path.glob(f"*{MARK}.json")
        return sorted(Slot(self.path, file.name.removesuffix(f"{MARK}.json")) for file in files if file.name[0] != ".")

    def summaries(self) -> list[tuple[Slot, Summary]]:
        """Every result. One that cannot be read is named, and stays as it is."""
        found = []
        for slot in self.slots():
            try:
                found.append((slot, read_summary(slot.predictions)))
            except InputError as error:
                log.warning(f"Left out: {error}")
        return found

    @contextmanager
    def adding(self) -> Iterator[None]:
        """Holds the folder for one run, and clears away what a killed run left half written."""
        self._state.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._state / "lock", timeout=0).acquire()
        except Timeout:
            raise InputError(f"{self.path}: another jaxvrd detect is writing here. Wait, or give another -o.") from None
        with lock:
            for folder in (self.path, self.path / PREVIEWS, self._state):
                for file in folder.glob(".*.partial"):
                    if re.fullmatch(r"\.[0-9a-f]{12}\.partial", file.name):
                        file.unlink()
            yield

    def claim(self, source: Path, key: str, content: str, video: bool) -> tuple[Slot, Origin]:
        """An input's slot, with what it holds now. A new one gets a name and a key that nothing else has."""
        origins, place = self._origins, as_text(source.resolve())
        alike = ((own, Path(origins[own].source)) for own in self._by_content.get(content, ()))
        moved = (own for own, before in alike if before.name == Path(place).name and not before.exists())
        slot = self._by_source.get(place) or next(moved, None)
        if slot is None:
            stem = as_text(key if video else source.stem).lstrip(".")[:_LONGEST_STEM]
            slot = next(own for own in (Slot(self.path, name) for name in _numbered(stem)) if self._is_free(own))
            keys = _numbered(key) if video else _numbered(source.stem, source.suffix)
            key = next(own for own in map(as_text, keys) if own not in self._keys)
            origins[slot] = Origin(key)
            self._keys.add(key)
            self._names.add(slot.predictions.name.casefold())
        self._by_source[place] = slot
        before = origins[slot]
        origins[slot] = Origin(before.key, place)
        return slot, before

    def may_replace(self, path: Path, signature: bytes = b"") -> bool:
        """Whether a name is free, or holds what `replace_own` wrote. From before the record, a `signature` tells."""
        if path.is_symlink() or not path.is_file():
            return not (path.is_symlink() or path.exists())
        written, digest = self._written(), file_digest(path)
        with path.open("rb") as file:
            signed = bool(signature) and signature in file.read(1024) and as_text(path.name) not in written
        return signed or any(digest in own for own in written.values())

    def replace_own(self, path: Path, content: bytes, signature: bytes = b"") -> Path:
        """Writes a file that sums up the folder. If a user's own or edited file has its name, it gets a number."""
        names = (path.with_name(own) for own in _numbered(path.stem, path.suffix))
        path = next(own for own in names if self.may_replace(own, signature))
        written, digest = self._written(), hashlib.sha256(content).hexdigest()
        # Whenever a kill comes, the record knows the file that it leaves.
        name = as_text(path.name)
        write_json(self._state / _RECORD, written | {name: [*map(file_digest, filter(Path.exists, [path])), digest]})
        with writing(path) as file:
            file.write(content)
        write_json(self._state / _RECORD, dict(sorted((written | {name: [digest]}).items())))
        return path

    def _written(self) -> dict[str, list[str]]:
        """The digests of the files that `replace_own` wrote, by name. If they are lost, no file is its own."""
        with suppress(InputError), located(_RECORD):
            return {name: list(map(str, digests)) for name, digests in read_json(self._state / _RECORD).items()}
        return {}

    def _is_free(self, slot: Slot) -> bool:
        """Letter case does not count, as on most desktops."""
        files = slot.predictions, slot.drawn(False), slot.drawn(True)
        return not any(file.name.casefold() in self._names for file in files)

    @cached_property
    def _origins(self) -> dict[Slot, Origin]:
        origins = {}
        for slot in self.slots():
            with suppress(InputError):  # `summaries` says so
                origins[slot] = read_origin(slot.predictions)
        return origins

    @cached_property
    def _by_source(self) -> dict[str, Slot]:
        return {origin.source: slot for slot, origin in self._origins.items()}

    @cached_property
    def _by_content(self) -> dict[str, list[Slot]]:
        slots: dict[str, list[Slot]] = {}
        for slot, origin in self._origins.items():
            slots.setdefault(origin.content, []).append(slot)
        return slots

    @cached_property
    def _keys(self) -> set[str]:
        return {origin.key for origin in self._origins.values()}

    @cached_property
    def _names(self) -> set[str]:
        return {file.name.casefold() for folder in (self.path, self.path / PREVIEWS) for file in folder.glob("*")}


def open_results(path: PathLike) -> ResultsFolder:
    """A folder that has results already."""
    folder = ResultsFolder(path)
    require(folder.slots(), f"{path}: holds no results. Name a folder that jaxvrd detect wrote with -o.")
    return folder


def as_text(name: PathLike) -> str:
    """A path whose bytes may not be UTF-8, as text that JSON can hold."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _numbered(stem: str, suffix: str = "") -> Iterator[str]:
    return (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
