"""Text, JSON and array files: clear errors on reading, and no half-written file on writing."""

import gzip
import hashlib
import json
import os
import re
import shutil
import tempfile
import unicodedata
import uuid
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import orjson
from etils import epath

from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, located, require
from jaxvrd.core.outputs import require_not_output
from jaxvrd.formats.npz import NpzFile

PathLike: TypeAlias = str | os.PathLike
PACKAGE_DATA = Path(__file__).parent.parent / "data"
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")  # names of files that are already open


@contextmanager
def reading(path: PathLike) -> Iterator[IO[bytes]]:
    """Opens a file for reading, through gzip if its name ends in .gz."""
    require_not_output(path)
    try:
        with epath.Path(path).open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if str(path).endswith(".gz") else file  # type: ignore[misc]
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path}: this is a folder. Name a file in it.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: damaged or cut off ({error}). Write or fetch it again.") from None
    except OSError as error:
        if error.errno and not error.filename:  # a read that fails halfway names no file
            error.filename = str(path)
        raise


def read_text(path: PathLike) -> str:
    with reading(path) as file:
        return file.read().decode("utf-8-sig")


def names_a_file(names: str) -> bool:
    """Whether a list of names is a file's path, or looks like one: `verbs.csv`, `./verbs`, `lists/`."""
    return os.path.isfile(names) or bool(re.search(r"\w\.[A-Za-z]{2,5}$|^(~|\.{0,2})/|/$", names))  # noqa: PTH113


def read_names(names: str, numbered: bool = False) -> list[str]:
    """Reads names from a list with commas, or from a text file with commas or line ends. They may stand in quotes.

    A single line may have semicolons instead of commas, as some spreadsheets write it.

    `numbered` names stand for class numbers, so each line of a file with several is one name, whatever it holds.
    """
    is_file = names_a_file(names)
    require(
        not is_file or is_present(names),
        f"{names}: no such file. Check the path or, if this is a name, put a comma after it.",
    )
    text = read_text(names) if is_file else names
    listed = split_names(text, numbered)
    require(not names or listed, f"{names}: holds no names. List some, or drop the option.")
    return listed


def split_names(text: str, numbered: bool = False) -> list[str]:
    """Splits a text into names, as `read_names` does. It never reads a file."""
    lines = text.strip().splitlines()
    if numbered and len(lines) > 1:
        parts = lines
    else:
        parts = re.split(r"[,\t\r\n]" if len(lines) > 1 else r"[,;\t]", text.strip())
    return list(filter(None, (part.strip().strip("\"'“”[] ") for part in parts)))


def is_json(path: PathLike) -> bool:
    return str(path).lower().endswith((".json", ".json.gz"))


def read_json(path: PathLike, compact: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """Reads a JSON file. `compact` may replace each object as soon as it is parsed, to save memory."""
    # Unlike orjson, json lets NaN through, so that the record which holds it can be named.
    try:
        with reading(path) as file:
            return json.load(file, object_hook=compact)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: broken JSON at line {error.lineno}, column {error.colno} ({error.msg}). "
            "Correct it or write it again."
        ) from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:  # thousands of digits, or of brackets
        raise InputError(f"{path}: broken JSON ({error}). Correct it or write it again.") from None


def read_arrays(path: PathLike) -> dict[str, np.ndarray]:
    with reading(path) as file, located(path):
        return dict(NpzFile(file))


@contextmanager
def replacing(path: PathLike) -> Iterator[epath.Path]:
    """Yields a temporary name whose content goes to `path` if the block succeeds. A link or a pipe stays one."""
    writer = _copy_to_stream if _is_stream(path) else _write_and_rename
    try:
        with writer(path) as temporary:
            yield temporary
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


def is_remote(path: PathLike) -> bool:
    """Whether it is a URL such as gs://bucket/run."""
    return "://" in str(path)


def is_present(path: PathLike) -> bool:
    """Whether the path exists. Unlike `Path.exists`, it raises if the disk cannot tell."""
    if is_remote(path):
        return epath.Path(path).exists()
    try:
        Path(path).stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def _is_stream(path: PathLike) -> bool:
    return str(path).startswith(_DESCRIPTORS) or Path(path).is_fifo() or Path(path).is_char_device()


@contextmanager
def _copy_to_stream(path: PathLike) -> Iterator[epath.Path]:
    """Yields a temporary file and then copies it to a pipe or device, since some writers need to seek."""
    with tempfile.TemporaryDirectory() as folder:
        temporary = epath.Path(folder, "whole")
        yield temporary
        with temporary.open("rb") as source, Path(path).open("ab") as stream:
            shutil.copyfileobj(source, stream)


@contextmanager
def _write_and_rename(path: PathLike) -> Iterator[epath.Path]:
    target = epath.Path(path if is_remote(path) else os.path.realpath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield temporary
        if not is_remote(path):
            with Path(temporary).open("rb+") as file:
                os.fsync(file.fileno())  # or a power loss may leave the new name on an empty file
            if target.exists():
                shutil.copymode(target, temporary)  # a private file stays private
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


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
    """Refuses, before any work, to write over a named input or to write two results to one file."""
    taken = [os.path.realpath(path) for path in inputs if path]
    for path in (path for path in outputs if path and not _is_stream(path)):
        place = os.path.realpath(path)
        require(place not in taken, f"{path} is named twice, and would be overwritten. Choose another output.")
        require(not Path(path).is_dir(), f"{path} is a folder. Name a file to write.")
        taken.append(place)


def visible_files(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """Lists the files below a folder that have one of the suffixes. Hidden files and `__MACOSX` are skipped.

    Links are followed, but no folder is entered twice. A folder that cannot be read is named in a warning.
    """
    wanted = tuple(suffixes)
    found: list[Path] = []
    seen = set(Path(os.path.realpath(folder)).parents)  # a link to one of these is a loop
    pending = deque([folder] if folder.is_dir() else [])
    while pending:
        parent = pending.popleft()
        place = parent.resolve()
        if place in seen:
            continue
        seen.add(place)
        _, subfolders, files = next(os.walk(parent, onerror=_warn_unreadable), ("", [], []))
        folders = [parent / name for name in sorted(subfolders) if not name.startswith((".", "__MACOSX"))]
        found += [parent / name for name in files if name.lower().endswith(wanted) and not name.startswith(".")]
        # Links come last, so that a file's real path wins over a path through a link.
        pending.extendleft(path for path in folders if not path.is_symlink())
        pending.extend(path for path in folders if path.is_symlink())
    return sorted(found)


def _warn_unreadable(error: OSError) -> None:
    if not isinstance(error, PermissionError):
        raise error
    log.warning(f"{error.filename}: left out, since it cannot be read ({error.strerror}). Check its permissions.")


def to_nfc(name: object) -> str:
    """Normalises a name to Unicode NFC. macOS stores accents apart from their letters, and annotations rarely do."""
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
