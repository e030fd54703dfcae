"""The names of a results folder's files, and how it writes down the paths of its inputs."""

import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from jaxvrd.formats.files import PathLike
from jaxvrd.formats.results import WATCHED

MARK = ".relations"
PREDICTIONS = f"{MARK}.json"
PREVIEWS = "report_files"
STATE = ".jaxvrd"
HOSTS = "hosts"  # in STATE, while several hosts work
_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


class Slot(NamedTuple):
    """The files of one input."""

    folder: Path
    stem: str

    @property
    def predictions(self) -> Path:
        return self.folder / f"{self.stem}{PREDICTIONS}"

    @property
    def preview(self) -> Path:
        """The picture, or a video's first frame, with nothing drawn."""
        return self.folder / PREVIEWS / f"{self.stem}{MARK}.jpg"

    @property
    def plain_video(self) -> Path:
        """The video with nothing drawn."""
        return self.preview.with_suffix(".mp4")

    def drawn(self, video: bool) -> Path:
        return self.predictions.with_suffix(".mp4" if video else ".jpg")

    def media(self, video: bool) -> list[Path]:
        """The files besides the predictions, in the order in which they are written."""
        if video:
            return [self.preview, self.plain_video, self.drawn(video)]
        return [self.preview, self.drawn(video)]

    def is_whole(self, video: bool, draw: bool) -> bool:
        """Whether it has all the files that a run writes, with or without drawing."""
        media = self.media(video) if draw else [self.preview]
        return all(file.is_file() for file in (self.predictions, *media))


def stem_of(file: bytes) -> str:
    """The stem of a slot, from the name of its JSON file."""
    return os.fsdecode(file).removesuffix(PREDICTIONS)


def source_of(path: Path, root: Path) -> str:
    """Returns an input's path as a folder records it: relative to `root`, which is the folder's real path."""
    real = Path(os.path.realpath(path))
    if real.drive != root.drive:  # no relative path joins two of Windows's drives
        return as_text(real.as_posix())
    return as_text(os.path.relpath(real, root).replace(os.sep, "/"))


def path_of(source: str, root: Path) -> str:
    """The absolute path of a source. A source that is absolute, as 0.2.0 wrote it, stays as it is."""
    if source.startswith(WATCHED):
        return source
    if "\\x" in source:
        source = os.fsdecode(_ESCAPED_BYTE.sub(lambda match: bytes.fromhex(match[1].decode()), source.encode()))
    return os.path.normpath(root / source)


def as_text(name: PathLike) -> str:
    """A path whose bytes may not be UTF-8, as text that JSON can hold."""
    return os.fsencode(name).decode(errors="backslashreplace")


def numbered(stem: str, suffix: str = "") -> Iterator[str]:
    """`a.jpg`, `a-2.jpg`, `a-3.jpg` and so on."""
    yield f"{stem}{suffix}"
    for number in count(2):
        yield f"{stem}-{number}{suffix}"
