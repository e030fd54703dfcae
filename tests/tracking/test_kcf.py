"""Boxes carried between two detected frames."""

import numpy as np
import pytest

from jaxvrd import Detections, RelationDetector
from jaxvrd.core.geometry import iou
from jaxvrd.formats.videos import VideoSource
from jaxvrd.tracking import kcf


def thrown_patch():
    """A textured square on an arc over a fainter texture: frames [11, 96, 128] and its boxes [11, 1, 4]."""
    rng = np.random.default_rng(0)
    background = rng.integers(100, 130, (24, 32)).repeat(4, 0).repeat(4, 1)
    patch = rng.integers(0, 256, (6, 6)).repeat(4, 0).repeat(4, 1)
    frames = np.tile(background.astype(np.uint8), (11, 1, 1))
    corners = np.array([(20 + 6 * step, 60 - step * (10 - step)) for step in range(11)])
    for frame, (x, y) in zip(frames, corners, strict=True):
        frame[y : y + 24, x : x + 24] = patch
    return frames, np.hstack([corners, corners + 23])[:, None]


def test_follows_an_arc_that_interpolation_misses():
    frames, truth = thrown_patch()
    boxes = kcf.carry_boxes(frames, truth[0], truth[-1])
    assert iou(np.linspace(truth[0], truth[-1], 11), truth)[1:-1].mean() < 0.3
    assert iou(boxes, truth).min() > 0.85
    np.testing.assert_array_equal(boxes[[0, -1]], truth[[0, -1]])


def test_padding_changes_nothing(monkeypatch):
    frames, truth = thrown_patch()
    padded = kcf.carry_boxes(frames, truth[0], truth[-1])
    monkeypatch.setattr(kcf, "capacity", lambda count, least: count)
    np.testing.assert_allclose(kcf.carry_boxes(frames, truth[0], truth[-1]), padded, atol=0.01)


def test_interpolates_when_there_is_nothing_to_follow():
    frames = np.full((11, 96, 128), 137, np.uint8)
    first = np.array([[10.3, 20, 40, 50.7], [-5, 80, 20, 110]])
    last = np.array([[60, 30.1, 100, 80], [7, 7, 7, 7]])
    np.testing.assert_array_equal(kcf.carry_boxes(frames, first, last), np.linspace(first, last, 11))
    np.testing.assert_array_equal(kcf.carry_boxes(frames[:2], first, last), [first, last])
    assert kcf.carry_boxes(frames, first[:0], last[:0]).shape == (11, 0, 4)


def test_a_videos_tracks_follow_the_arc_between_detections():
    frames, truth = thrown_patch()
    large = frames.repeat(6, 1).repeat(6, 2)  # so that the grey copies are scaled
    boxes = 6 * truth[:, 0] + [0, 0, 5, 5]

    def track(**settings):
        seen = iter(boxes[[0, -1]])
        detector = RelationDetector(
            detector=lambda images: [Detections([next(seen)], ["ball"], [0.9], ids=[3]) for _ in images],
            config=settings,
        )
        (found,) = detector.track(VideoSource(np.stack([large] * 3, -1), fps=30))
        assert (found.id, found.frames.tolist(), found.score) == (3, list(range(11)), pytest.approx(0.9))
        return iou(found.boxes, boxes).min()

    assert track(kcf=True) > 0.8 > 0.2 > track()
