"""Images as upright 8-bit RGB arrays, and where a dataset keeps them."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence

from jaxvrd.core import limits
from jaxvrd.core.errors import InputError, is_bug, named, require
from jaxvrd.formats.containers import open_container
from jaxvrd.formats.files import PathLike, digest, file_digest, to_nfc, visible_files, writing
from jaxvrd.formats.tones import to_8_bits, to_sdr

SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".jp2"),
    *(".avif", ".heic", ".heif", ".hif"),
)
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # in other formats, further frames are pages, layers or previews
_TOO_SHORT_DELAY, _DEFAULT_DELAY = 10, 100  # milliseconds; browsers replace a delay of up to 10 by 100
_UNSIGNED = (1,)  # a TIFF's SampleFormat
_MAX_LISTED = 20
_HEIC_SIGNATURES = tuple(b"ftyp" + brand for brand in (b"heic", b"heix", b"heim", b"heis", b"mif1"))

if find_spec("pillow_heif"):  # the extra `heic`
    import pillow_heif

    pillow_heif.register_heif_opener()
# Pillow refuses a picture with twice this many pixels, which by default is fewer than a phone's 200 million.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.PIXELS.most // 2)
# `limits.PIXELS` is checked instead. Catching the warning at each read would not be safe in threads.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)


class ImageHeader(NamedTuple):
    format: str  # as Pillow names it
    size: tuple[int, int]  # the stored width and height
    from_camera: bool
    animated: bool
    pages: int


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
        """A digest of the image's content."""
        if isinstance(self._content, PathLike):
            return file_digest(self._content)
        return digest(np.shape(self), np.asarray(self))

    def decoded(self) -> "ImageSource":
        """Returns a copy with its pixels in memory, so that it is not decoded again."""
        source = ImageSource(np.asarray(self), self.name)
        if isinstance(self._content, PathLike):
            source.fingerprint = self.fingerprint
        return source

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        content = self._content
        if content is None:
            raise InputError("This needs the image itself, and got None.")
        if isinstance(content, PathLike | bytes):
            return read_image(content)
        return _upright_rgb(content) if isinstance(content, Image.Image) else as_image(content)


@contextmanager
def _opened(file: PathLike | bytes) -> Iterator[Image.Image]:
    with named("the bytes" if isinstance(file, bytes) else file):
        with _decoding():
            require(isinstance(file, bytes) or Path(file).is_file(), "no such file. Check the path.")
            source = io.BytesIO(file) if isinstance(file, bytes) else file
            try:
                image = Image.open(source, formats=_allowed_formats(file))
            except Image.UnidentifiedImageError:
                require(
                    "HEIF" in Image.ID or not starts_as_heic(file),
                    "a HEIC picture needs a decoder that is not installed. Run: pip install 'pillow-heif>=1.9'",
                )
                raise
        with image:
            limits.PIXELS.check(image.width * image.height)
            yield image


@contextmanager
def _decoding() -> Iterator[None]:
    """Reports a decoder's error as a fault of the file. Only calls that read the file belong in it."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise InputError(f"past the limit of {limits.PIXELS.most:,} pixels. {limits.PIXELS.advice}") from None
    except PermissionError as error:
        raise InputError(f"unreadable ({error.strerror}). Check its permissions.") from None
    except Exception as error:  # the decoders' errors share no base class
        if is_bug(error):
            raise
        cause = "not an image in a known format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"unreadable ({cause}). Save it again as JPEG or PNG.") from None


def starts_as_heic(file: PathLike | bytes) -> bool:
    """Whether the file has HEIC's signature. False if it cannot be read."""
    if isinstance(file, bytes):
        return file[4:12] in _HEIC_SIGNATURES
    with suppress(OSError):
        if Path(file).is_file():  # opening a pipe would wait for a writer
            with Path(file).open("rb") as stream:
                return starts_as_heic(stream.read(12))
    return False


def _allowed_formats(file: PathLike | bytes) -> list[str]:
    # Pillow knows MPEG but cannot decode it, and runs EPS as a program. TGA has no signature, so videos pass for it.
    Image.init()
    named_tga = not isinstance(file, bytes) and Path(file).suffix.lower() == ".tga"
    return [name for name in Image.ID if name not in ("MPEG", "EPS") and (name != "TGA" or named_tga)]


def read_image(file: PathLike | bytes) -> np.ndarray:
    """Reads an image [H, W, 3] from a path or a file's bytes."""
    with _opened(file) as image:
        # A camera's raw file starts as a TIFF, whose first page is a small preview.
        with _decoding():
            preview = image.format == "TIFF" and image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1
        require(not preview, "only its preview can be read, as in a camera's raw file. Export it as JPEG or PNG.")
        if image.mode == "RGB" and any("RGB;16" in str(tile.args) for tile in getattr(image, "tile", ())):
            return _read_16_bit_colour(image, file)
        return _upright_rgb(image)


def _read_16_bit_colour(image: Image.Image, file: PathLike | bytes) -> np.ndarray:
    """Reads 16-bit colour. Pillow keeps only the high byte, so FFmpeg reads an image of low contrast instead."""
    with _decoding():
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)  # loading a TIFF drops it
        image.load()
    if np.ptp(np.asarray(image)) < 128:
        content = io.BytesIO(file if isinstance(file, bytes) else Path(file).read_bytes())
        with _decoding(), open_container(content, f"{image.format}_pipe".lower()) as container:
            samples = next(container.decode(video=0)).to_ndarray(format="rgb48le")
        image = Image.fromarray(to_8_bits(samples))
        image.getexif()[ExifTags.Base.Orientation] = orientation
    return _upright_rgb(image)


