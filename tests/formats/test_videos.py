"""Videos as cameras, recorders and editors save them."""

from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from jaxvrd import InputError, Track
from jaxvrd.core.records import VideoAnnotation
from jaxvrd.formats.annotated_videos import fit_to_annotation
from jaxvrd.formats.images import ImageSource
from jaxvrd.formats.media import open_media
from jaxvrd.formats.videos import VideoSource, find_videos, writing_video
from tests.media import colours, counting, damaged, encode, numbers, packets, quarters, saved, scene, tagged

ANAMORPHIC = tagged(sample_aspect_ratio=Fraction(3, 2))


def first(path):
    return next(VideoSource(path).frames())


def animation(kind, images, delays):
    rest = list(map(Image.fromarray, images[1:]))
    return saved(images[0], kind, save_all=True, append_images=rest, duration=delays, lossless=True)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_every_orientation(degrees, mirrored, tmp_path):
    path = encode(
        tmp_path / "a.mp4", [quarters()], prepare=lambda stream: stream.set_display_rotation(degrees, mirrored)
    )
    wanted = np.rot90(quarters(), degrees // 90)[:, :: -1 if mirrored else 1]
    np.testing.assert_allclose(colours(first(path).image()), colours(wanted), atol=8)
    assert first(path).grey()[0].shape == wanted.shape[:2] == VideoSource(path).sizes[0][::-1]


@pytest.mark.parametrize(("aspect", "width"), [(Fraction(3, 2), 96), (Fraction(3, 4), 48), (Fraction(129, 128), 64)])
def test_pixels_become_square(aspect, width, tmp_path):
    path = encode(tmp_path / "a.mp4", [quarters()], prepare=tagged(sample_aspect_ratio=aspect))
    assert first(path).image().shape == (32, width, 3)
    assert VideoSource(path).sizes == ((width, 32), (64, 32))


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_decodes_about_as_its_sdr_source(transfer, tmp_path):
    """The source is placed in HDR as ITU-R BT.2408 says: its white at 203 cd/m2."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    light = 203 * (quarters(64, 64) / 255) ** 2.4 @ to_bt2020.T
    if transfer == 16:
        power = (light / 10_000) ** (2610 / 16384)
        signal = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    else:
        linear = light / 1000 * (light / 1000 @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * linear - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(linear <= 1 / 12, np.sqrt(3 * linear), bright)
    tags = tagged(colorspace=9, color_primaries=9, color_trc=transfer)
    path = encode(
        tmp_path / "a.mp4", [np.uint16(65535 * signal)], "libx265", pixels="yuv420p10le", prepare=tags, crf="5"
    )
    np.testing.assert_allclose(colours(first(path).image()), colours(quarters()), atol=12)


def test_a_thermal_video_fills_the_range(tmp_path):
    ramp = np.arange(256, dtype=np.uint16)[None].repeat(8, 0)
    path = encode(tmp_path / "a.mkv", [7000 + 3 * ramp], "ffv1", pixels="gray16le")
    np.testing.assert_allclose(first(path).image()[..., 2], ramp, atol=1)


def test_a_reserved_colour_matrix_counts_as_none(tmp_path):
    path = encode(tmp_path / "a.mkv", [quarters()], "ffv1", prepare=tagged(colorspace=3))
    np.testing.assert_allclose(colours(first(path).image()), colours(quarters()), atol=4)


def test_the_written_video_is_bt709_and_says_so(tmp_path):
    with writing_video(tmp_path / "a.mp4", 10) as write:
        write(quarters(), 0)
    with av.open(str(tmp_path / "a.mp4")) as file:
        frame = next(file.decode())
    assert (frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range) == (1, 1, 1, 1)
    luma = colours(frame.to_ndarray()[:32, :, None])[..., 0]
    np.testing.assert_allclose(luma, 16 + 219 / 255 * colours(quarters()) @ [0.2126, 0.7152, 0.0722], atol=2)


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP"])
def test_an_animation_is_a_video_with_its_own_times(kind, tmp_path):
    content = animation(kind, counting(4), [40, 200, 0, 40])
    (tmp_path / "a.jpg").write_bytes(content)
    for source in map(open_media, (content, tmp_path / "a.jpg")):
        assert numbers(source) == [0, 1, 2, 3]
        assert [frame.second for frame in source.frames()] == pytest.approx([0, 0.04, 0.24, 0.34])


def test_the_content_decides_what_a_file_is(tmp_path):
    kinds = {"a.jpg": ("libx264", "mp4"), "b": ("mpeg2video", "mxf"), "c.dat": ("mpeg2video", "mpeg2video")}
    for name, (codec, container) in kinds.items():
        path = encode(tmp_path / name, counting(5), codec, 25, container=container)
        assert numbers(open_media(path)) == [0, 1, 2, 3, 4]
    (tmp_path / "still.mp4").write_bytes(saved(quarters(), "GIF"))
    assert isinstance(open_media(tmp_path / "still.mp4"), ImageSource)
    (tmp_path / "notes.txt").write_text("FFmpeg would play this.\n" * 400)
    with pytest.raises(InputError, match="unreadable"):
        open_media(tmp_path / "notes.txt")


def test_a_title_that_is_not_utf8(tmp_path):
    path = encode(
        tmp_path / "a.avi", counting(3), "mpeg4", prepare=lambda stream: stream.container.metadata.update(title="cafX")
    )
    assert b"cafX" in path.read_bytes()
    assert numbers(VideoSource(path.read_bytes().replace(b"cafX", b"caf\xe9"))) == [0, 1, 2]


@pytest.mark.parametrize("starts", [(0, 3600), (3600, 0), (0, 0)])
def test_joined_recordings_follow_each_other(starts, tmp_path, said):
    content = b"".join(encode(tmp_path / "a.ts", counting(40), start=start).read_bytes() for start in starts)
    assert [frame.second for frame in VideoSource(content).frames()] == pytest.approx(np.arange(80) / 10, abs=1e-4)
    assert not said.messages


@pytest.mark.parametrize(
    ("name", "codec", "message"),
    [
        ("a.mp4", "libx264", "10 of 40 frames"),
        ("a.avi", "mpeg4", "10 of 40 frames"),
        ("a.mkv", "libx264", "1.0 of 4.0 s"),
    ],
)
def test_a_video_that_is_cut_off_is_used_and_says_so_once(name, codec, message, tmp_path, said):
    path = encode(tmp_path / name, counting(40), codec, bf="0", g="1", qmin="1", qmax="1")
    assert numbers(VideoSource(path)) == list(range(40))
    assert not said.messages
    path.write_bytes(path.read_bytes()[: packets(path)[10][0] + (2 if codec == "libx264" else -8)])
    source = VideoSource(path)
    assert numbers(source) == numbers(source) == list(range(10))
    assert said.messages == [f"{path}: cut off: only {message} are there, and those are used."]


@pytest.mark.parametrize("bad", [0, 7, 18, 19])
def test_one_bad_packet_costs_one_frame_and_moves_no_other(bad, tmp_path, said):
    path = encode(tmp_path / "a.mp4", counting(20), g="1")
    content, (start, size) = bytearray(path.read_bytes()), packets(path)[bad]
    content[start : start + size] = b"\xff" * size
    assert numbers(VideoSource(bytes(content))) == [*range(bad), abs(bad - 1), *range(bad + 1, 20)]
    assert "1 of 20 frames cannot be decoded" in said.text


def test_a_damaged_clock_does_not_make_a_video_of_years(tmp_path):
    content = bytearray(encode(tmp_path / "a.avi", counting(3), "mpeg4").read_bytes())
    scale = content.index(b"strh") + 28  # a frame lasts this over the rate that follows
    content[scale : scale + 4] = (10**8).to_bytes(4, "little")
    with pytest.raises(InputError, match="10,000,000 s apart"):
        list(VideoSource(bytes(content)).frames())


def test_a_trimmed_video_is_whole(tmp_path, said):
    """An editor that does not encode again hides the frames before the new start."""
    source = VideoSource(encode(tmp_path / "a.mp4", counting(30), start=-1))
    assert (source.header.frames, numbers(source), said.messages) == (30, list(range(10, 30)), [])


def annotation(size, frames=38):
    track = Track(0, "dog", 1, np.arange(frames), np.tile([36, 4, 59, 27], (frames, 1)))
    return VideoAnnotation("a", frames, (track,), (), np.zeros((0, 2)), np.zeros((0, 2)), size)


@pytest.mark.parametrize(
    ("frames", "width", "size", "message"),
    [
        (76, 64, (64, 32), "76 frames of 64 x 32 .* 38 frames of 64 x 32"),
        (19, 64, (64, 32), "19 frames of 64 x 32 .* 38 frames of 64 x 32"),
        (38, 32, (64, 32), "38 frames of 32 x 16 .* 38 frames of 64 x 32"),
        (38, 128, (64, 32), "38 frames of 128 x 64 .* 38 frames of 64 x 32"),
        (38, 32, (0, 0), "38 frames of 32 x 16 .* boxes as far as 59, 27"),
    ],
)
def test_another_video_than_the_annotated_one_is_refused(frames, width, size, message, tmp_path):
    source = VideoSource(encode(tmp_path / "a.mkv", [quarters(width, width // 2)] * frames))
    with pytest.raises(InputError, match=message):
        fit_to_annotation(source, annotation(size))


@pytest.mark.parametrize(("size", "width"), [((64, 32), 64), ((0, 0), 64), ((96, 32), 96)])
def test_a_datasets_video_gives_the_annotated_pixels_to_the_annotated_end(size, width, tmp_path, said):
    encode(tmp_path / "video/0001/a.mp4", counting(37), prepare=ANAMORPHIC)
    source = find_videos(tmp_path, ["a"], "")["a"]
    fit_to_annotation(source, annotation(size))
    (_, last), (number, added) = source.images_at([36, 37])
    assert (number, added.shape) == (37, (32, width, 3))
    assert (added == last).all()
    assert "37 frames" in said.text
    with pytest.raises(InputError, match="ends before frame 38"):
        list(source.images_at([38]))


@settings(max_examples=15)
@given(st.lists(st.integers(1, 2000), min_size=1, max_size=12), st.integers(1, 50), st.integers(1, 50))
def test_a_written_video_reads_back_the_same(tmp_path_factory, delays, width, height):
    path, seconds = tmp_path_factory.getbasetemp() / "written.mp4", np.cumsum([0, *delays[1:]]) / 1000
    with writing_video(path, 25) as write:
        for image, second in zip(counting(len(delays), width, height), seconds, strict=True):
            write(image, second)
    source = VideoSource(path)
    assert [frame.second for frame in source.frames()] == pytest.approx(seconds)
    assert numbers(source) == pytest.approx(range(len(delays)), abs=1)
    assert not source.lost_until
    assert source.sizes[0] == (width + width % 2, height + height % 2)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, images = tmp_path_factory.mktemp("videos"), [scene(seed, 32, 32) for seed in range(6)]
    codecs = {"mp4": "libx264", "mov": "libx265", "mkv": "libx264", "avi": "mpeg4", "ts": "libx264", "webm": "libvpx"}
    videos = [encode(folder / f"a.{suffix}", images, codec).read_bytes() for suffix, codec in codecs.items()]
    return videos + [animation(kind, images, 40) for kind in ("GIF", "PNG", "WEBP")]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("sample", range(9))
@given(st.data())
def test_a_damaged_video_is_read_or_refused(samples, sample, data):
    assert len(list(open_media(samples[sample]).frames())) == 6
    with suppress(InputError):
        source = VideoSource(data.draw(damaged(samples[sample])))
        seen = [(frame.second, frame.image().shape, frame.thumbnail(), frame.grey()) for frame in source.frames()]
        seconds, shapes, _, _ = zip(*seen, strict=True)
        assert seconds[0] == 0
        assert (np.diff(seconds) > 0).all()
        assert len(set(shapes)) == 1
