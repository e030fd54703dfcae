"""Texts as vectors. A text tower is loaded only for a text whose vector is neither shipped nor cached."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np

from jaxvrd.formats.files import PACKAGE_DATA, digest, read_arrays
from jaxvrd.formats.weights import Published
from jaxvrd.vision.cache import cache_entry, read_entry, write_entry

TextEncoder: TypeAlias = Callable[[Sequence[str]], np.ndarray]  # texts to vectors [N, D]
SHIPPED = PACKAGE_DATA / "text"


class TextVectors:
    """A `TextEncoder` with a cache. It rounds to half precision, so shipped, cached and new vectors agree."""

    def __init__(self, model: Published, load_tower: Callable[[], TextEncoder], dimension: int) -> None:
        self.model, self._load_tower, self._dimension = model, load_tower, dimension
        self._lock = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        with self._lock:
            if new := self.unknown(texts):
                for text, vector in zip(new, self._tower(new).astype(np.float16), strict=True):
                    write_entry(self._entry(text), {"vector": vector})
                    self._known[text] = vector
            return np.array([self._known[text] for text in texts], np.float32).reshape(len(texts), self._dimension)

    def unknown(self, texts: Sequence[str]) -> list[str]:
        """Returns the texts whose vectors are neither shipped nor cached."""
        for text in set(texts) - self._known.keys():
            if entry := read_entry(self._entry(text)):
                self._known[text] = entry["vector"]
        return [text for text in dict.fromkeys(texts) if text not in self._known]

    def _entry(self, text: str) -> Path:
        return cache_entry(self.model.revision, digest(text.encode(errors="replace").decode()))

    @cached_property
    def _known(self) -> dict[str, np.ndarray]:
        path = SHIPPED / f"{self.model.name.lower()}.npz"
        if not path.exists():
            return {}
        arrays = read_arrays(path)
        return dict(zip(arrays["texts"].tolist(), arrays["vectors"], strict=True))

    @cached_property
    def _tower(self) -> TextEncoder:
        return self._load_tower()
