"""Text, JSON and array files: clear errors on reading, and no half-written file on writing."""

import gzip
import hashlib
import json
import os
import unicodedata
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import orjson
from etils import epath

from jaxvrd.core.errors import InputError, require

PathLike: TypeAlias = str | os.PathLike
PACKAGE_DATA = Path(__file__).parent.parent / "data"


@contextmanager
def reading(path: PathLike) -> Iterator[IO[bytes]]:
    """Opens a file for reading, through gzip if its name ends in .gz."""
    try:
        with epath.Path(path).open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if str(path).endswith(".gz") else file  # type: ignore[misc]
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path}: this is a folder. Name a file in it.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: damaged or cut off ({error}). Write or fetch it again.") from None


def read_text(path: PathLike) -> str:
    with reading(path) as file:
        return file.read().decode("utf-8-sig")


def read_names(names: str) -> list[str]:
    """Names that are separated by commas, or the lines of a text file."""
    parts = read_text(names).splitlines() if os.path.isfile(names) or names.endswith(".txt") else names.split(",")  # noqa: PTH113
    require(not names or any(map(str.strip, parts)), f"{names}: holds no names. List some, or drop the option.")
    return [part.strip() for part in parts if part.strip()]


def is_json(path: PathLike) -> bool:
    return str(path).lower().endswith((".json", ".json.gz"))


def read_json(path: PathLike, compact: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """`compact` replaces each object as soon as it is parsed."""
    # Unlike orjson, json lets NaN through, so that the record which holds it can be named.
    try:
        with reading(path) as file:
            return json.load(file, object_hook=compact)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: broken JSON at line {error.lineno}, column {error.colno} ({error.msg}). "
            "Correct it or write it again."
        ) from None


def read_arrays(path: PathLike) -> dict[str, np.ndarray]:
    with reading(path) as file:
        require(zipfile.is_zipfile(file), f"{path}: not an .npz file, or cut off. Write it with numpy.savez.")
        file.seek(0)
        try:
            return dict(np.load(file))
        except ValueError:
            raise InputError(f"{path}: holds Python objects. Save plain arrays of numbers or strings.") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[epath.Path]:
    """Yields a temporary name that becomes `path` if the block succeeds."""
    target = epath.Path(path)
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def writing(path: PathLike) -> Iterator[IO[bytes]]:
    """Opens a file for writing, through gzip if its name ends in .gz."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        if str(path).endswith(".gz"):
            with gzip.GzipFile("", "wb", 5, file, mtime=0) as packed:
                yield packed  # type: ignore[misc]
        else:
            yield file


def write_text(path: PathLike, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def to_json(value: Any, indent: bool = False) -> bytes:
    option = orjson.OPT_SERIALIZE_NUMPY | (orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE if indent else 0)
    return orjson.dumps(value, default=lambda array: array.tolist(), option=option)


def write_json(path: PathLike, value: Any, indent: bool = False) -> None:
    with writing(path) as file:
        file.write(to_json(value, indent))


def require_distinct(inputs: Iterable[PathLike | None], outputs: Iterable[PathLike | None]) -> None:
    """Refuses to write over an input, or two results to one file."""
    taken = [Path(path).resolve() for path in inputs if path]
    for path in filter(None, outputs):
        require(
            Path(path).resolve() not in taken,
            f"{path} is named twice, and would be overwritten. Choose another output.",
        )
        require(not Path(path).is_dir(), f"{path} is a folder. Name a file to write.")
        taken.append(Path(path).resolve())


def visible_files(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """The files below a folder with one of the suffixes, less what desktops and archivers leave there."""
    wanted, found = tuple(suffixes), []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if name.lower().endswith(wanted) and not name.startswith(".")]
    return sorted(found)


def composed(name: object) -> str:
    """macOS stores the accents of a file name apart from their letters, and annotations rarely do."""
    return unicodedata.normalize("NFC", str(name))


def file_digest(path: PathLike) -> str:
    with reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def digest(*parts: Any) -> str:
    """A short fingerprint of JSON-like values and arrays."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part.tobytes() if isinstance(part, np.ndarray) else to_json(part))
    return hasher.hexdigest()[:24]


def require_version(found: int, known: int) -> None:
    require(found <= known, f"format version {found} is newer than this jaxvrd reads ({known}). Upgrade jaxvrd.")
