"""Describes a track by the bag of words of the dense trajectories inside its boxes (Shang et al., ACM MM 2017)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from jaxvrd.core.errors import InputError
from jaxvrd.core.records import Track
from jaxvrd.formats.files import PACKAGE_DATA, digest, read_arrays
from jaxvrd.formats.images import resize
from jaxvrd.formats.videos import VideoSource
from jaxvrd.vision.motion.filters import grey
from jaxvrd.vision.motion.trajectories import LENGTH, Trajectories, dense_trajectories
from jaxvrd.vision.protocols import RegionEncoder, sampled_frames

CODEBOOKS = PACKAGE_DATA / "trajectory_words.npz"
_SHORTER_SIDE = 240  # the method's bounds are in pixels, and were set on videos of this size
_USUAL_FPS = 30  # a faster video is thinned to about this
_SIDE_STEP = 16  # frames come in few sizes, so compilations stay few


@dataclass(frozen=True, eq=False)
class TrajectoryEncoder(RegionEncoder):
    """`appearance=idt`. A trajectory belongs to a track if most of its points lie in that track's boxes."""

    NEEDS_TRACKS: ClassVar[bool] = True

    codebooks: Mapping[str, np.ndarray] = field(repr=False)  # by descriptor, its words [K, D]

    @cached_property
    def fingerprint(self) -> str:
        return digest(*self.codebooks.values())

    @property
    def size(self) -> int:
        """The number of words in all codebooks."""
        return sum(map(len, self.codebooks.values()))

    def regions(self, images: Sequence[Any], boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        raise InputError("appearance=idt describes motion, so it is for video models. For pictures, use vgg16 or detr.")

    def tracks(self, video: VideoSource, tracks: Sequence[Track]) -> list[Track]:
        """The tracks with a bag for every half segment. A trajectory counts in the one that is nearest its middle."""
        tracks = [track.filled() for track in tracks]
        described = [sampled_frames(track) for track in tracks]
        counts = [np.zeros((len(frames), self.size), np.float32) for frames in described]
        end = max((track.end for track in tracks), default=0)
        for frames, trajectories in video_trajectories(video, end):
            words = self.words(trajectories.descriptors)
            for track, sampled, count in zip(tracks, described, counts, strict=True):
                if track.begin <= frames[-1] and frames[0] < track.end:
                    row = np.abs(sampled - frames.mean()).argmin()
                    inside = words[_lie_inside(trajectories.paths, frames, track)]
                    count[row] += np.bincount(inside.ravel(), minlength=self.size)
        return [
            replace(track, features=bags(count), feature_frames=sampled)
            for track, sampled, count in zip(tracks, described, counts, strict=True)
        ]

    def words(self, descriptors: Mapping[str, np.ndarray]) -> np.ndarray:
        """[N, codebooks]: each trajectory's nearest word of each kind, numbered through all codebooks."""
        columns = []
        first = 0
        for name, codebook in self.codebooks.items():
            closeness = descriptors[name] @ codebook.T - np.square(codebook).sum(1) / 2
            columns.append(first + closeness.argmax(1))
            first += len(codebook)
        return np.stack(columns, 1)


def bags(counts: np.ndarray) -> np.ndarray:
    """[n, words + 1]: the root of each word's share. An extra word, counted once, stands for no motion."""
    counts = np.pad(counts, ((0, 0), (0, 1)), constant_values=1)
    return np.sqrt(counts / counts.sum(1, keepdims=True))


def video_trajectories(video: VideoSource, end: int) -> Iterator[tuple[np.ndarray, Trajectories]]:
    """The trajectories before frame `end`, in the video's own pixels. Each set comes with its frames' numbers [16]."""
    step = max(round(video.header.fps / _USUAL_FPS), 1)
    factors = np.ones(2)  # from the small frames' pixels to the video's

    def small_frames(images: Iterable[tuple[int, np.ndarray]]) -> Iterator[np.ndarray]:
        for _, image in images:
            height, width = _small_size(*image.shape[:2])
            factors[:] = image.shape[1] / width, image.shape[0] / height
            yield np.asarray(grey(resize(image, height, width)))

    for trajectories in dense_trajectories(small_frames(video.images_at(range(0, end, step)))):
        frames = step * (trajectories.start + np.arange(LENGTH + 1))
        yield frames, trajectories._replace(paths=(trajectories.paths + 0.5) * factors - 0.5)


def _small_size(height: int, width: int) -> tuple[int, int]:
    scale = min(_SHORTER_SIDE / min(height, width), 1)
    steps = np.maximum(np.round(np.array([height, width]) * scale / _SIDE_STEP), 1).astype(int)
    return int(_SIDE_STEP * steps[0]), int(_SIDE_STEP * steps[1])


def _lie_inside(paths: np.ndarray, frames: np.ndarray, track: Track) -> np.ndarray:
    """[N]: whether most points of each trajectory lie in the track's boxes."""
    boxes = track.at(frames)
    is_in_box = ((paths >= boxes[:, :2]) & (paths <= boxes[:, 2:])).all(2)
    return (is_in_box & np.isin(frames, track.frames)).mean(1) > 0.5


@cache
def shipped_trajectory_encoder() -> TrajectoryEncoder:
    """Loads the encoder with the codebooks that `benchmarks/trajectories.py` fits."""
    return TrajectoryEncoder({name: words.astype(np.float32) for name, words in read_arrays(CODEBOOKS).items()})
