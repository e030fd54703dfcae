"""Vectors that users bring: appearance features of boxes or tracks, and word vectors."""

import io
import re
from collections.abc import Sequence

import numpy as np

from jaxvrd.core.errors import InputError, named, require
from jaxvrd.core.geometry import iou
from jaxvrd.core.records import Track, label_key
from jaxvrd.core.records.checks import as_boxes, as_float32
from jaxvrd.formats.files import PathLike, reading
from jaxvrd.formats.npz import NpzFile

_MATCH_IOU = 0.8  # the IoU at which a row of the file is taken to describe a box


class FeatureArrays:
    """An .npz file, read one entry at a time."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with reading(path), named(path):  # `reading` says what is wrong with the path
            self._arrays = NpzFile(path)
        self._width: int | None = None

    def of_boxes(self, image: str, boxes: np.ndarray) -> np.ndarray:
        """Returns the boxes' features [N, D], from the entries IMAGE/boxes and IMAGE/features."""
        with named(self.path):
            known = as_boxes(self._entry(f"{image}/boxes"))
            features = self._features(f"{image}/features")
            if len(known) != len(features):
                raise InputError(f"{image} has {len(known)} boxes but {len(features)} rows of features.")
            overlaps = iou(boxes[:, None], known)
            lacking = boxes[overlaps.max(1, initial=0) < _MATCH_IOU]
            if len(lacking):
                box = lacking[0].tolist()
                raise InputError(f"{image} has no features for the box {box}. Add it, as x1, y1, x2, y2.")
            return features[overlaps.argmax(1)]

    def of_track(self, video: str, track: Track) -> np.ndarray:
        """Returns the track's features from the entry VIDEO/TID: [1, D], or one row for each of its frames."""
        with named(self.path):
            features = self._features(f"{video}/{track.id}")
            if len(features) not in (1, len(track.frames)):
                raise InputError(f"{video}/{track.id} needs one row, or one for each of its {len(track.frames)} boxes.")
            return features

    def _entry(self, key: str) -> np.ndarray:
        array = self._arrays.get(key)
        if array is None:
            raise InputError(f"has no entry {key!r}. See docs/formats.md.")
        return array

    def _features(self, key: str) -> np.ndarray:
        features = np.atleast_2d(as_float32(self._entry(key), key))
        self._width = self._width or features.shape[-1]
        if features.shape[1:] != (self._width,):
            raise InputError(f"{key} has shape {list(features.shape)}; other rows are {self._width} wide.")
        return features


def read_word_vectors(path: PathLike, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Reads word2vec or GloVe text. A name that it lacks gets the mean vector of its words, or else is left out."""
    words = {name: label_key(name).replace("/", " ").split() for name in names}
    vectors = _read_vectors(path, set(map(label_key, names)).union(*words.values()))
    by_name = {}
    for name in names:
        keys = [label_key(name)] if label_key(name) in vectors else [word for word in words[name] if word in vectors]
        if keys:
            by_name[name] = np.mean([vectors[key] for key in keys], 0)
    require(by_name, f"{path}: has a vector for none of the classes. Each line must be a word and its numbers.")
    return by_name


def _read_vectors(path: PathLike, wanted: set[str]) -> dict[str, np.ndarray]:
    """Reads the vectors of the wanted words. If a word has several spellings, the one in lower case wins."""
    vectors: dict[str, np.ndarray] = {}
    width = 0
    with reading(path) as file:
        for number, line in enumerate(io.TextIOWrapper(file, "utf-8-sig"), 1):
            if not line.strip():
                continue
            if not width and (header := re.fullmatch(r"\s*\d+\s+(\d{1,6})\s*", line)):  # word2vec's count and width
                width = int(header[1])
                continue
            width = width or len(line.split()) - 1
            if label_key(line.split(maxsplit=1)[0]) in wanted:
                with named(f"{path}, line {number}"):
                    word, vector = _parse_word_line(line.split(), width)
                if word.islower() or label_key(word) not in vectors:
                    vectors[label_key(word)] = vector
    return vectors


def _parse_word_line(fields: list[str], width: int) -> tuple[str, np.ndarray]:
    """Splits a line into its word and vector. A few of GloVe's words hold spaces, such as `at name@domain.com`."""
    words = fields[:-width]
    fits = words and not any(re.fullmatch(r"-?\d[\d.e+-]*", word) for word in words[1:])
    require(fits, f"it must be a word and {width} numbers, as the first line says.")
    return " ".join(words), as_float32(fields[-width:], "the vector")
