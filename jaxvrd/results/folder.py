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
from jaxvrd.formats.files import PathLike, digest, file_digest, replacing, to_nfc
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


class Removal(NamedTuple):
    """A result that was taken out of the folder."""

    origin: Origin
    successor: Input | None  # the input that took its place; None if its file was replaced by one that failed


class ResultsFolder:
    """Finds, reuses and replaces the results in a folder.

    A result is identified by its input's content and settings. It also records that input's last known path.
    A replaced result is set aside, and deleted only when the run ends. So a later input with that content can reuse
    it, for example when two files have swapped names. The next run can too, if this one is killed.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.index = Index(self.path)
        self.written = WrittenFiles(self.path / STATE / "written.json")
        self.failures = Failures(self.path / STATE / "failures")
        self.lock_file = self.path / STATE / "lock"
        self._root = self.path.resolve()
        self._aside = self.path / STATE / "aside"
        self._removals: list[Removal] = []
        self._stamps: list[tuple[str, str, str]] = []  # for `Index.keep_stamps`
        self._is_unchanged_cache: dict[tuple[str, str], bool] = {}  # by source and content

    @contextmanager
    def adding(self) -> Iterator[None]:
        """Locks the folder for one run, and deletes the files that belong to no result."""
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
        """Returns an input's path as this folder records it."""
        return source_of(path, self._root)

    def slot(self, entry: Entry) -> Slot:
        return Slot(self.path, entry.stem)

    def content(self, path: Path, media: ImageSource | VideoSource) -> str:
        """Returns an input's fingerprint. The input is not read again if its size and times are unchanged."""
        files = media.frame_files if isinstance(media, VideoSource) and path.is_dir() else [path]
        stamp = stamp_of(files)
        source = self.source(path)
        if stamp is None:
            return media.fingerprint
        if known := self.index.known_content(source, stamp):
            return known
        self._stamps.append((stamp, source, media.fingerprint))
        return media.fingerprint

    def existing_result(self, item: Input, draw: bool) -> Slot | None:
        """Returns the input's complete result under this path, if there is one, and sets its other results aside."""
        source = self.source(item.path)
        earlier = self._earlier_results(item)
        for entry in earlier:
            same = (entry.source, entry.content, entry.settings) == (source, item.content, item.settings)
            if same and self.slot(entry).is_whole(item.video, draw):
                self._set_aside([other for other in earlier if other != entry], item)
                return self.slot(entry)
        return None

    def take_over(self, item: Input, draw: bool) -> Slot | None:
        """Gives the input the result that was made for the same content under another path, if there is one."""
        if self._matching_result(item, draw) is None:
            return None
        slot, key = self.make_room(item)
        other = self._matching_result(item, draw)  # making room may have set it aside
        assert other is not None
        return self._copy(other, item, slot, key)

    def staged_slot(self, item: Input) -> Slot:
        """Returns the slot in which one of several hosts leaves the input's result."""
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

    def index_result(self, slot: Slot) -> None:
        """Updates the index after a slot's predictions were written."""
        self.index.update(slot)

    def _copy(self, other: Slot, item: Input, slot: Slot, key: str) -> Slot:
        copy_result(other.predictions, slot.predictions, key, self.source(item.path))
        self.index_result(slot)
        for file, target in zip(other.media(item.video), slot.media(item.video), strict=True):
            if file.is_file():
                with replacing(target) as temporary:
                    shutil.copyfile(file, temporary)
        return slot

    def make_room(self, item: Input) -> tuple[Slot, str]:
        """Sets the input's earlier results aside. Returns an unused slot and an unused key."""
        earlier = self._earlier_results(item)
        self._set_aside(earlier, item)
        file_name = PurePosixPath(self.source(item.path)).name
        for entry in earlier:
            unchanged = PurePosixPath(entry.source).name == file_name and entry.video == item.video
            if unchanged and self.is_free(self.slot(entry)) and not self.index.has_key(entry.key):
                return self.slot(entry), entry.key
        stem = as_text(item.name if item.video else item.path.stem).lstrip(".")[:_LONGEST_STEM]
        slots = (Slot(self.path, name) for name in numbered(stem or "_"))
        names = numbered(item.name) if item.video else numbered(item.path.stem, item.path.suffix)
        free_key = next(key for key in map(as_text, names) if not self.index.has_key(key))
        return next(filter(self.is_free, slots)), free_key

    def clear_failure(self, path: Path) -> None:
        """Takes an input off the list of failures."""
        self.failures.remove(self.source(path))

    def record_failure(self, path: Path, message: str) -> None:
        """Lists an input as failed. Its earlier result is removed only if the file has changed."""
        self.failures.add(self.source(path), message)
        if path.exists():
            self._set_aside([entry for entry in self._results_at(path) if not self._is_unchanged(entry)], None)

    def removals(self) -> list[Removal]:
        """Lists the results that this run set aside, and that no input has taken over or made again."""
        return [removal for removal in self._removals if not self._has_result(removal.origin)]

    def _has_result(self, origin: Origin) -> bool:
        return any(entry.settings == origin.settings for entry in self.index.with_content(origin.content))

    def _results_at(self, path: Path) -> list[Entry]:
        absolute = as_text(os.path.realpath(path))  # as 0.2.0 wrote it
        sources = dict.fromkeys([self.source(path), absolute])
        return [entry for source in sources for entry in self.index.with_source(source)]

    def _earlier_results(self, item: Input) -> list[Entry]:
        """Lists the results that the input replaces: those at its path, and at the paths it was moved from."""
        here = self._results_at(item.path)
        real = Path(os.path.realpath(item.path))
        alike = [entry for entry in self.index.with_content(item.content) if entry not in here]
        return here + [entry for entry in alike if not self._is_unchanged(entry) or self._is_same_file(entry, real)]

    def _is_same_file(self, entry: Entry, real: Path) -> bool:
        """Whether a result's source is the file `real`, reached by another path, and not a copy of it."""
        if to_nfc(entry.source.rpartition("/")[2]).casefold() != to_nfc(real.name).casefold():
            return False
        # Release 0.2.0 wrote absolute sources. In a copied project they still point to the original file.
        return Path(entry.source).is_absolute() or real.samefile(path_of(entry.source, self._root))

    def _is_unchanged(self, entry: Entry) -> bool:
        """Whether a result's source still has the content that it was made from."""
        key = entry.source, entry.content
        if key not in self._is_unchanged_cache:
            self._is_unchanged_cache[key] = _has_content(Path(path_of(entry.source, self._root)), entry.content)
        return self._is_unchanged_cache[key]

    def _matching_result(self, item: Input, draw: bool) -> Slot | None:
        alike = [entry for entry in self.index.with_content(item.content) if entry.settings == item.settings]
        slots = [self._slot_aside(item.content, item.settings), *map(self.slot, alike)]
        return next((slot for slot in slots if slot.is_whole(item.video, draw)), None)

    def _slot_aside(self, content: str, settings: str) -> Slot:
        return Slot(self._aside, digest(content, settings))

    def _set_aside(self, entries: Sequence[Entry], successor: Input | None) -> None:
        for entry in entries:
            slot = self.slot(entry)
            aside = self._slot_aside(entry.content, entry.settings)
            with suppress(InputError):  # it was deleted or damaged during this run
                self._removals.append(Removal(read_origin(slot.predictions), successor))
            aside.preview.parent.mkdir(parents=True, exist_ok=True)
            # The predictions go last, so a killed run leaves no drawing without them.
            files = [*slot.media(entry.video), slot.predictions]
            for file, target in zip(files, [*aside.media(entry.video), aside.predictions], strict=True):
                if file.is_file():
                    shutil.move(file, target)
            self.index.update(slot)

    def is_free(self, slot: Slot) -> bool:
        files = slot.predictions, slot.drawn(video=False), slot.drawn(video=True)
        return not self.index.has_slot(slot) and not any(map(os.path.lexists, files))

    def _remove_leftovers(self) -> None:
        """Deletes half-written files, and the report's copies of inputs whose results were deleted."""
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
    """Returns the names in a folder, or an empty set if there is no such folder."""
    return set(os.listdir(folder)) if folder.is_dir() else set()  # noqa: PTH208


def _has_content(path: Path, content: str) -> bool:
    """Whether an input has this fingerprint. Files are not decoded, so a missing decoder removes no result."""
    try:
        if path.is_dir():
            return VideoSource(path).fingerprint == content
        if not path.is_file():
            return False
        picture = file_digest(path)
        return content in (picture, digest([picture]))  # a video's fingerprint is the digest of a list of its one file
    except InputError:
        return False
    except OSError:  # an unreadable file counts as unchanged
        return True
