"""A results folder during a run: which result belongs to which input, and which files may be replaced."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from filelock import AcquireReturnProxy, FileLock, Timeout

from jaxvrd.core.errors import InputError
from jaxvrd.formats.digests import stamp_of
from jaxvrd.formats.files import PathLike, composed, digest, file_digest, replacing
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.results import Origin, copy_result, read_origin
from jaxvrd.formats.videos import VideoSource
from jaxvrd.results.failures import Failures
from jaxvrd.results.index import Entry, Index
from jaxvrd.results.slots import HOSTS, MARK, PREDICTIONS, PREVIEWS, STATE, Slot, as_text, numbered, path_of, source_of
from jaxvrd.results.written import WrittenFiles

_LONGEST_STEM = 50  # characters; a file name holds 255 bytes


class Input(NamedTuple):
    """A file or a folder of frames, with the fingerprints that its result must have."""

    path: Path
    name: str  # its id in predictions, unless another input has taken that
    video: bool
    content: str
    settings: str


class Loss(NamedTuple):
    """A result that was taken out of the folder."""

    origin: Origin
    successor: Input | None  # the input that took its place; None if its file was replaced by one that failed


class ResultsFolder:
    """A result belongs to its input's content and settings, and names the path at which that input was last seen.

    A result that must make way is not deleted but set aside until the run ends. So a later input with that content
    finds it, even where two files have swapped names, and so does the next run after a kill.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.index = Index(self.path)
        self.written = WrittenFiles(self.path / STATE / "written.json")
        self.failures = Failures(self.path / STATE / "failures")
        self.lock_file = self.path / STATE / "lock"
        self._root = self.path.resolve()
        self._aside = self.path / STATE / "aside"
        self._losses: list[Loss] = []
        self._stamps: list[tuple[str, str, str]] = []  # for `Index.keep_stamps`
        self._holding: dict[tuple[str, str], bool] = {}  # by source and content

    @contextmanager
    def adding(self) -> Iterator[None]:
        """Holds the folder for one run, and clears away what belongs to no result."""
        with exclusive_lock(self.lock_file, self.path), closing(self.index):
            self.index.open()
            self._remove_leftovers()
            self.failures.forget_missing(self._root)
            yield
            self.index.keep_stamps(self._stamps)
            if self._aside.exists():
                shutil.rmtree(self._aside)
            if all(map(self._has_result, self.staged_results())):
                self.remove_staged()

    def source(self, path: Path) -> str:
        """How this folder names an input."""
        return source_of(path, self._root)

    def slot(self, entry: Entry) -> Slot:
        return Slot(self.path, entry.stem)

    def content(self, path: Path, media: ImageSource | VideoSource) -> str:
        """An input's fingerprint. It is not read again if nothing has written to it since an earlier run."""
        files = media.frame_files if isinstance(media, VideoSource) and path.is_dir() else [path]
        stamp, source = stamp_of(files), self.source(path)
        if stamp is None:
            return media.fingerprint
        if known := self.index.known_content(source, stamp):
            return known
        self._stamps.append((stamp, source, media.fingerprint))
        return media.fingerprint

    def keep(self, item: Input, draw: bool) -> Slot | None:
        """The input's result, if it is there under this path and whole."""
        source, earlier = self.source(item.path), self._earlier(item)
        for entry in earlier:
            same = (entry.source, entry.content, entry.settings) == (source, item.content, item.settings)
            if same and self.slot(entry).is_whole(item.video, draw):
                self._set_aside([other for other in earlier if other != entry], item)
                return self.slot(entry)
        return None

    def take_over(self, item: Input, draw: bool) -> Slot | None:
        """Gives the input the result that was made for the same content under another path, if there is one."""
        if self._same_result(item, draw) is None:
            return None
        slot, key = self.make_room(item)
        other = self._same_result(item, draw)  # making room may have set it aside
        assert other is not None
        return self._copy(other, item, slot, key)

    def staged_slot(self, item: Input) -> Slot:
        """Where one of several hosts leaves the input's result."""
        return Slot(self.path / STATE / HOSTS, digest(item.content, item.settings))

    def take_staged(self, item: Input, draw: bool) -> Slot | None:
        """Gives the input the result that a host has left for it, if there is one."""
        staged = self.staged_slot(item)
        return self._copy(staged, item, *self.make_room(item)) if staged.is_whole(item.video, draw) else None

    def staged_results(self) -> Iterator[Origin]:
        for file in (self.path / STATE / HOSTS).glob(f"*{PREDICTIONS}"):
            with suppress(InputError):
                yield read_origin(file)

    def remove_staged(self) -> None:
        shutil.rmtree(self.path / STATE / HOSTS, ignore_errors=True)

    def note_result(self, slot: Slot) -> None:
        """Takes note that a slot's predictions were written."""
        self.index.update(slot)

    def _copy(self, other: Slot, item: Input, slot: Slot, key: str) -> Slot:
        copy_result(other.predictions, slot.predictions, key, self.source(item.path))
        self.note_result(slot)
        for file, target in zip(other.media(item.video), slot.media(item.video), strict=True):
            if file.is_file():
                with replacing(target) as temporary:
                    shutil.copyfile(file, temporary)
        return slot

    def make_room(self, item: Input) -> tuple[Slot, str]:
        """Sets the input's earlier results aside. Returns a slot and a key that nothing else has."""
        earlier = self._earlier(item)
        self._set_aside(earlier, item)
        file_name = PurePosixPath(self.source(item.path)).name
        for entry in earlier:
            unchanged = PurePosixPath(entry.source).name == file_name and entry.video == item.video
            if unchanged and self.is_free(self.slot(entry)) and not self.index.has_key(entry.key):
                return self.slot(entry), entry.key
        stem = as_text(item.name if item.video else item.path.stem).lstrip(".")[:_LONGEST_STEM]
        slots = (Slot(self.path, name) for name in numbered(stem or "_"))
        keys = map(as_text, numbered(item.name) if item.video else numbered(item.path.stem, item.path.suffix))
        return next(filter(self.is_free, slots)), next(key for key in keys if not self.index.has_key(key))

    def succeed(self, path: Path) -> None:
        """Takes an input off the list of failures."""
        self.failures.remove(self.source(path))

    def fail(self, path: Path, message: str) -> None:
        """Lists an input as failed. Its earlier result goes only if another file now has its path."""
        self.failures.add(self.source(path), message)
        if path.exists():
            self._set_aside([entry for entry in self._at(path) if not self._is_there(entry)], None)

    def losses(self) -> list[Loss]:
        """The results that this run set aside, and that no input has taken over or made again."""
        return [loss for loss in self._losses if not self._has_result(loss.origin)]

    def _has_result(self, origin: Origin) -> bool:
        return any(entry.settings == origin.settings for entry in self.index.with_content(origin.content))

    def _at(self, path: Path) -> list[Entry]:
        absolute = as_text(os.path.realpath(path))  # as 0.2.0 wrote it
        sources = dict.fromkeys([self.source(path), absolute])
        return [entry for source in sources for entry in self.index.with_source(source)]

    def _earlier(self, item: Input) -> list[Entry]:
        """The results that the input's takes the place of: those of its path, and of the paths that it has left."""
        here = self._at(item.path)
        real = Path(os.path.realpath(item.path))
        alike = [entry for entry in self.index.with_content(item.content) if entry not in here]
        return here + [entry for entry in alike if not self._is_there(entry) or self._is_same_file(entry, real)]

    def _is_same_file(self, entry: Entry, real: Path) -> bool:
        """Whether a source that still opens is this very input by another way, and no copy of it."""
        if composed(entry.source.rpartition("/")[2]).casefold() != composed(real.name).casefold():
            return False
        # An absolute source is 0.2.0's, and in a copied project it still leads to the original.
        return Path(entry.source).is_absolute() or real.samefile(path_of(entry.source, self._root))

    def _is_there(self, entry: Entry) -> bool:
        """Whether a result's source still has the content that it was made from."""
        key = entry.source, entry.content
        if key not in self._holding:
            self._holding[key] = _has_content(Path(path_of(entry.source, self._root)), entry.content)
        return self._holding[key]

    def _same_result(self, item: Input, draw: bool) -> Slot | None:
        alike = [entry for entry in self.index.with_content(item.content) if entry.settings == item.settings]
        slots = [self._slot_aside(item.content, item.settings), *map(self.slot, alike)]
        return next((slot for slot in slots if slot.is_whole(item.video, draw)), None)

    def _slot_aside(self, content: str, settings: str) -> Slot:
        return Slot(self._aside, digest(content, settings))

    def _set_aside(self, entries: Sequence[Entry], successor: Input | None) -> None:
        for entry in entries:
            slot, aside = self.slot(entry), self._slot_aside(entry.content, entry.settings)
            with suppress(InputError):  # it was deleted or damaged during this run
                self._losses.append(Loss(read_origin(slot.predictions), successor))
            aside.preview.parent.mkdir(parents=True, exist_ok=True)
            # The predictions go last, so a kill leaves no drawing that nobody owns.
            files = [*slot.media(entry.video), slot.predictions]
            for file, target in zip(files, [*aside.media(entry.video), aside.predictions], strict=True):
                if file.is_file():
                    shutil.move(file, target)
            self.index.update(slot)

    def is_free(self, slot: Slot) -> bool:
        files = slot.predictions, slot.drawn(False), slot.drawn(True)
        return not self.index.has_slot(slot) and not any(map(os.path.lexists, files))

    def _remove_leftovers(self) -> None:
        """Those are half-written files, and the report's copies of inputs whose results were deleted."""
        names = {name: file_names(self.path / name) for name in (".", PREVIEWS, STATE, f"{STATE}/failures")}
        for folder, files in names.items():
            for name in files:
                if name.endswith(".partial") and re.fullmatch(r"\.[0-9a-f]{12}\.partial", name):
                    (self.path / folder / name).unlink()
        for name in names[PREVIEWS]:
            stem, _, suffix = name.rpartition(MARK)
            if stem and suffix in (".jpg", ".mp4") and stem + PREDICTIONS not in names["."]:
                (self.path / PREVIEWS / name).unlink()


def exclusive_lock(file: Path, folder: Path) -> AcquireReturnProxy:
    """Takes a lock on a results folder, or refuses at once."""
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(file, timeout=0).acquire()
    except Timeout:
        raise InputError(
            f"{folder}: another jaxvrd detect or watch is writing here. Wait, or give another -o."
        ) from None


def file_names(folder: Path) -> set[str]:
    """Empty if there is no such folder."""
    return set(os.listdir(folder)) if folder.is_dir() else set()  # noqa: PTH208


def _has_content(path: Path, content: str) -> bool:
    """It does not decode the file, since a decoder that is missing must not cost a result."""
    try:
        if path.is_dir():
            return VideoSource(path).fingerprint == content
        if not path.is_file():
            return False
        picture = file_digest(path)
        return content in (picture, digest([picture]))  # a video's is that of a list of one file
    except InputError:
        return False
    except OSError:  # it may not be read, so nothing shows that it has changed
        return True