def read_animation(file: PathLike | bytes) -> Iterator[tuple[np.ndarray, float]]:
    """Yields each frame [H, W, 3] of a GIF or an animated PNG, WebP or AVIF, with the seconds for which it is shown."""
    with _opened(file) as image:
        for frame in _frames(image):
            limits.PIXELS.check(frame.width * frame.height)
            pixels = _upright_rgb(frame)
            delay = frame.info.get("duration", 0)
            yield pixels, (delay if delay > _TOO_SHORT_DELAY else _DEFAULT_DELAY) / 1000


def _frames(image: Image.Image) -> Iterator[Image.Image]:
    # An error in the caller's loop does not enter a generator, so this covers only the seeking.
    with _decoding():
        yield from ImageSequence.Iterator(image)


def read_header(file: PathLike | bytes) -> ImageHeader:
    """Reads an image's header without decoding its pixels. Refuses a file that is not an image."""
    with _opened(file) as image, _decoding():
        animated = image.format in _ANIMATED and getattr(image, "is_animated", False)
        pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        # For a PNG, `getexif` would decode the pixels to look behind them.
        from_camera = (image.format != "PNG" or "exif" in image.info) and ExifTags.Base.Make in image.getexif()
        return ImageHeader(str(image.format), image.size, from_camera, animated, pages)


def peek(file: PathLike | bytes) -> ImageHeader | None:
    """Returns the image's header, or None if the file is unreadable or not an image."""
    with suppress(InputError):
        return read_header(file)
    return None


def as_image(array: np.ndarray) -> np.ndarray:
    """Converts a user's 8-bit grey, RGB or RGBA array to RGB [H, W, 3]."""
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    require(
        shaped and array.size and array.dtype == np.uint8,
        f"an image must be uint8 [H, W, 3] in RGB order, not {array.dtype} {list(array.shape)}.",
    )
    limits.PIXELS.check(array.shape[0] * array.shape[1])
    return array if array.shape[2:] == (3,) else _rgb(Image.fromarray(array))


def _upright_rgb(image: Image.Image) -> np.ndarray:
    with _decoding():
        image.load()
        # `exif_transpose` would copy an upright picture too, and a copy can take 800 MB.
        is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        upright = image if is_upright else ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # grey of 16 or 32 bits, which `convert` would clip
        samples = np.asarray(upright)
        tags = getattr(image, "tag_v2", None)
        if samples.dtype == np.int32 and tags and tags.get(ExifTags.Base.SampleFormat, _UNSIGNED) == _UNSIGNED:
            samples = samples.view(np.uint32)  # Pillow has no such mode
        upright = Image.fromarray(to_8_bits(samples))
    return to_sdr(_rgb(upright), image.info.get("nclx_profile", {}).get("transfer_characteristics", 0))


def _rgb(image: Image.Image) -> np.ndarray:
    with _decoding():  # Pillow opens some modes that it cannot convert
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def resize(image: np.ndarray, height: int, width: int, bicubic: bool = False) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    method = Image.Resampling.BICUBIC if bicubic else Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(image).resize((width, height), method))


def write_image(path: PathLike, image: np.ndarray, quality: int = 90) -> None:
    with writing(path) as file:
        Image.fromarray(image).save(file, Image.registered_extensions()[Path(path).suffix], quality=quality)


def find_images(folder: Path, wanted: Sequence[tuple[str, str]], advice: str) -> list[Path]:
    """Finds the file of each (split, name) anywhere below the folder. All that are missing are reported together."""
    paths, faults = [], []
    for (_, name), found in zip(wanted, matching_images(folder, wanted), strict=True):
        paths += found[:1]
        if not found:
            faults.append(f"{name}: missing")
        elif len(found) > 1:
            faults.append(f"{name}: could be {' or '.join(map(str, found))}")
    if faults:
        report_media(folder, faults + unreadable(paths), advice)
    return paths


def matching_images(folder: Path, wanted: Sequence[tuple[str, str]]) -> list[list[Path]]:
    """For each (split, name), the files below the folder that it could be."""
    by_stem = defaultdict(list)
    for path in visible_files(folder, SUFFIXES):
        by_stem[to_nfc(path.stem)].append(path)
    matches = []
    for split, name in wanted:
        found = by_stem[to_nfc(Path(name).stem)]  # VRD lists one GIF as a .jpg
        found = [path for path in found if to_nfc(path.as_posix()).endswith(to_nfc(f"/{name}"))] or found
        matches.append([path for path in found if split in str(path.parent.relative_to(folder))] or found)
    return matches


def unreadable(paths: Iterable[Path]) -> list[str]:
    """Returns a message for each image that cannot be decoded."""
    faults = []
    for path in paths:
        try:
            with _opened(path) as image, _decoding():
                image.draft(None, (8, 8))  # a JPEG is read to its end, but decoded small
                image.load()
        except InputError as error:
            faults.append(str(error))
    return faults


def report_media(folder: Path, faults: list[str], advice: str, wrong: str = "are missing or unreadable") -> None:
    """Raises one error that lists the faults, if there are any."""
    lines = sorted(faults, key=lambda fault: fault.endswith("missing"))[:_MAX_LISTED]
    if len(faults) > _MAX_LISTED:
        lines.append(f"and {len(faults) - _MAX_LISTED:,} more")
    listed = "\n  ".join(lines)
    require(not faults, f"{len(faults):,} files under {folder} {wrong}:\n  {listed}\n{advice}")
