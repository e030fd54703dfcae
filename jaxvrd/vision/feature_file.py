"""The user's own features, as a region encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.core.records import Track
from jaxvrd.formats.features import FeatureArrays
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.videos import VideoSource
from jaxvrd.vision.protocols import RegionEncoder

_ADVICE = "Give Detections or Tracks that carry their features, or a file that has them: --set appearance=FILE.npz"


@dataclass(frozen=True)
class FeatureFile(RegionEncoder):
    """Looks features up by the name of their image or video. The file is opened only if some are wanted."""

    path: str

    @property
    def fingerprint(self) -> str:
        return ""

    def regions(self, images: Sequence[ImageSource], boxes: Sequence[np.ndarray]) -> list[np.ndarray]:
        require(all(image.name for image in images), f"This model was trained on your own features. {_ADVICE}")
        return [self._arrays.of_boxes(image.name, wanted) for image, wanted in zip(images, boxes, strict=True)]

    def tracks(self, video: VideoSource, tracks: Sequence[Track]) -> list[Track]:
        return [replace(track, features=self._arrays.of_track(video.name, track)) for track in tracks]

    @cached_property
    def _arrays(self) -> FeatureArrays:
        require(Path(self.path).exists(), f"{self.path}: no such file of features. {_ADVICE}")
        return FeatureArrays(self.path)
