"""What a scene model sees of a video: a few frames a second, of which those around a segment describe it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from jaxvrd.core.records import Detections
from jaxvrd.formats.files import digest
from jaxvrd.formats.videos import Frame
from jaxvrd.inference.config import DetectConfig
from jaxvrd.inference.sampling import marked_at_rate
from jaxvrd.relations.scene.inputs import Sight
from jaxvrd.tracking.stillness import ChangeFinder
from jaxvrd.tracking.tracker import TrackLog
from jaxvrd.vision.patches import PatchEncoder, Patches, patches_of
from jaxvrd.vision.tiles import actors, cut_out, lie_within, zoom_tiles

_TRACKER_WAIT = 6.0  # the seconds for which a frame is kept until the tracker has answered
_LONGEST_LEAD = 30.0  # the most seconds for which it is also kept until the detector has


@dataclass
class _View:
    """A frame's pixels, and what has been worked out from them so far."""

    image: np.ndarray
    patches: Patches | None = None
    corner: tuple[int, ...] = (0, 0)  # where the image lies in the frame, if it is a tile
    vectors: dict[int | None, np.ndarray] = field(default_factory=dict)  # by track, and None for the whole


class VideoSights:
    """Keeps recent frames, and describes tracks in those that lie in `window`, the seconds that are being predicted.

    `lead` is the seconds by which frames are read ahead of their detections.
    """

    def __init__(self, encoder: PatchEncoder, log: TrackLog, config: DetectConfig, lead: float) -> None:
        self._encoder = encoder
        self._log = log
        self._config = config
        kept = int((_TRACKER_WAIT + min(lead, _LONGEST_LEAD)) * config.video_crops) + 2
        self._frames: deque[tuple[int, float, _View]] = deque(maxlen=kept)
        self._encoded: deque[tuple[str, Patches]] = deque(maxlen=kept)
        self.window = (0.0, 0.0)

    def keeping(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Passes on the frames of one shot. A frame that shows nothing new shares the view of the one before."""
        self._frames.clear()
        has_changed = ChangeFinder(self._config.still)

        def keep(frame: Frame) -> None:
            is_new = not self._config.still or has_changed(frame.grey()[0], frame.second)
            self._frames.append((frame.index, frame.second, _View(frame.image()) if is_new else self._frames[-1][2]))

        for frame, is_due in marked_at_rate(frames, self._config.video_crops):
            if is_due:
                keep(frame)
            yield frame
        # The last frame shows how an action ends.
        if frame.second - self._frames[-1][1] > 1 / (3 * self._config.video_crops):
            keep(frame)

    def patches(self, image: np.ndarray) -> Patches:
        """The encoder's view of a frame. The detector checks its keyframes with it, in its own thread."""
        key = digest(np.ascontiguousarray(image))
        patches = dict(self._encoded.copy()).get(key)
        if patches is None:
            (patches,) = patches_of(self._encoder, [image])
            self._encoded.append((key, patches))
        return patches

    def __call__(self, ids: np.ndarray) -> list[Sight]:
        """The sights of these tracks, in order of time. None are left if the tracker answered very late."""
        begin, end = self.window
        frames = [frame for frame in self._frames if begin <= frame[1] < end]
        frames = frames or [frame for frame in self._frames if frame[1] < begin][-1:]
        return [self._sight(index, view, ids.tolist()) for index, _, view in frames]

    def _sight(self, index: int, view: _View, ids: list[int]) -> Sight:
        new = [identity for identity in ids if identity not in view.vectors]
        if new:
            tracks = [self._log.track(identity, index, index + 1) for identity in new]
            boxes = np.array([track.at(np.array(index)) for track in tracks])
            if view.patches is None:
                labels = [track.label for track in tracks]
                self._zoom(view, Detections(boxes, labels, [track.score for track in tracks]))
                view.patches = self.patches(view.image)
            view.vectors |= zip(
                [None, *new], view.patches.picture_and_box_vectors(boxes - np.tile(view.corner, 2)), strict=True
            )
        assert view.patches is not None
        vectors = np.array([view.vectors[key] for key in [None, *ids]])
        return Sight(view.patches.size, view.patches.tokens, vectors, np.zeros(len(ids), bool))

    def _zoom(self, view: _View, objects: Detections) -> None:
        """Takes a tile in the frame's place, if the actors are small and one tile holds them."""
        tiles = zoom_tiles(view.image.shape, objects, min(self._config.tiles, 1))
        if len(tiles) == 1 and lie_within(actors(objects).boxes, tiles[0], view.image.shape).all():
            view.image = cut_out(view.image, tiles[0])
            view.corner = tuple(tiles[0][:2])
