"""A video dataset's annotations, read from its TFDS builder one video at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxvrd.core import hosts
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import VideoAnnotation, Vocabulary
from jaxvrd.datasets.builders import ImagenetVidvrd, Vidor
from jaxvrd.datasets.examples import decode_video
from jaxvrd.datasets.generated_videos import draw_videos, generate_videos
from jaxvrd.datasets.sources import announce_generated
from jaxvrd.datasets.splits import HOLDOUT, held_out, require_split
from jaxvrd.formats.files import PathLike, digest


@dataclass(frozen=True, eq=False)
class VideoSplit:
    """The videos of a split. Only their names are in memory; each is read when it is asked for."""

    source: Any
    stored: Vocabulary  # what the ids in the prepared examples stand for
    rows: Mapping[str, int]  # video id: its row in the source, sorted by id

    @property
    def names(self) -> list[str]:
        return list(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> VideoAnnotation:
        return decode_video(self.source[self.rows[name]], self.stored)

    def __iter__(self) -> Iterator[VideoAnnotation]:
        return (self[name] for name in self.rows)

    def only(self, names: Sequence[str]) -> "VideoSplit":
        return replace(self, rows={name: self.rows[name] for name in names})


@dataclass(frozen=True, eq=False)
class VideoDataset:
    folder: Path
    vocabulary: Vocabulary
    splits: Mapping[str, VideoSplit]
    training: str  # the name of the training split
    public: str  # the name of the split that papers report on
    contents: Mapping[str, str]  # each video's fingerprint
    draw: Callable[[], Path] | None = None  # generated videos are drawn only once their pixels are wanted

    @property
    def media_folder(self) -> Path:
        return hosts.leader_first(self.draw) if self.draw else self.folder

    def split(self, name: str) -> VideoSplit:
        require_split(name, self.splits, self.folder)
        return self.splits[name]

    def is_labelled(self, split: str) -> bool:
        """Whether the split is there, and has relations."""
        return any(video.predicates for video in self.splits.get(split, ()))

    @cached_property
    def training_triplets(self) -> np.ndarray | None:
        if self.training not in self.splits:
            return None
        return np.concatenate([video.triplets(self.vocabulary) for video in self.splits[self.training]])

    def with_holdout(self, fold: int) -> "VideoDataset":
        whole = self.split(self.training)
        parts = {
            self.training: whole.only([name for name in whole.names if not held_out(name, fold)]),
            HOLDOUT: whole.only([name for name in whole.names if held_out(name, fold)]),
        }
        require(all(parts.values()), f"{self.folder}: too few training videos to hold a tenth out. Try another fold.")
        return replace(self, splits={**self.splits, **parts})

    def fingerprint(self) -> str:
        return digest(self.vocabulary, self.contents)


def open_videos(name: str, data: PathLike | None, generated: int = 0) -> VideoDataset:
    """Opens a dataset, and prepares it if needed. `generated` is the number of generated training videos."""
    announce_generated(name, data)
    kind = Vidor if name == "vidor" else ImagenetVidvrd
    builder = hosts.leader_first(
        lambda: kind(generate_videos(generated) if name == "generated_video" else data).prepare_quietly()
    )
    metadata = builder.info.metadata
    stored = Vocabulary(tuple(metadata["objects"]), tuple(metadata["predicates"]))
    splits, contents = {}, {}
    for split, source in sorted(builder.as_data_source().items()):
        rows, left_out = {}, 0
        for row, example in enumerate(source):
            video = example["name"].decode()
            rows[video] = row
            contents[f"{split}/{video}"] = digest(*(example[key] for key in ("tracks", "frames", "boxes", "relations")))
            left_out += example["left_out"]
        if left_out:
            log.info(f"Relations of {split} that are left out, as their subject or object has no box: {left_out:,}.")
        splits[str(split)] = VideoSplit(source, stored, dict(sorted(rows.items())))
    vocabulary = Vocabulary(tuple(sorted(metadata["classes"])), tuple(sorted(stored.predicates)))
    draw = partial(draw_videos, generated) if name == "generated_video" else None
    training, public = kind.SPLITS
    return VideoDataset(builder.source, vocabulary, splits, training, public, dict(sorted(contents.items())), draw)
