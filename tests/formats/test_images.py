"""Pictures as cameras and instruments save them."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from jaxvrd import InputError
from jaxvrd.formats.images import ImageSource, read_header, read_image, write_image
from jaxvrd.formats.media import open_media
from tests.media import damaged, encode, quarters, saved, scene

RAMP = np.arange(256, dtype=np.uint8)[None].repeat(8, 0)


@pytest.mark.parametrize(
    ("kind", "samples"),
    [
        ("PNG", RAMP.astype(np.uint16)),
        ("PNG", RAMP * np.uint16(4)),
        ("PNG", RAMP * np.uint16(16)),
        ("TIFF", RAMP * np.uint16(64)),
        ("PNG", RAMP * np.uint16(257)),
        ("PNG", 29_000 + RAMP * np.uint16(3)),
        ("PPM", RAMP * np.uint16(16)),
        ("TIFF", RAMP * np.int32(100_000)),
        ("TIFF", RAMP * np.int32(12) - 1000),
        ("TIFF", RAMP / np.float32(255)),
        ("TIFF", RAMP.astype(np.float32)),
        ("TIFF", 290 + RAMP / np.float32(10)),
    ],
    ids=["8", "10", "12", "14", "16", "thermal", "pgm", "32", "signed", "float", "float to 255", "kelvin"],
)
def test_deep_grey_looks_as_it_does_in_8_bits(kind, samples):
    for image in (read_image(saved(samples, kind)), np.asarray(ImageSource(Image.fromarray(samples)))):
        np.testing.assert_allclose(image[..., 1], RAMP, atol=1)


def test_unsigned_32_bits():
    content = saved((RAMP * np.uint32(0x01010101)).view(np.int32), "TIFF")
    signed = b"\x53\x01\x03\x00\x01\x00\x00\x00\x02"  # the tag SampleFormat
    assert content.count(signed) == 1
    np.testing.assert_array_equal(read_image(content.replace(signed, signed[:-1] + b"\x01"))[..., 0], RAMP)


def test_dead_hot_and_missing_pixels_do_not_set_the_range():
    samples = (7000 + 4 * RAMP.astype(np.float32)).repeat(4, 0)
    samples[0, 100:104] = 0, 65535, np.nan, np.inf
    np.testing.assert_allclose(read_image(saved(samples, "TIFF"))[1, :, 0], RAMP[0], atol=1)


@pytest.mark.parametrize(("name", "codec", "pixels"), [("a.png", "png", "rgb48be"), ("a.tif", "tiff", "rgb48le")])
@pytest.mark.parametrize("factor", [16, 257])
def test_deep_colour(name, codec, pixels, factor, tmp_path):
    path = encode(tmp_path / name, [quarters() * np.uint16(factor)], codec, container="image2pipe", pixels=pixels)
    np.testing.assert_allclose(read_image(path), quarters(), atol=1)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")  # pytest undoes the reader's own filter
def test_a_200_megapixel_photograph_is_within_the_limits():
    assert read_header(b"P6 16384 12288 255 ").size == (16384, 12288)


def test_a_raw_files_preview_does_not_pass_for_the_picture():
    with pytest.raises(InputError, match="only its preview"):
        read_image(saved(quarters(), "TIFF", tiffinfo={254: 1}))


def test_pages_and_previews_make_no_video(tmp_path, said):
    pages = {"save_all": True, "append_images": [Image.fromarray(scene(1))]}
    for kind in ("TIFF", "MPO"):
        (tmp_path / kind).write_bytes(saved(scene(0), kind, **pages))
        assert np.abs(np.asarray(open_media(tmp_path / kind)) - scene(0).astype(int)).mean() < 10
    assert said.messages == [f"{tmp_path}/TIFF: only the first of its 2 pages is read. Save each as a file of its own."]


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 20), st.integers(1, 20), st.just(3))),
    st.sampled_from([".png", ".bmp", ".tif", ".ppm"]),
)
def test_a_written_picture_reads_back_the_same(tmp_path_factory, image, suffix):
    path = tmp_path_factory.getbasetemp() / f"written{suffix}"
    write_image(path, image)
    np.testing.assert_array_equal(np.asarray(open_media(path)), image)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    exif = Image.Exif()
    exif[274] = 6
    folder, kinds = tmp_path_factory.mktemp("pictures"), ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM", "AVIF")
    deep = encode(folder / "a.png", [scene(0) * np.uint16(16)], "png", container="image2pipe", pixels="rgb48be")
    return [
        *(saved(scene(0, 16, 12), kind, exif=exif) for kind in kinds),
        saved(RAMP / np.float32(255), "TIFF"),
        deep.read_bytes(),
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("sample", range(10))
@given(st.data())
def test_a_damaged_picture_is_read_or_refused(samples, sample, data):
    assert Image.open(io.BytesIO(samples[sample])).width
    with suppress(InputError):
        image = read_image(data.draw(damaged(samples[sample])))
        assert image.dtype == np.uint8
        assert image.shape[2:] == (3,)
