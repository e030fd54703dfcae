"""The largest inputs accepted. Each is checked before memory is allocated for it."""

from typing import NamedTuple

from jaxvrd.core.errors import require


class Limit(NamedTuple):
    most: int
    what: str
    advice: str

    def check(self, count: int) -> None:
        require(count <= self.most, f"{count:,} {self.what} is past the limit of {self.most:,}. {self.advice}")


OBSERVATIONS = Limit(3_200, "observations in a segment", "Keep each segment's best; 200 is usual.")
TRACKLETS = Limit(640, "tracklets in a segment", "Keep each segment's best; 20 is usual.")
BOXES = Limit(500, "boxes in an image", "Keep each image's best; 20 to 100 is usual.")
CANDIDATES = Limit(5_000, "boxes of any score in an image", "Drop those with the lowest scores.")
PIXELS = Limit(250_000_000, "pixels in an image", "Scale the image down.")
FRAMES = Limit(1_000_000, "frames in a video", "Cut the video into parts.")
NAMES = Limit(5_000, "names", "Ask for fewer classes or predicates at a time.")
GRID_POINTS = Limit(10_000, "grid points", "Use fewer values, or sweep the settings in turn.")
