"""The encoder of a trained model, which is loaded on first use."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections, Track
from jaxvrd.core.records.checks import require_probabilities
from jaxvrd.core.threads import in_background
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.saved_model import TrainedModel
from jaxvrd.formats.videos import VideoSource
from jaxvrd.relations.image.inputs import union_boxes
from jaxvrd.relations.scene.sight import CROPS
from jaxvrd.vision.cache import CachedPatches, cached
from jaxvrd.vision.load import as_encoder, as_patch_encoder
from jaxvrd.vision.patches import PatchEncoder, Patches, patches_of
from jaxvrd.vision.protocols import RegionEncoder


class Features:
    """Computes the features that a model was trained on. A scene model has a `patch_encoder`, others an `encoder`.

    Args:
        model: its setting `appearance` names the encoder.
        cache: keep the features on disk.
        crops: the most passes of a patch encoder for a picture; with 0 it is never loaded.
    """

    def __init__(self, model: TrainedModel[Any], cache: bool = False, crops: int = CROPS) -> None:
        self.crops = crops
        self._config = model.config
        self._metadata = model.metadata
        self._cache = cache
        self._loading = threading.RLock()

    @property
    def network(self) -> RegionEncoder | None:
        """The region encoder, without the cache."""
        with self._loading:
            return self._network

    @property
    def encoder(self) -> RegionEncoder | None:
        """The region encoder, behind the disk cache if that is on."""
        return cached(self.network) if self.network and self._cache else self.network

    @property
    def patch_encoder(self) -> PatchEncoder | None:
        with self._loading:
            return self._patch_encoder

    def load(self) -> None:
        """Loads the encoder now. A patch encoder loads in the background, and a fault shows when it is first used."""
        if not self.network and self.patch_encoder:
            in_background(self.patch_encoder.load)

    def patches(self, images: Sequence[np.ndarray]) -> Sequence[Patches | None]:
        """The patch encoder's view of each RGB image, or None if there is no such encoder."""
        encoder = self.patch_encoder if images else None
        return patches_of(encoder, images) if encoder else [None] * len(images)

    def describe_images(self, images: Sequence[ImageSource], scenes: Sequence[Detections]) -> list[Detections]:
        """Adds features to the scenes that have none, if the model needs them."""
        scenes = list(scenes)
        lacking = [index for index, scene in enumerate(scenes) if len(scene) and scene.features is None]
        if lacking and self.encoder:
            found = self.encoder.regions([images[i] for i in lacking], [scenes[i].boxes for i in lacking])
            for index, features in zip(lacking, found, strict=True):
                scenes[index] = replace(scenes[index], features=features)
        return scenes

    @property
    def needs_tracks(self) -> bool:
        """Whether the encoder describes motion, so that the objects must be tracked through the video first."""
        return getattr(self.network, "NEEDS_TRACKS", False)

    def describe_frames(self, images: Sequence[np.ndarray], scenes: Sequence[Detections]) -> list[Detections]:
        """Adds features to the scenes of a video's frames, unless the encoder needs the tracks first."""
        return list(scenes) if self.needs_tracks else self.describe_images(list(map(ImageSource, images)), scenes)

    def describe_unions(self, image: ImageSource, boxes: np.ndarray) -> np.ndarray:
        """Features [n, D] of the box around each pair of boxes [n, 2, 4]."""
        if not len(boxes) or self.encoder is None:
            return np.zeros((len(boxes), 0), np.float32)
        around, places = np.unique(union_boxes(boxes), axis=0, return_inverse=True)
        return self.encoder.regions([image], [around])[0][places.ravel()]

    def describe_tracks(self, video: VideoSource, tracks: Sequence[Track]) -> list[Track]:
        """Fills the tracks' gaps. Adds features if the model needs them, and removes them if it does not."""
        require_probabilities([track.score for track in tracks])
        if self.encoder is None:
            tracks = [track if track.features is None else replace(track, features=None) for track in tracks]
        elif lacking := [track for track in tracks if track.features is None]:
            described = iter(self.encoder.tracks(video, lacking))
            tracks = [next(described) if track.features is None else track for track in tracks]
        return [track.filled() for track in tracks]

    @cached_property
    def _network(self) -> RegionEncoder | None:
        if self._config.kind == "scene":
            return None
        encoder = as_encoder(self._config.appearance, self._config.weights)
        self._require_same_weights(encoder)
        return encoder

    @cached_property
    def _patch_encoder(self) -> PatchEncoder | None:
        if not (self.crops and self._metadata.encoder and self._config.kind == "scene"):
            return None
        encoder = as_patch_encoder(self._config.appearance, self._config.weights)
        self._require_same_weights(encoder)
        return CachedPatches(encoder) if encoder and self._cache else encoder

    def _require_same_weights(self, encoder: RegionEncoder | PatchEncoder | None) -> None:
        require(
            encoder is None or self._metadata.encoder in ("", encoder.fingerprint),
            f"The weights of {self._config.appearance} are not those whose features this model learned; they may have "
            "been trained further. Put the earlier ones back, or train this model again in a new --workdir.",
        )
