"""Many hosts fill one results folder. Each stages the results of its inputs, and the first then adds them all in order.

So the folder is the same as from one process. If the job is killed, the next run reuses the staged results.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from jaxvrd.core.errors import require
from jaxvrd.core.job import Share
from jaxvrd.formats.files import digest, read_json, write_json
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.videos import VideoSource
from jaxvrd.results.folder import Input, ResultsFolder, exclusive_lock
from jaxvrd.results.slots import HOSTS, STATE, Slot

_POLL_SECONDS = 0.2


class StagingFolder(ResultsFolder):
    """A results folder as one host of several sees it. It reads no index, and changes no result."""

    def __init__(self, path: Path, share: Share, draw: bool) -> None:
        super().__init__(path)
        self._share = share
        self._draw = draw
        self._hosts = self.path / STATE / HOSTS
        self._done: set[str] = set()  # the staged stems of the results that the folder has already

    @contextmanager
    def working(self) -> Iterator[None]:
        """Holds this host's lock, which is released if its process dies. Enter it before any host starts to work."""
        with exclusive_lock(self._lock_file(self._share.rank), self.path):
            if self._share.is_first:
                with closing(self.index):
                    entries = self.index.entries()
                whole = [entry for entry in entries if self.slot(entry).is_whole(entry.video, self._draw)]
                write_json(self._hosts / "done.json", [digest(entry.content, entry.settings) for entry in whole])
            yield

    def read_done(self) -> None:
        """Reads what the first host found in the folder. Call it once all hosts are `working`."""
        file = self._hosts / "done.json"
        require(file.exists(), f"{self.path}: the hosts see different folders here. Give an -o that they share.")
        self._done = set(read_json(file))

    def wait_for_others(self) -> None:
        """Returns once every other host has finished or died."""
        for rank in range(1, self._share.hosts):
            with FileLock(self._lock_file(rank)).acquire(poll_interval=_POLL_SECONDS):
                pass

    def content(self, path: Path, media: ImageSource | VideoSource) -> str:
        return media.fingerprint

    def existing_result(self, item: Input, draw: bool) -> Slot | None:
        slot = self.staged_slot(item)
        return slot if slot.stem in self._done or slot.is_whole(item.video, draw) else None

    def take_over(self, item: Input, draw: bool) -> None:
        return None

    def take_staged(self, item: Input, draw: bool) -> None:
        return None

    def make_room(self, item: Input) -> tuple[Slot, str]:
        slot = self.staged_slot(item)
        return slot, slot.stem

    def index_result(self, slot: Slot) -> None:
        """The first host indexes it later."""

    def clear_failure(self, path: Path) -> None:
        """The first host keeps the list of failures."""

    def record_failure(self, path: Path, message: str) -> None:
        """The first host tries the input again, and lists its failure."""

    def _lock_file(self, rank: int) -> Path:
        return self._hosts / f"{rank}.lock" if rank else self.lock_file
