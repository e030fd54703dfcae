"""Where the labels of a drawing go, and what they say."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import jaxvrd
from jaxvrd.core.geometry import shared_area
from jaxvrd.formats.frame_times import read_frame_times
from jaxvrd.formats.videos import VideoSource, writing_video
from jaxvrd.report import overlays
from jaxvrd.report.drawn_videos import write_videos
from jaxvrd.report.highlights import edges_of, highlights
from jaxvrd.report.overlays import Painter
from tests.results.pages import chase, photograph


@pytest.fixture
def labels(monkeypatch):
    """The boxes of the labels that are pasted on pictures."""
    boxes, paste = [], Image.Image.paste

    def record(canvas, tag, corner):
        boxes.append([*corner, corner[0] + tag.width - 1, corner[1] + tag.height - 1])
        paste(canvas, tag, corner)

    monkeypatch.setattr(Image.Image, "paste", record)
    return boxes


def overlaps(first, second):
    return int((shared_area(np.array(first)[:, None], np.array(second)) > 0).sum())


@pytest.mark.parametrize("seed", range(6))
def test_labels_cover_no_face_and_no_other_label_in_a_crowd(labels, seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers([0, 0], [560, 260], (14, 2))
    people = np.hstack([corners, corners + np.array([79, 219])])
    helmets = np.hstack([corners + np.array([25, 0]), corners + np.array([55, 15])])
    # The last six people are in no relation.
    rows = [(number, "wear", 14 + number, 0.9) for number in range(8)] + [(0, "push", 1, 0.8), (1, "push", 0, 0.8)]
    relations = photograph(["worker", "woman"] * 7 + ["helmet"] * 14, rows, np.vstack([people, helmets]))
    jaxvrd.draw(np.zeros((480, 640, 3), np.uint8), relations, predicates=["wear", "push"])
    assert len(labels) == 16 + 10
    assert overlaps(labels, labels) == len(labels)
    assert overlaps(labels, np.hstack([corners, corners + np.array([79, 54])])) == 0
    assert np.min(labels) >= 0
    assert (np.max(labels, 0) < [640, 480, 640, 480]).all()


def test_a_close_up_keeps_its_face_and_a_tiny_picture_drops_labels(labels):
    portrait = photograph(["person", "glasses"], [(0, "wear", 1, 0.9)], [[0, 0, 399, 399], [120, 120, 280, 170]])
    jaxvrd.draw(np.zeros((400, 400, 3), np.uint8), portrait)
    assert len(labels) == 3
    assert min(label[1] for label in labels) >= 240
    labels.clear()
    jaxvrd.draw(np.zeros((20, 30, 3), np.uint8), portrait)
    assert len(labels) == 1


def test_labels_give_numbers_and_scores_even_for_a_long_name(monkeypatch):
    written = []
    monkeypatch.setattr(overlays, "_tag", overlays._tag.__wrapped__)
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda pen, place, text, *style: written.append(text))
    relations = photograph(["cup", "person", "x" * 99], [(1, "ride", 2, 0.004), (1, "y" * 99, 2, 0.003)])
    jaxvrd.draw(np.zeros((480, 640, 3), np.uint8), relations, predicates=["ride", "y" * 99])
    assert written == ["person", " #1", "x" * 27 + "…", " #2", "ride", " 0.004", "y" * 27 + "…", " 0.003"]


def test_a_label_moves_with_its_object(labels):
    relations = chase(np.arange(30) / 10, [("chase", 0.9, 0, 30)])
    painter = Painter(edges_of(relations), relations)
    for frame in range(30):
        painter.paint(np.zeros((240, 320, 3), np.uint8), frame)
    steps = np.diff(np.reshape(labels, (30, 3, 4))[..., :2], axis=0)
    assert (steps == [[4, 0], [0, 0], [2, 0]]).all()


def test_the_plain_copy_is_small_has_no_boxes_and_keeps_the_frames_times(tmp_path):
    times = [0, 0.5, 0.52, 1.5]
    with writing_video(tmp_path / "in.mp4", 10) as write:
        for second in times:
            write(np.zeros((240, 1600, 3), np.uint8), second)
    relations = chase(times, [("chase", 0.9, 0, 4)])
    drawn, plain = tmp_path / "drawn.mp4", tmp_path / "plain.mp4"
    write_videos(
        VideoSource(tmp_path / "in.mp4"), Painter(highlights(edges_of(relations), 400), relations), drawn, plain
    )
    drawn_frame, plain_frame = (next(VideoSource(path).frames()).image() for path in (drawn, plain))
    assert drawn_frame.max() > 200
    assert plain_frame.max() < 10
    assert plain_frame.shape == (120, 800, 3)
    assert read_frame_times(plain) == pytest.approx(times)
    plain.write_bytes(b"damaged")
    assert read_frame_times(plain) == []
