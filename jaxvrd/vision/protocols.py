"""The interfaces of a detector and of a region encoder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Protocol

import numpy as np

from jaxvrd.core.arrays import batched
from jaxvrd.core.records import STRIDE, Detections, Track
from jaxvrd.formats.videos import VideoSource

_FRAMES_PER_BATCH = 16


class Detector(Protocol):
    """Finds objects. Any function of this form is one, and may return `supervision.Detections` too."""

    def __call__(self, images: list[np.ndarray], /) -> Sequence[Detections]:
        """The objects of each RGB image [H, W, 3]."""


class RegionEncoder(Protocol):
    """Describes what is inside boxes. A subclass needs only `fingerprint` and `regions`."""

    NEEDS_TRACKS: ClassVar[bool] = False  # true if it describes motion, and so cannot describe a single frame

    @property
    def fingerprint(self) -> str:
        """Changes whenever the features would. It is empty if they do not come from pixels."""

    def regions(self, images: Sequence[Any], boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Features [N, D] of each image's boxes [N, 4]. `np.asarray` gives an image's RGB pixels."""

    def tracks(self, video: VideoSource, tracks: Sequence[Track]) -> list[Track]:
        """The tracks with their features, from one frame in every half segment."""
        sampled = [sampled_frames(track) for track in tracks]
        tracks_in = defaultdict(list)
        for index, frames in enumerate(sampled):
            for frame in frames.tolist():
                tracks_in[frame].append(index)
        rows = defaultdict(list)
        for batch in batched(video.images_at(sorted(tracks_in)), _FRAMES_PER_BATCH):
            boxes = [np.array([tracks[index].at(np.array(frame)) for index in tracks_in[frame]]) for frame, _ in batch]
            for (frame, _), features in zip(batch, self.regions([image for _, image in batch], boxes), strict=True):
                for index, row in zip(tracks_in[frame], features, strict=True):
                    rows[index].append(row)
        return [
            replace(track, features=np.array(rows[index]), feature_frames=sampled[index])
            for index, track in enumerate(tracks)
        ]


def sampled_frames(track: Track) -> np.ndarray:
    """The frames in which a track is described. All tracks share them, unless one is too short to have any."""
    shared = track.frames[track.frames % STRIDE == STRIDE // 2]
    return shared if len(shared) else track.frames[[len(track.frames) // 2]]
