"""The folder of one run. It may be local or on gs://."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from jaxvrd.core import hosts
from jaxvrd.core.errors import InputError
from jaxvrd.formats.files import PathLike, is_present, is_remote
from jaxvrd.formats.saved_model import CONFIG_FILE, METADATA_FILE, WEIGHTS_FILE, folder_of, read_record


class Workdir:
    def __init__(self, path: PathLike) -> None:
        self.path = folder_of(path)
        self.config = self.path / CONFIG_FILE
        self.metadata = self.path / METADATA_FILE
        self.weights = self.path / WEIGHTS_FILE
        self.metrics = self.path / "metrics.json"
        self.histories = {"train": self.path / "losses.jsonl", "validation": self.path / "validation.jsonl"}
        self.tensorboard = self.path / "tensorboard"
        self.checkpoints = self.path / "checkpoints"

    def __str__(self) -> str:
        return str(self.path)

    def finished_steps(self) -> int:
        """The steps of the finished model, or 0 if there is none. A longer run replaces the model only at its end."""
        return read_record(self.path).settings["steps"] if is_present(self.weights) else 0

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps a second run out. It locks a file, since NFS does not share a lock on a folder between hosts."""
        with ExitStack() as stack:

            def lock() -> None:
                self.path.mkdir(parents=True, exist_ok=True)
                if is_remote(self.path):
                    return
                try:
                    stack.enter_context(FileLock(self.path / ".lock", timeout=0))
                except Timeout:
                    raise InputError(f"Another run is using {self}. Wait for it, or give another --workdir.") from None

            hosts.by_leader(lock)
            yield
