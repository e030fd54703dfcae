from dataclasses import replace

import numpy as np
import pytest

from jaxvrd import EntityConfig, associate
from tests.helpers import observations, random_video, tube

FAR = 1000


def relations_of(segment, count):
    """`segment(k)` gives tracklets, and rows of (subject, class, predicate, object, confidence). Objects are balls."""
    plain = []
    for number in range(count):
        boxes, rows = segment(number)
        observed = (
            [(row[1], row[2], 2) for row in rows],
            [(row[0], row[3]) for row in rows],
            [(0.9, row[4], 0.9) for row in rows],
        )
        plain.append((0, np.array(boxes), *observed))
    return associate({"": observations(plain), "filler": observations(random_video(0, length=17))}, EntityConfig())[""]


@pytest.mark.parametrize("speeds", [(3, -3), (3, 0), (1.5, -1.5)])
@pytest.mark.parametrize("meeting", [60, 67, 75])
def test_crossing_objects_keep_their_identities(speeds, meeting):
    def segment(number):
        movers = [tube(400 - speed * meeting, speed=speed, start=15 * number) for speed in speeds]
        return [*movers, tube(FAR)], [(0, 0, 0, 2, 0.9), (1, 0, 1, 2, 0.8)]

    found = relations_of(segment, 9)
    assert [(own.predicate, own.begin, own.end) for own in found] == [("left", 0, 150), ("chase", 0, 150)]
    for own, speed in zip(found, speeds, strict=True):
        np.testing.assert_allclose(own.subject_boxes[:, 0], 400 + speed * (np.arange(150) - meeting), atol=1e-3)


def test_neighbours_at_iou_04_stay_two():
    found = relations_of(lambda _: ([tube(0), tube(42.8), tube(FAR)], [(0, 0, 0, 2, 0.9), (1, 0, 0, 2, 0.8)]), 5)
    assert [own.subject_boxes[0, 0] for own in found] == pytest.approx([0, 42.8])


def test_duplicates_become_one_with_averaged_boxes():
    found = relations_of(lambda _: ([tube(0), tube(10), tube(FAR)], [(0, 0, 0, 2, 0.9), (1, 0, 0, 2, 0.8)]), 5)
    assert [own.subject_boxes[0, 0] for own in found] == pytest.approx([5])


@pytest.mark.parametrize(
    "pause", [[], [(0, 0, 1, 1, 0.9)], [(0, 0, 0, 1, 0.05)]], ids=["nothing", "another predicate", "faint"]
)
def test_a_pause_of_three_segments_makes_two_relations(pause):
    found = relations_of(lambda number: ([tube(0), tube(FAR)], pause if 4 <= number < 7 else [(0, 0, 0, 1, 0.9)]), 11)
    assert sorted((own.begin, own.end) for own in found if own.predicate == "left") == [(0, 75), (105, 180)]


def test_a_missed_segment_is_bridged_and_a_wrong_label_mended():
    def segment(number):
        return [tube(0, speed=2, start=15 * number), tube(FAR)], [] if number in (2, 3) else [
            (0, int(number == 6), 0, 1, 0.9)
        ]

    (found,) = relations_of(segment, 9)
    assert (found.subject, found.begin, found.end) == ("person", 0, 150)
    np.testing.assert_allclose(found.subject_boxes[:, 0], 2 * np.arange(150))


def test_padding_and_batching_change_nothing():
    videos = {seed: observations(random_video(seed, length=17)) for seed in range(6)}
    together = associate(videos | {"empty": observations([])}, top=0)
    assert not len(together["empty"])
    for name, video in videos.items():
        alone = associate({name: replace(video, segments=video.segments.padded(20, 200, leading=[30]))}, top=0)[name]
        assert len(alone)
        for field in ("triplets", "durations", "scores"):
            np.testing.assert_array_equal(getattr(alone, field), getattr(together[name], field))
