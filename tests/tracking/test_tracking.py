import numpy as np
import pytest

from jaxvrd import Detections, SeqNMS, track
from jaxvrd.core.records import Track
from jaxvrd.tracking.tracklets import cut_tracks, segment_count
from tests.helpers import tube


def link_detections(detections):
    return track(detections, SeqNMS())


def box(x, y=0):
    return [x, y, x + 59, y + 119]


def scenes(boxes_at, frames):
    return {frame: Detections(boxes_at(frame), ["person"] * len(boxes_at(frame))) for frame in frames}


@pytest.mark.parametrize("step", [1, 8])
def test_walkers_are_followed_across_a_gap_and_at_a_low_rate(step):
    def boxes_at(frame):
        return (
            [box(800 - 3 * frame, 200)]
            + ([] if 36 < frame < 46 else [box(3 * frame)])
            + ([box(500, 500)] if frame == 16 else [])
        )

    tracks = sorted(link_detections(scenes(boxes_at, range(0, 97, step))), key=lambda track: track.boxes[0, 0])
    assert [(track.begin, track.end) for track in tracks] == [(0, 97)] * 2
    np.testing.assert_allclose(tracks[0].boxes[:, 0], 3 * np.arange(97), atol=1e-6)


def test_duplicates_are_suppressed_and_long_videos_stay_whole():
    (found,) = link_detections(scenes(lambda frame: [box(0), box(4)], range(1100)))
    assert (found.begin, found.end) == (0, 1100)


def test_short_and_empty_clips():
    assert len(link_detections(scenes(lambda frame: [box(0)], range(2)))) == 1
    assert link_detections({}) == link_detections(scenes(lambda frame: [], range(9))) == []


def test_segments_cover_every_frame_and_take_tracks_that_cover_half():
    assert [segment_count(frames) for frames in (0, 5, 30, 31, 45, 46)] == [0, 1, 1, 2, 2, 3]
    brief = Track(0, "ball", 1, np.arange(3, 12), tube(0)[:9])
    assert cut_tracks([brief], 50, 20).track[:, 0].tolist() == [0, -1, -1]
    late = Track(0, "dog", 1, np.arange(16, 46), tube(0, speed=1))
    tracklets = cut_tracks([late], 50, 20)
    assert tracklets.track[:, 0].tolist() == [-1, 0, 0]
    assert tracklets.spans[1:, 0].tolist() == [[1, 30], [0, 16]]
    assert tracklets.boxes[2, 0, 15:, 0].tolist() == [29] * 15


def test_clutter_before_the_first_object_starts_no_track():
    boxes, scores = [[600, 0, 639, 79], [100, 0, 139, 79]], [0.1, 0.9]
    both = Detections(boxes, ["person"] * 2, scores)
    (found,) = track({frame: both if frame >= 50 else both.take([0]) for frame in range(80)})
    assert (found.begin, found.boxes[0].tolist()) == (50, boxes[1])
