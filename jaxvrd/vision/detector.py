"""What prediction asks of a detector. Each kind states its own thresholds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.records import Detections
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.vision.lessons import Taught
from jaxvrd.vision.patches import Patches
from jaxvrd.vision.protocols import Detector

ShotDetector: TypeAlias = Callable[[list[np.ndarray], Sequence[float]], Sequence[Any]]  # frames, and their seconds
FramePatches: TypeAlias = Callable[[np.ndarray], Patches | None]  # the patch encoder's view of a frame


class ObjectFinder:
    """A `Detector` with its thresholds. The defaults suit the user's own, whose boxes are never filtered."""

    PICTURE_OBJECTS: ClassVar[int] = limits.TRACKLETS.most  # the most that are related at a time
    VIDEO_OBJECTS: ClassVar[int] = limits.TRACKLETS.most
    FINDS_CLUTTER: ClassVar[bool] = False  # true if it returns duplicates and weak boxes, which tracking must sort out
    TAKES_NAMES: ClassVar[bool] = False  # true if it looks for the wanted classes itself
    TILES: ClassVar[bool] = False  # true if it sees a picture at a fixed size, and so may need to look in tiles
    AGGREGATES: ClassVar[bool] = False  # true if it has `with_neighbours`
    wanted: tuple[str, ...] = ()  # the classes that it was told to look for

    def __call__(self, images: list[np.ndarray], /) -> Sequence[Any]:
        raise NotImplementedError

    @property
    def start_score(self) -> float | None:
        """The score that starts a track; None if any box does."""
        return None

    def candidates(self, images: list[np.ndarray], patches: Sequence[Patches | None], weak: bool) -> Sequence[Any]:
        """Its objects, which it may check by the images' `patches`.

        With `weak`, any weaker boxes that a relation could raise follow, the most wanted first.
        """
        return self(images)

    def configured(self, size: int | None, **thresholds: float) -> Self:
        """With the user's image size, `confidence` and `nms`."""
        return self

    def for_shot(self, patches: FramePatches, weak: bool) -> ShotDetector:
        """What finds the `candidates` in the frames of one shot, which it is given in order."""
        return lambda images, seconds: self(images)

    def with_neighbours(self, images: Iterable[np.ndarray], reach: int) -> Iterator[Detections]:
        """The objects in the frames of one shot, with the help of `reach` frames on each side."""
        raise NotImplementedError

    def for_classes(self, classes: Sequence[str]) -> Self:
        """The detector that looks for these classes with the same networks, if it `TAKES_NAMES`."""
        return self

    def with_lessons(self, taught: Taught) -> Self:
        """The detector that knows these classes from a user's boxes, if it `TAKES_NAMES`."""
        return self

    def usual_classes(self) -> tuple[str, ...]:
        """What it looks for unless it is given classes, if it `TAKES_NAMES`."""
        return tuple(everyday_classes())

    def check_names(self, classes: Sequence[str]) -> None:
        """Refuses the names that it cannot understand, and says how it reads the others."""

    def cannot_find(self, classes: Sequence[str]) -> list[str]:
        """Those of the classes that it is known to lack."""
        return []


@dataclass(frozen=True)
class UsersDetector(ObjectFinder):
    function: Detector

    def __call__(self, images: list[np.ndarray], /) -> Sequence[Any]:
        return self.function(images)
