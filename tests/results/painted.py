"""A detector whose answer depends on the picture, and which notes what it was shown."""

from jaxvrd import Detections
from tests.helpers import MOUNT, RIDER, blank

DETECTOR = "--detector", "tests.results.painted:find"
MOUNTS = ("horse", "bicycle", "elephant")
seen = []  # the shade of each picture


def paint(path, shade):
    """Pictures of one shade have one content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return blank(path, colour=(shade, 0, 0))


def find(images):
    shades = [int(image[0, 0, 0]) for image in images]
    seen.extend(shades)
    return [Detections([RIDER, MOUNT], ["person", MOUNTS[shade % 3]], [0.9, 1 - shade / 500]) for shade in shades]
