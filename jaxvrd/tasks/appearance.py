"""Appearance features of boxes and tracks: extracted once and cached on disk, or read from the user's file."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxvrd import hosts
from jaxvrd.cache import cache_folder
from jaxvrd.console import tracked
from jaxvrd.formats.features import FeatureFile
from jaxvrd.formats.files import digest, file_digest, writing
from jaxvrd.formats.pictures import read_picture
from jaxvrd.tasks.detectors import Detector, load_detector, load_vgg16

WAY_OUT = "Add or repair them, or train without pixels: --set appearance=none"
_PICTURES_A_ROUND = 64


def batches(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


class Appearance:
    """The source that a config's `appearance` names, other than none."""

    def __init__(self, name: str, weights: str = "") -> None:
        self._name, self._weights = name, weights
        self.file = FeatureFile(name) if name.endswith(".npz") else None

    @cached_property
    def model(self) -> Detector:
        return load_vgg16(self._weights) if self._name == "vgg16" else load_detector(self._name, self._weights)

    def fingerprint(self, pictures: Iterable[Path] = ()) -> str:
        return (
            file_digest(self.file.path)
            if self.file
            else digest(self.model.key, [file_digest(path) for path in pictures])
        )

    def of_images(self, names: Sequence[str], paths: Sequence[Path], boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Features [N, D] of each image's boxes. They lie in a file, since a large dataset's outgrow memory."""
        wanted = [index for index, own in enumerate(boxes) if len(own)]
        if file := self.file:
            found: Iterable[np.ndarray] = (file.of_boxes(names[index], boxes[index]) for index in wanted)
        else:
            rounds = batches(
                [(paths[index], boxes[index]) for index in wanted], _PICTURES_A_ROUND * jax.process_count()
            )
            found = (features for items in rounds for features in hosts.map_shares(self._extract, items))
        table = on_disk(tracked(found, "features", len(wanted)))
        return np.split(table, np.cumsum([len(own) for own in boxes])[:-1])

    def _extract(self, items: list[tuple[Path, np.ndarray]]) -> list[np.ndarray]:
        entries = [self.entry(file_digest(path), boxes) for path, boxes in items]
        found: list[Any] = [read_entry(entry) for entry in entries]
        for batch in batches([index for index, known in enumerate(found) if known is None], 4 * self.model.batch_size):
            pictures = [read_picture(items[index][0]) for index in batch]
            for index, features in zip(
                batch, self.model.regions(pictures, [items[index][1] for index in batch]), strict=True
            ):
                found[index] = write_entry(entries[index], features)
        return found

    def entry(self, *content: Any) -> Path:
        """The cache file for these weights and this content."""
        key = digest(*content)
        return cache_folder("features") / self.model.key / key[:2] / f"{key}.npy"

    def cached(self, compute: Callable[[], np.ndarray], *content: Any) -> np.ndarray:
        entry = self.entry(*content)
        features = read_entry(entry)
        return write_entry(entry, compute()) if features is None else features


def read_entry(path: Path) -> np.ndarray | None:
    """None if it is absent or damaged; either way it is computed again."""
    with contextlib.suppress(OSError, ValueError, EOFError):
        return np.load(path)
    return None


def write_entry(path: Path, features: np.ndarray) -> np.ndarray:
    with writing(path) as file:
        np.save(file, features)
    return features


def on_disk(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Joins arrays [n, D] in a nameless file of the cache, mapped into memory."""
    with tempfile.TemporaryFile(dir=cache_folder("features")) as file:
        width = 0
        for part in parts:
            width = part.shape[1]
            file.write(part.astype(np.float32).tobytes())
        file.flush()
        return np.memmap(file, np.float32, "r").reshape(-1, width) if file.tell() else np.zeros((0, 1), np.float32)
