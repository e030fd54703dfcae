"""The folder of one run. It may be local or on gs://."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from jaxvrd.core import hosts
from jaxvrd.core.errors import InputError
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.saved_model import CONFIG_FILE, METADATA_FILE, WEIGHTS_FILE, folder_of


class Workdir:
    def __init__(self, path: PathLike) -> None:
        self.is_local = "://" not in str(path)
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

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps a second run out. The lock is on the folder itself and dies with the process."""
        with ExitStack() as stack:

            def lock() -> None:
                self.path.mkdir(parents=True, exist_ok=True)
                if not self.is_local:
                    return
                descriptor = os.open(self.path, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise InputError(f"Another run is using {self}. Wait for it, or give another --workdir.") from None

            hosts.by_leader(lock)
            yield
