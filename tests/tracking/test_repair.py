import numpy as np
import pytest

from jaxvrd import RelationDetector, Track, TrackRepair, predict_videos

REPAIR = TrackRepair(smoothing=0)


def part(identity, begin, end, x=0, label="dog", score=0.8, **fields):
    return Track(identity, label, score, range(begin, end), [[x, 0, x + 99, 99]] * (end - begin), **fields)


def spans(tracks):
    return [(track.id, track.begin, track.end, len(track.frames)) for track in tracks]


def test_fragments_are_joined_across_gaps_and_overlaps_and_the_surer_box_stays():
    (joined,) = REPAIR([part(5, 80, 120, x=20, score=0.9), part(2, 0, 30), part(7, 40, 90, x=10)], 30)
    assert spans([joined]) == [(2, 0, 120, 120)]
    assert joined.boxes[[29, 79, 80], 0].tolist() == [0, 10, 20]
    assert joined.score == 0.9


@pytest.mark.parametrize(
    "later",
    [
        part(1, 2, 32, x=60),
        part(1, 91, 120),
        part(1, 35, 60, x=90),
        part(1, 35, 60, label="cat"),
        part(1, 35, 60, score=1),
        part(1, 5, 25),
    ],
)
def test_what_is_beside_late_far_of_another_class_annotated_or_within_is_not_joined(later):
    tracks = [part(0, 0, 30), later]
    assert spans(REPAIR(tracks, 30)) == spans(tracks)


def test_a_track_is_continued_once_and_keeps_both_parts_features():
    tracks = [part(0, 0, 30, features=[1]), part(1, 32, 36, features=[2]), part(2, 35, 90, features=[3])]
    joined, short = REPAIR(tracks, 30)
    assert spans([joined, short]) == [(0, 0, 90, 90), (1, 32, 36, 4)]
    assert joined.features.tolist() == [[1], [3]]


def test_only_a_trackers_boxes_are_steadied():
    boxes = np.array([0, 0, 99, 99]) + 4 * (np.arange(31) % 2)[:, None]
    tracked, annotated = TrackRepair()(
        [Track(0, "dog", 0.9, range(31), boxes), Track(1, "cat", 1, range(31), boxes)], 30
    )
    assert tracked.boxes[5:-5, 0].std() < 0.2
    assert annotated.boxes.tolist() == boxes.tolist()


def test_the_ready_video_model_gives_a_broken_object_one_relation():
    tracks = {"park": [part(0, 0, 60), part(1, 70, 150), part(2, 0, 150, x=300, label="person")]}
    mended, broken = (
        predict_videos(RelationDetector("ready_video", config=settings), tracks=tracks)["park"]
        for settings in ({}, {"repair.gap": 0})
    )
    assert (mended[0].begin, mended[0].end) == (0, 150)
    assert np.diff(broken.durations).max() <= 80


def test_steadied_boxes_are_as_short_in_a_file_as_a_trackers():
    boxes = np.array([100, 100, 299, 299]) + np.random.default_rng(0).integers(9, size=(60, 4))
    (steadied,) = TrackRepair()([Track(0, "dog", 0.9, range(60), boxes)], 30)
    as_written = steadied.boxes.astype(np.float32).ravel().tolist()
    assert max(len(str(value)) for value in as_written) == len("299.125")


def test_a_very_thin_box_can_be_steadied():
    (steadied,) = TrackRepair()([Track(0, "rope", 0.9, range(9), [[10, 0, 9.01, 99]] * 9)], 30)
    assert steadied.boxes[0].tolist() == [10, 0, 10, 99]
