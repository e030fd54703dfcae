"""A video's decoded frames as a player shows them: upright, unmirrored, with square pixels, and in SDR."""

from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError
from jaxvrd.formats.tones import HLG, PQ, to_8_bits, to_sdr

THUMBNAIL = 32
_GREY_SIDE = 640  # the longer side of the grey copy, in pixels
_ASPECT_TOLERANCE = 0.01  # scaling to even sides leaves pixels that are this far from square
# Tone mapping would turn the rounding of the fast conversion into a tint.
_PRECISE_INTERPOLATION = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_UNSPECIFIED, _RESERVED = 2, 3  # among colour matrices, as ITU-T H.273 numbers them


class Display:
    """Converts the frames of one video. All get the size and orientation of the `first`.

    `aspect` is a stored pixel's width over its height. `place` names the video in a message.
    """

    def __init__(self, first: Any, aspect: float, place: object) -> None:
        self._place = place
        self._aspect = aspect if abs(aspect - 1) > _ASPECT_TOLERANCE else 1
        self._width, self._height = max(round(first.width * self._aspect), 1), first.height
        limits.PIXELS.check(self._width * self._height)
        # The stored pixel (x, y) is shown at (a x + c y, b x + d y).
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        down, across = (b, c) if self._transposed else (d, a)
        self._row_step = -1 if down < 0 else 1
        self._column_step = -1 if across < 0 else 1
        self._stored_size = (first.height, first.width) if self._transposed else (first.width, first.height)
        # A reformatter caches the tables of one conversion, so each conversion has one.
        self._for_image, self._for_thumbnail, self._for_grey = (VideoReformatter() for _ in range(3))

    @property
    def sizes(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The upright width and height as they are shown, and in stored pixels."""
        shown = (self._height, self._width) if self._transposed else (self._width, self._height)
        return shown, self._stored_size

    def image(self, frame: Any) -> np.ndarray:
        """The upright RGB image [H, W, 3]."""
        method = _PRECISE_INTERPOLATION if frame.color_trc in (PQ, HLG) else Interpolation.BILINEAR
        return self._upright(self._rgb(self._for_image, frame, self._width, self._height, method))

    def thumbnail(self, frame: Any) -> np.ndarray:
        """An RGB thumbnail [32, 32, 3], which is not turned upright."""
        return self._rgb(self._for_thumbnail, frame, THUMBNAIL, THUMBNAIL, Interpolation.AREA)

    def grey(self, frame: Any) -> tuple[np.ndarray, float]:
        """A small upright copy [h, w], and its scale."""
        scale = min(_GREY_SIDE / max(self._width, self._height), 1)
        width, height = (max(round(scale * side), 1) for side in (self._width, self._height))
        return self._upright(self._convert(self._for_grey, frame, width, height, "gray", Interpolation.BILINEAR)), scale

    def _rgb(self, reformatter: Any, frame: Any, width: int, height: int, method: int) -> np.ndarray:
        pixels = self._convert(reformatter, frame, width, height, "rgb24", method)
        return to_sdr(pixels, frame.color_trc) if pixels.ndim == 3 else np.dstack([pixels] * 3)

    def _convert(self, reformatter: Any, frame: Any, width: int, height: int, pixels: str, method: int) -> np.ndarray:
        """Scales a frame and converts it to the format `pixels`. 16-bit grey always becomes 8-bit grey [h, w]."""
        is_16_bit = frame.format.name.startswith("gray16")
        if frame.colorspace == _RESERVED:
            frame.colorspace = _UNSPECIFIED
        target = "gray16le" if is_16_bit else pixels
        try:
            converted = reformatter.reformat(frame, width, height, target, interpolation=method)
        except av.FFmpegError as error:
            raise InputError(
                f"{self._place}: its colours cannot be converted to RGB ({error.strerror}; {frame.format.name}, colour "
                f"matrix {frame.colorspace}). Save it again as BT.709."
            ) from None
        return to_8_bits(converted.to_ndarray()) if is_16_bit else converted.to_ndarray()

    def _upright(self, image: np.ndarray) -> np.ndarray:
        image = image.swapaxes(0, 1) if self._transposed else image
        return np.ascontiguousarray(image[:: self._row_step, :: self._column_step])
