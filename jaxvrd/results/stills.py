"""Tells whether a folder's images are the frames of a video, or photographs."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from natsort import natsorted

from jaxvrd.core.errors import InputError
from jaxvrd.formats.images import peek, read_image
from jaxvrd.formats.videos import thumbnail_of

_PHOTOGRAPH = re.compile(r"(IMG_|DSC[_FN0])\d{4}|IMG-\d{8}-WA\d+")  # as cameras and WhatsApp name them
_PAIRS = 7  # of neighbours that are compared
# Unrelated photographs seldom differ by less than 0.2 and 0.6, or frames a second apart by more than 0.07 and 0.15.
_MAX_CHANGE, _MAX_RELATIVE_CHANGE = 0.12, 0.4
_MIN_CONTRAST = 0.015


def look_like_frames(files: Sequence[Path]) -> bool:
    """Whether the images are numbered alike, have one size and no camera's tags, and each looks like the next."""
    names = {re.sub(r"\d+", "0", file.stem) for file in files}
    if len(files) < 2 or len(names) > 1 or _PHOTOGRAPH.fullmatch(files[0].stem):
        return False
    headers = [header for header in map(peek, files) if header]
    if len({header.size for header in headers}) != 1 or any(header.from_camera for header in headers):
        return False
    ordered = natsorted(files, key=str)
    alike = []
    for first in np.unique(np.linspace(0, len(files) - 2, _PAIRS).astype(int)):
        with suppress(InputError):  # an unreadable image is reported later, when it is processed
            pair = [thumbnail_of(read_image(file)) / 255 for file in ordered[first : first + 2]]
            alike.append(_alike(*pair))
    return 2 * sum(alike) > len(alike)


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two thumbnails look alike. Dark or pale photographs differ little, so contrast is allowed for."""
    patterns = [image - image.mean((0, 1)) for image in (a, b)]
    contrast = sum(np.abs(pattern).mean() for pattern in patterns) + _MIN_CONTRAST
    relative_change = np.abs(patterns[0] - patterns[1]).mean() / contrast
    return bool(np.abs(a - b).mean() < _MAX_CHANGE and relative_change < _MAX_RELATIVE_CHANGE)
