"""The copy of a video on which the report draws."""

from fractions import Fraction

import pytest

from jaxvrd.formats.copies import copy_if_playable
from jaxvrd.formats.frame_times import read_frame_times
from jaxvrd.formats.videos import VideoSource
from tests.media import counting, encode, numbers


def test_plain_h264_is_copied_with_its_frames_and_times(tmp_path):
    encode(tmp_path / "a.mp4", counting(12))
    assert copy_if_playable(VideoSource(tmp_path / "a.mp4"), tmp_path / "copy.mp4", 64)
    assert numbers(VideoSource(tmp_path / "copy.mp4")) == list(range(12))
    assert read_frame_times(tmp_path / "copy.mp4") == pytest.approx([number / 10 for number in range(12)])


def stretch(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(2)


@pytest.mark.parametrize(
    ("side", "options"),
    [(63, {}), (64, {"codec": "mpeg4"}), (64, {"pixels": "yuv444p"}), (64, {"start": 3}), (64, {"prepare": stretch})],
)
def test_what_a_browser_might_show_otherwise_is_not_copied(tmp_path, side, options):
    encode(tmp_path / "a.mp4", counting(12), **options)
    assert not copy_if_playable(VideoSource(tmp_path / "a.mp4"), tmp_path / "copy.mp4", side)
    assert not (tmp_path / "copy.mp4").exists()
