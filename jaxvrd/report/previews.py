"""The small copy of a picture on which the report draws."""

from pathlib import Path

import numpy as np

from jaxvrd.formats.images import resize, write_image

_LONGER_SIDE = 1024


def write_preview(path: Path, image: np.ndarray) -> None:
    scale = min(_LONGER_SIDE / max(image.shape[:2]), 1)
    height, width = (max(round(scale * side), 1) for side in image.shape[:2])
    write_image(path, resize(image, height, width), quality=80)
