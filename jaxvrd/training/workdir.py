"""The folder of one run. It may be local or on gs://."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from etils import epath

from jaxvrd import hosts
from jaxvrd.errors import InputError
from jaxvrd.formats.files import PathLike, read_text, to_json, writing


class Workdir:
    def __init__(self, path: PathLike) -> None:
        self.is_local = "://" not in str(path)
        self.path = epath.Path(Path(path).expanduser().resolve() if self.is_local else path)  # Orbax needs it absolute
        self.config = self.path / "config.json"
        self.card = self.path / "model.json"
        self.weights = self.path / "model.safetensors"
        self.metrics = self.path / "metrics.json"
        self.losses = self.path / "losses.jsonl"
        self.checkpoints = self.path / "checkpoints"

    def __str__(self) -> str:
        return str(self.path)

    def read_losses(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in read_text(self.losses).splitlines()] if self.losses.exists() else []

    def write_losses(self, rows: list[dict[str, Any]]) -> None:
        with writing(self.losses) as file:
            file.write(b"".join(to_json(row) + b"\n" for row in rows))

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
