"""The default tracker's settings and its loop over frames."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from jaxvrd.core.records import FrameDetections
from jaxvrd.core.settings import Settings, attached, setting
from jaxvrd.tracking.online.scene import Scene, usual_start_score


@dataclass(frozen=True)
class OnlineTracker(Settings):
    """Links detections into tracks as they arrive, and answers a short delay later.

    For each frame:

    1. A Kalman filter predicts every track's box (as in SORT: Bewley et al., ICIP 2016). Each track learns how agile
       it is, and a weak detection counts as a noisy one.
    2. One optimal assignment matches tracks to detections by log odds: a heavy-tailed likelihood of the box, less
       penalties for a low score, a change of score or class, and time spent lost. Weak detections continue a track
       and never start one (as in ByteTrack: Zhang et al., ECCV 2022).
    3. What the tracks' motions have in common is taken as the camera's. If it is large, they are matched again.
    4. A strong detection that is left over is dropped if it repeats a tracked one. Else it continues a new, small or
       lone track that has just vanished nearby, as a fast ball does, or it starts a track.
    5. The frame waits for `delay` seconds. Meanwhile its new tracks are confirmed or not, classes are voted on, and
       tracks that come back are interpolated through it.

    All state lives in the call, so threads can share a tracker, and memory does not grow with the video's length.

    Args:
        start_score: the score that makes a detection strong. None is 0.7 of the highest, which suits any detector.
            `track` takes the whole video's. Frames that are fed one by one have only the highest so far.
        drop_duplicates: whether a detection that nearly coincides with a tracked one is the same object. None is yes.
        by_class: whether classes are kept apart. A class whose best box in a frame is under `start_score` is then
            measured against that box, so that an object which is seen faintly again and again becomes a track.
        delay: the longest time, in seconds of video, between taking a frame and yielding it at a steady frame rate.
        memory: the seconds for which a lost track can be continued. Of a gap longer than `delay`, only the end is
            filled.
        is_person: tells whether a label names a person. None knows only `person`; `RelationDetector` fills in one that
            also knows `woman` and `worker`.

    Example:
        A ball moves one and a half times its size between frames, and is missed in the fourth.

        >>> def frame(index):
        ...     count = int(index != 3)
        ...     boxes = np.tile([30.0 * index, 0, 30 * index + 19, 19], (count, 1))
        ...     return FrameDetections(index, index / 10, Detections(boxes, ("ball",) * count, np.full(count, 0.9)))
        >>> tracked = [frame.detections for frame in OnlineTracker()(map(frame, range(6)))]
        >>> [detections.ids.tolist() for detections in tracked]
        [[0], [0], [0], [0], [0], [0]]
        >>> tracked[3].boxes.round().tolist()
        [[90.0, 0.0, 109.0, 19.0]]
    """

    VOTES_ON_LABELS: ClassVar[bool] = True

    start_score: float | None = setting(None, "The score that starts a track; 0.7 of the highest.", 0)
    drop_duplicates: bool | None = setting(
        None, "Start no track on top of another; on, but not for your own in detect."
    )
    by_class: bool | None = setting(
        None, "Track each class apart, and its best box however weak; off, but on for the default detector."
    )
    delay: float = setting(1.0, "The seconds for which a frame is held back to confirm tracks and fill gaps.", 0, 10)
    memory: float = setting(3.0, "The seconds for which a track that is not detected can still be continued.", 0, 60)
    is_person: Callable[[str], bool] | None = attached(None)

    def with_highest_score(self, score: float) -> Self:
        """Sets `start_score` from a video's highest score, so that clutter before the first object starts no track.

        Example:
            >>> OnlineTracker().with_highest_score(0.5).start_score
            0.35
        """
        return replace(self, start_score=usual_start_score(score)) if self.start_score is None else self

    def __call__(self, frames: Iterable[FrameDetections], /) -> Iterator[FrameDetections]:
        """Tracks the frames of one shot, and reads them only as far as it must.

        Args:
            frames: the frames that were looked at, in order of time, the empty ones too.

        Yields:
            Every frame again, in order, with only its tracked objects. Ids count from 0 in order of
            appearance. A box and a score are the detection's own, or interpolated where the object was missed. A
            label is the track's vote so far, so its last label is its best.
        """
        drop_duplicates = self.drop_duplicates is not False
        is_person = self.is_person or (lambda label: label == "person")
        scene = Scene(self.start_score, drop_duplicates, self.delay, self.memory, bool(self.by_class), is_person)
        for frame in frames:
            scene.step(frame)
            while scene.is_frame_due():
                yield scene.release(scene.hits_needed)
        # In a very short clip, half of the frames are enough to confirm a track.
        hits_needed = min(scene.hits_needed, (scene.frame_count + 1) // 2)
        while scene.waiting:
            yield scene.release(hits_needed)
