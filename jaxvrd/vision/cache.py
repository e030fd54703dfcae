"""Features kept on disk, by their encoder, their media and their boxes."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from jaxvrd.core.cache import cache_folder, cache_root
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError
from jaxvrd.core.records import Track
from jaxvrd.formats.files import digest, read_arrays, writing
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.videos import VideoSource
from jaxvrd.vision.patches import PatchEncoder
from jaxvrd.vision.precision import product_precision
from jaxvrd.vision.protocols import RegionEncoder

_DECODING_VERSION = 2  # raise it whenever some file is decoded into other pixels than before


@dataclass(frozen=True)
class CachedEncoder(RegionEncoder):
    """Extracts the features of a dataset's files once. An interrupted extraction goes on where it stopped."""

    encoder: RegionEncoder

    @property
    def fingerprint(self) -> str:
        return self.encoder.fingerprint

    def regions(self, images: Sequence[ImageSource], boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        entries = [self._entry(image.fingerprint, wanted) for image, wanted in zip(images, boxes, strict=True)]
        found = [read_entry(entry).get("features") for entry in entries]
        if missing := [index for index, features in enumerate(found) if features is None]:
            extracted = self.encoder.regions([images[i] for i in missing], [boxes[i] for i in missing])
            for index, features in zip(missing, extracted, strict=True):
                found[index] = features
                write_entry(entries[index], {"features": features})
        return [np.asarray(features) for features in found]

    def tracks(self, video: VideoSource, tracks: Sequence[Track]) -> list[Track]:
        entry = self._entry(video.fingerprint, *(field for track in tracks for field in (track.frames, track.boxes)))
        names = ("features", "feature_frames")
        arrays = read_entry(entry)
        if len(arrays) == len(names) * len(tracks):
            return [replace(track, **{name: arrays[f"{name}{i}"] for name in names}) for i, track in enumerate(tracks)]
        tracks = self.encoder.tracks(video, tracks)
        write_entry(entry, {f"{name}{i}": getattr(track, name) for i, track in enumerate(tracks) for name in names})
        return tracks

    def _entry(self, *content: object) -> Path:
        return cache_entry(self.fingerprint, digest(_DECODING_VERSION, product_precision(), *content))


@dataclass(frozen=True)
class CachedPatches(PatchEncoder):
    """Extracts the tokens of each picture or crop once."""

    encoder: PatchEncoder

    @property
    def fingerprint(self) -> str:
        return self.encoder.fingerprint

    def patches(self, images: Sequence[np.ndarray]) -> np.ndarray:
        entries = [cache_entry(self.fingerprint, digest(product_precision(), image.shape, image)) for image in images]
        found = [read_entry(entry).get("patches") for entry in entries]
        if missing := [index for index, patches in enumerate(found) if patches is None]:
            for index, patches in zip(missing, self.encoder.patches([images[i] for i in missing]), strict=True):
                found[index] = np.asarray(patches, np.float16)
                write_entry(entries[index], {"patches": found[index]})
        return np.array(found)

    def pool(self, tokens: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return self.encoder.pool(tokens, shares)

    def sentences(self, texts: Sequence[str]) -> np.ndarray | None:
        return self.encoder.sentences(texts)


def cached(encoder: RegionEncoder) -> RegionEncoder:
    """Adds the cache to an encoder. One that reads no pixels is returned as it is."""
    return CachedEncoder(encoder) if encoder.fingerprint else encoder


def cache_entry(fingerprint: str, key: str) -> Path:
    return cache_folder("features") / digest(fingerprint) / key[:2] / f"{key}.npz"


def read_entry(path: Path) -> dict[str, Any]:
    """Reads a cache entry. The result is empty if the file is absent, damaged or unreadable."""
    with contextlib.suppress(InputError, OSError):
        return read_arrays(path)
    return {}


def write_entry(path: Path, arrays: dict[str, Any]) -> None:
    """Writes a cache entry. If the cache is read-only or full, it warns once and goes on."""
    try:
        with writing(path) as file:
            np.savez(file, **arrays)
    except OSError as error:
        _warn_not_kept(cache_root(), error.strerror)


@cache
def _warn_not_kept(root: Path, cause: str) -> None:
    log.warning(f"{root}: {cause}, so new features are not kept. JAXVRD_CACHE can name another folder for the cache.")


def on_disk(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Joins arrays [n, D] in a memory-mapped temporary file, since a large dataset's features do not fit in RAM."""
    folder = cache_folder("features")
    with tempfile.TemporaryFile(dir=folder if os.access(folder, os.W_OK) else None) as file:
        width = 0
        for part in parts:
            if len(part):
                width = part.shape[1]
            file.write(part.astype(np.float32).tobytes())
        file.flush()
        return np.memmap(file, np.float32, "r").reshape(-1, width) if file.tell() else np.zeros((0, 1), np.float32)
