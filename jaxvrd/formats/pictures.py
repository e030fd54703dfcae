"""Pictures as upright 8-bit RGB arrays, and where a dataset keeps them."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from jaxvrd import limits
from jaxvrd.errors import InputError, located, require
from jaxvrd.formats.files import PathLike, composed, visible_files, writing

SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif", ".jfif")
_LISTED = 20


@contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    with located(path), warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            with Image.open(path) as image:
                limits.PIXELS.check(image.width * image.height)
                yield image
        except Image.DecompressionBombError:
            raise InputError(f"past the limit of {limits.PIXELS.most:,} pixels. {limits.PIXELS.way_out}") from None
        except FileNotFoundError:
            raise InputError("no such file. Check the path.") from None
        except (OSError, SyntaxError) as error:
            cause = "not a picture in a known format" if isinstance(error, Image.UnidentifiedImageError) else error
            raise InputError(f"unreadable ({cause}). Save it again as JPEG or PNG.") from None


def read_picture(path: PathLike) -> np.ndarray:
    with _opened(path) as image:
        return _rgb(ImageOps.exif_transpose(image))


def peek(path: PathLike) -> tuple[tuple[int, int], bool] | None:
    """A picture's size and whether a camera signed it; None if it is unreadable."""
    with suppress(InputError), _opened(path) as image:
        return image.size, ExifTags.Base.Make in image.getexif()
    return None


def as_picture(array: np.ndarray) -> np.ndarray:
    """A user's array: 8-bit grey, RGB or RGBA."""
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    require(
        shaped and array.size and array.dtype == np.uint8,
        f"a picture must be uint8 [H, W, 3] in RGB order, not {array.dtype} {list(array.shape)}.",
    )
    limits.PIXELS.check(array.shape[0] * array.shape[1])
    return _rgb(Image.fromarray(array))


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def resize(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    if picture.shape[:2] == (height, width):
        return picture
    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BILINEAR))


def write_picture(path: PathLike, picture: np.ndarray) -> None:
    with writing(path) as file:
        Image.fromarray(picture).save(file, Image.registered_extensions()[Path(path).suffix], quality=90)


def find_pictures(folder: Path, wanted: Sequence[tuple[str, str]], way_out: str) -> list[Path]:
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
    report_media(folder, faults + (unreadable(paths) if faults else []), way_out)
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


def report_media(folder: Path, faults: list[str], way_out: str) -> None:
    faults = sorted(faults, key=lambda fault: fault.endswith("missing"))
    listed = "\n  ".join(faults[:_LISTED] + ([f"and {len(faults) - _LISTED:,} more"] if len(faults) > _LISTED else []))
    require(not faults, f"{len(faults):,} files under {folder} are missing or unreadable:\n  {listed}\n{way_out}")
