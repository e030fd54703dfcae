"""The base class of the detectors that prediction uses. Each subclass sets its thresholds."""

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
    """A `Detector` with its thresholds. The defaults suit a user's detector, whose boxes are never filtered."""

    PICTURE_OBJECTS: ClassVar[int] = limits.TRACKLETS.most  # the most objects whose relations are scored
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
        """Detects each image's objects. A subclass may use the images' `patches` to check them.

        With `weak`, low-score boxes follow the others, since a likely relation can raise their scores.
        """
        return self(images)

    def configured(self, size: int | None, **thresholds: float) -> Self:
        """Returns the detector with the user's image size, `confidence` and `nms`."""
        return self

    def for_shot(self, patches: FramePatches, weak: bool) -> ShotDetector:
        """Makes a function that finds the `candidates` in one shot's frames. It must be given them in order."""
        return lambda images, seconds: self(images)

    def with_neighbours(self, images: Iterable[np.ndarray], reach: int) -> Iterator[Detections]:
        """Detects the objects in one shot's frames, with the help of `reach` frames on each side."""
        raise NotImplementedError

    def for_classes(self, classes: Sequence[str]) -> Self:
        """The detector that looks for these classes with the same networks, if it `TAKES_NAMES`."""
        return self

    def with_lessons(self, taught: Taught) -> Self:
        """The detector that knows these classes from a user's boxes, if it `TAKES_NAMES`."""
        return self

    def usual_classes(self) -> tuple[str, ...]:
        """The classes that it looks for by default, if it `TAKES_NAMES`."""
        return tuple(everyday_classes())

    def check_names(self, classes: Sequence[str]) -> None:
        """Refuses the names that it cannot understand, and says how it reads the others."""

    def cannot_find(self, classes: Sequence[str]) -> list[str]:
        """Returns the classes that the detector is known to lack."""
        return []


@dataclass(frozen=True)
class UsersDetector(ObjectFinder):
    """Wraps a user's function."""

    function: Detector

    def __call__(self, images: list[np.ndarray], /) -> Sequence[Any]:
        return self.function(images)
