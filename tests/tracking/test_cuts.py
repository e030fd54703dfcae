"""Cuts and dissolves are found. Flashes, light and motion are not."""

import numpy as np
import pytest
from PIL import Image

from jaxvrd.formats.videos import VideoSource
from jaxvrd.tracking.cuts import number_shots


def shot(seed, frames=30, speed=1):
    """A camera pans over a landscape of random colours."""
    cells = np.random.default_rng(seed).integers(30, 200, size=(9, 120, 3), dtype=np.uint8)
    landscape = np.asarray(Image.fromarray(cells).resize((1920, 144), Image.Resampling.BICUBIC))
    return np.array([landscape[:, speed * frame :][:, :192] for frame in range(frames)])


def cuts(frames, fps=25):
    numbered = list(number_shots(VideoSource(frames, fps).frames()))
    assert [frame.index for _, frame in numbered] == list(range(len(frames)))
    return (np.flatnonzero(np.diff([number for number, _ in numbered])) + 1).tolist()


@pytest.mark.parametrize("seed", range(3))
def test_a_cut_is_found_at_its_frame_also_between_bars(seed):
    frames = np.concatenate([shot(seed), shot(seed + 10), shot(seed + 20, 5)])
    assert cuts(frames) == [30, 60]
    assert cuts(np.pad(frames, ((0, 0), (0, 0), (200, 200), (0, 0)))) == [30, 60]
    assert cuts(np.pad(frames, ((0, 0), (90, 90), (0, 0), (0, 0)), constant_values=16)) == [30, 60]


@pytest.mark.parametrize("length", [6, 12, 25])
def test_a_dissolve_is_one_cut(length):
    shares = np.clip((np.arange(70) - 20) / length, 0, 1)[:, None, None, None]
    (cut,) = cuts(((1 - shares) * shot(0, 70, 0) + shares * shot(1, 70, 0)).astype(np.uint8))
    assert 20 < cut <= 20 + length


def test_a_fade_through_black_is_a_cut_only_to_another_scene():
    gains = np.clip(np.abs(np.arange(60) - 30) / 8 - 0.5, 0, 1)[:, None, None, None]
    assert len(cuts((gains * np.concatenate([shot(0), shot(1)])).astype(np.uint8))) == 1
    assert cuts((gains * shot(0, 60, 0)).astype(np.uint8)) == []


@pytest.mark.parametrize(("gain", "offset", "length"), [(1, 120, 1), (3, 100, 3), (0, 255, 6), (0.25, 0, 99)])
def test_a_flash_or_a_change_of_light_is_no_cut(gain, offset, length):
    frames = shot(0, 50)
    frames[20 : 20 + length] = (gain * frames[20 : 20 + length].astype(float) + offset).clip(0, 255)
    assert cuts(frames) == []


def test_one_foreign_frame_a_fast_pan_and_noise_are_no_cuts():
    frames = shot(0)
    frames[15] = shot(1)[0]
    assert cuts(frames) == []
    assert cuts(shot(0, 60, 25)) == []
    assert cuts(np.random.default_rng(0).integers(256, size=(20, 32, 32, 3), dtype=np.uint8)) == []
