"""What a scene model sees of a video: a few frames a second, each of which serves until the next."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jaxvrd.core.records import Detections
from jaxvrd.formats.videos import Frame
from jaxvrd.inference.config import DetectConfig
from jaxvrd.relations.scene.inputs import Sight
from jaxvrd.relations.scene.sight import pool_regions
from jaxvrd.tracking.stillness import ChangeFinder
from jaxvrd.tracking.tracker import TrackLog
from jaxvrd.vision.patches import PatchEncoder, Patches, patches_of
from jaxvrd.vision.tiles import cut_out, lie_within, zoom_tiles

_WAIT, _LONGEST_LEAD = 6.0, 30.0  # seconds for which a frame is kept for the tracker, and for the detector


@dataclass
class _View:
    """A frame's pixels, and their tokens once they have been wanted."""

    image: np.ndarray
    patches: Patches | None = None
    corner: tuple[int, ...] = (0, 0)  # where the image lies in the frame, if it is a tile


class VideoSights:
    """Keeps recent frames, and describes tracks in the one nearest to `second`, the time that is being predicted.

    `lead` is the seconds by which frames are read ahead of their detections.
    """

    def __init__(self, encoder: PatchEncoder, log: TrackLog, config: DetectConfig, lead: float) -> None:
        self._encoder, self._log, self._still = encoder, log, config.still
        self._tiles = config.tiles
        self._step = 1 / config.video_crops
        kept = int((_WAIT + min(lead, _LONGEST_LEAD)) / self._step) + 2
        self._frames: deque[tuple[int, float, _View]] = deque(maxlen=kept)
        self.second = 0.0

    def keeping(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Passes on the frames of one shot. A frame that shows nothing new shares the view of the one before."""
        self._frames.clear()
        has_changed = ChangeFinder(self._still)
        for frame in frames:
            if not self._frames or frame.second - self._frames[-1][1] >= self._step:
                if not self._still or has_changed(frame.grey()[0], frame.second):
                    view = _View(frame.image().copy())  # a camera may reuse its array
                self._frames.append((frame.index, frame.second, view))
            yield frame

    def __call__(self, ids: np.ndarray) -> Sight | None:
        """The sight of these tracks. None if the tracker answered so late that the frame is gone."""
        index, second, view = min(self._frames, key=lambda frame: abs(frame[1] - self.second))
        if second - self.second > self._step:
            return None
        tracks = [self._log.track(identity, index, index + 1) for identity in ids.tolist()]
        boxes = np.array([track.at(np.array(index)) for track in tracks])
        if view.patches is None:
            objects = Detections(boxes, [track.label for track in tracks], [track.score for track in tracks])
            tiles = zoom_tiles(view.image.shape, objects, min(self._tiles, 1))
            if len(tiles) == 1 and lie_within(boxes, tiles[0], view.image.shape).all():
                view.image, view.corner = cut_out(view.image, tiles[0]), tuple(tiles[0][:2])
            (view.patches,) = patches_of(self._encoder, [view.image])
        return pool_regions(view.patches, boxes - np.tile(view.corner, 2))
