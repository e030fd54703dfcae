"""Images as upright 8-bit RGB arrays, and where a dataset keeps them."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError, located, require
from jaxvrd.formats.files import PathLike, composed, digest, file_digest, visible_files, writing

SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif", ".jfif")
_LISTED = 20
# `limits.PIXELS` is checked instead. Catching the warning at each read would not be safe in threads.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


class ImageSource:
    """An image that is decoded only when its pixels are wanted: `np.asarray(source)`.

    `name` is its entry in a features file, where that is not the file's name.
    """

    def __init__(self, content: PathLike | bytes | Image.Image | np.ndarray | None, name: str = "") -> None:
        self._content = content
        self.name = name or (Path(content).name if isinstance(content, PathLike) else "")

    @property
    def has_pixels(self) -> bool:
        return self._content is not None

    @cached_property
    def fingerprint(self) -> str:
        """Of its content."""
        if isinstance(self._content, PathLike):
            return file_digest(self._content)
        return digest(np.shape(self), np.asarray(self))

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        content = self._content
        if content is None:
            raise InputError("This needs the image itself, and got None.")
        if isinstance(content, PathLike | bytes):
            return read_image(content)
        return _rgb(ImageOps.exif_transpose(content)) if isinstance(content, Image.Image) else as_image(content)


@contextmanager
def _opened(file: PathLike | bytes) -> Iterator[Image.Image]:
    with located("the bytes" if isinstance(file, bytes) else file):
        try:
            with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
                limits.PIXELS.check(image.width * image.height)
                yield image
        except Image.DecompressionBombError:
            raise InputError(f"past the limit of {limits.PIXELS.most:,} pixels. {limits.PIXELS.advice}") from None
        except FileNotFoundError:
            raise InputError("no such file. Check the path.") from None
        except (OSError, SyntaxError) as error:
            cause = "not an image in a known format" if isinstance(error, Image.UnidentifiedImageError) else error
            raise InputError(f"unreadable ({cause}). Save it again as JPEG or PNG.") from None


def read_image(file: PathLike | bytes) -> np.ndarray:
    """[H, W, 3] from a path or a file's bytes."""
    with _opened(file) as image:
        return _rgb(ImageOps.exif_transpose(image))


def require_image(path: PathLike) -> None:
    """Refuses a file that does not start as an image."""
    with _opened(path):
        pass


def peek(file: PathLike | bytes) -> tuple[tuple[int, int], bool] | None:
    """An image's size and whether a camera signed it; None if it is unreadable."""
    with suppress(InputError), _opened(file) as image:
        return image.size, ExifTags.Base.Make in image.getexif()
    return None


def as_image(array: np.ndarray) -> np.ndarray:
    """[H, W, 3] from a user's array: 8-bit grey, RGB or RGBA."""
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    require(
        shaped and array.size and array.dtype == np.uint8,
        f"an image must be uint8 [H, W, 3] in RGB order, not {array.dtype} {list(array.shape)}.",
    )
    limits.PIXELS.check(array.shape[0] * array.shape[1])
    return array if array.shape[2:] == (3,) else _rgb(Image.fromarray(array))


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def resize(image: np.ndarray, height: int, width: int, bicubic: bool = False) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    method = Image.Resampling.BICUBIC if bicubic else Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(image).resize((width, height), method))


def write_image(path: PathLike, image: np.ndarray, quality: int = 90) -> None:
    with writing(path) as file:
        Image.fromarray(image).save(file, Image.registered_extensions()[Path(path).suffix], quality=quality)


def find_images(folder: Path, wanted: Sequence[tuple[str, str]], advice: str) -> list[Path]:
    """The file of each (split, name) anywhere below the folder. All that are missing are reported together."""
    by_stem = defaultdict(list)
    for path in visible_files(folder, SUFFIXES):
        by_stem[composed(path.stem)].append(path)
    paths, faults = [], []
    for split, name in wanted:
        found = by_stem[composed(Path(name).stem)]  # VRD lists one GIF as a .jpg
        found = [path for path in found if composed(path.as_posix()).endswith(composed(f"/{name}"))] or found
        found = [path for path in found if split in str(path.parent.relative_to(folder))] or found
        paths += found[:1]
        if len(found) != 1:
            faults.append(f"{name}: " + (f"could be {' or '.join(map(str, found))}" if found else "missing"))
    report_media(folder, faults + (unreadable(paths) if faults else []), advice)
    return paths


def unreadable(paths: Iterable[Path]) -> list[str]:
    faults = []
    for path in paths:
        try:
            with _opened(path) as image:
                image.draft(None, (8, 8))  # a JPEG is read to its end, but decoded small
                image.load()
        except InputError as error:
            faults.append(str(error))
    return faults


def report_media(folder: Path, faults: list[str], advice: str) -> None:
    faults = sorted(faults, key=lambda fault: fault.endswith("missing"))
    listed = "\n  ".join(faults[:_LISTED] + ([f"and {len(faults) - _LISTED:,} more"] if len(faults) > _LISTED else []))
    require(not faults, f"{len(faults):,} files under {folder} are missing or unreadable:\n  {listed}\n{advice}")
