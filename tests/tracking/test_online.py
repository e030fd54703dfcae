"""The default tracker, on scenes whose right tracks are known."""

import gc
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import pytest

from jaxvrd import Detections, FrameDetections, OnlineTracker
from jaxvrd.core.geometry import from_xywh


class Box(NamedTuple):
    x: float
    y: float = 100
    width: float = 50
    height: float = 120
    label: str = "person"
    score: float = 0.9


Scene = Callable[[int], list[Box]]  # the boxes of a frame
Tracks = list[dict[int, Box]]  # for each id, its boxes by frame


def film(scene: Scene, indices: Iterable[int], fps: float = 25, jitter: float = 0) -> Iterator[FrameDetections]:
    """The scene's detections, shuffled, with `jitter` pixels of noise."""
    rng = np.random.default_rng(0)
    for index in indices:
        boxes = scene(index)
        rng.shuffle(boxes)
        corners = from_xywh(np.array([box[:4] for box in boxes], float).reshape(-1, 4))
        corners += rng.normal(0, jitter, corners.shape)
        detections = Detections(corners, tuple(box.label for box in boxes), np.array([box.score for box in boxes]))
        yield FrameDetections(index, index / fps, detections)


def collect(frames: Iterable[FrameDetections]) -> Tracks:
    tracks: dict[int, dict[int, Box]] = defaultdict(dict)
    for index, _, found in frames:
        assert len(set(found.ids)) == len(found)
        for track, (x1, y1, x2, y2), label, score in zip(
            found.ids, found.boxes, found.labels, found.scores, strict=True
        ):
            tracks[track][index] = Box(x1, y1, x2 - x1 + 1, y2 - y1 + 1, label, score)
    assert list(tracks) == list(range(len(tracks))), "ids count from 0 in order of appearance"
    return list(tracks.values())


def track(scene: Scene, frames: int, fps: float = 25, jitter: float = 0, **settings: float) -> Tracks:
    return collect(OnlineTracker(**settings)(film(scene, range(frames), fps, jitter)))


def assert_follows(tracks: Tracks, scene: Scene, frames: int, pixels: float = 1e-6) -> None:
    """Each of the scene's objects, which it lists in a fixed order, is one whole track."""
    truths = np.array([[box[:4] for box in scene(index)] for index in range(frames)]).swapaxes(0, 1)
    assert [list(boxes) for boxes in tracks] == [list(range(frames))] * len(truths)
    paths = np.array([[box[:4] for box in boxes.values()] for boxes in tracks])
    errors = np.abs(truths[:, None] - paths).max((2, 3))
    assert (errors.min(1) <= pixels).all()


def walker(index: int) -> list[Box]:
    return [Box(100 + 2 * index)]


def labels(boxes: dict[int, Box]) -> set[str]:
    return {box.label for box in boxes.values()}


@pytest.mark.parametrize("fps", [3, 25, 60])
@pytest.mark.parametrize("height", [75, 100])
def test_crossing_walkers_keep_their_ids(fps: float, height: float) -> None:
    def scene(index: int) -> list[Box]:
        return [Box(280 - 4 * index, 100, 0.4 * height, height), Box(123 + 4 * index, 100, 40, 100)]

    assert_follows(track(scene, 40, fps, jitter=0.3), scene, 40, pixels=5)


@pytest.mark.parametrize("fps", [1, 3, 25, 60])
@pytest.mark.parametrize("step", [(12, 0), (30, 0), (0, -30), (70, 70)])
def test_fast_ball_is_one_track(fps: float, step: tuple[int, int]) -> None:
    def scene(index: int) -> list[Box]:
        return [Box(step[0] * index, 1000 + step[1] * index, 20, 20, "ball")]

    assert_follows(track(scene, 30, fps, jitter=0.5), scene, 30, pixels=3)


@pytest.mark.parametrize("fps", [3, 25])
def test_ball_at_rest_is_kicked_and_bounces(fps: float) -> None:
    def scene(index: int) -> list[Box]:
        flight = max(index - 20, 0)
        return [Box(0), Box(40 + 30 * flight, 200 - 60 * abs(np.sin(flight / 2)), 12, 12, "ball")]

    assert_follows(track(scene, 50, fps), scene, 50)


def test_fast_objects_are_not_taken_for_the_camera() -> None:
    def scene(index: int) -> list[Box]:
        return [Box(0), *(Box(100 + 30 * index, 150 * lane, 20, 20, "ball") for lane in range(4))]

    assert_follows(track(scene, 30), scene, 30)


@pytest.mark.parametrize("run", [1, 5, 40])
def test_flickering_class_is_one_track_of_one_class(run: int) -> None:
    def scene(index: int) -> list[Box]:
        return [Box(3 * index, 100, 120, 60, ("car", "truck")[index // run % 2])]

    (boxes,) = track(scene, 90)
    assert len(boxes) == 90
    assert labels(boxes) == {"car"}


def test_class_follows_the_vote() -> None:
    (boxes,) = track(lambda index: [Box(100, label="cat" if index < 10 else "dog")], 40)
    assert labels(boxes) == {"dog"}
    (boxes,) = track(lambda index: [Box(100, label="cat" if index < 50 else "dog")], 200)
    assert (boxes[0].label, boxes[199].label) == ("cat", "dog")


def test_two_labels_on_one_box_are_one_track() -> None:
    def scene(index: int) -> list[Box]:
        return [Box(3 * index, 100, 120, 60, "car", 0.9), Box(3 * index, 100, 120, 60, "truck", 0.8)]

    (boxes,) = track(scene, 40, jitter=1)
    assert labels(boxes) == {"car"}


def test_rider_and_bicycle_are_two_tracks() -> None:
    def scene(index: int) -> list[Box]:
        return [Box(3 * index, 80, 50, 100), Box(3 * index - 2, 100, 54, 90, "bicycle")]

    tracks = track(scene, 40, jitter=0.5)
    assert_follows(tracks, scene, 40, pixels=3)
    assert sorted(label for boxes in tracks for label in labels(boxes)) == ["bicycle", "person"]


def test_close_pair_is_two_tracks() -> None:
    def scene(index: int) -> list[Box]:
        return [Box(2 * index, 80, 60, 160), Box(17 + 2 * index, 84, 60, 158)]

    assert_follows(track(scene, 60, jitter=1), scene, 60, pixels=6)


@pytest.mark.parametrize("fps", [3, 25])
@pytest.mark.parametrize("objects", [2, 4])
@pytest.mark.parametrize("jolt", [(0, 45), (100, -20), (-400, 300)])
def test_camera_jolt_ends_no_track(fps: float, objects: int, jolt: tuple[int, int]) -> None:
    def scene(index: int) -> list[Box]:
        dx, dy = jolt if index >= 20 else (0, 0)
        return [Box(150 * k + index + dx, 200 + 30 * k**2 + dy, 60, 40) for k in range(objects)]

    assert_follows(track(scene, 40, fps, jitter=0.5), scene, 40, pixels=3)


def test_gap_is_filled_through_a_jolt() -> None:
    def scene(index: int) -> list[Box]:
        return [Box(150 * k + index, 200 + 90 * (index >= 20), 60, 40) for k in range(5)]

    tracks = track(lambda index: scene(index)[15 <= index < 25 :], 40)
    assert_follows(tracks, scene, 40, pixels=1)


@pytest.mark.parametrize("fps", [1, 3, 10, 60])
def test_short_gap_is_filled(fps: int) -> None:
    tracks = track(lambda index: [] if 3 * fps <= index < 4 * fps else walker(index), 6 * fps, fps)
    assert_follows(tracks, walker, 6 * fps)


@pytest.mark.parametrize(("away", "expected"), [(2, 1), (5, 2)])
def test_object_that_comes_back_soon_keeps_its_id(away: int, expected: int) -> None:
    assert len(track(lambda index: [] if 20 <= index < 20 + 10 * away else [Box(100)], 100, fps=10)) == expected


def test_no_track_spans_two_distant_sightings() -> None:
    assert track(lambda index: [Box(300)] * (index in (0, 1000)), 1001) == []
    tracks = collect(OnlineTracker()(film(lambda index: [Box(300)], [0, 1000])))
    assert [list(boxes) for boxes in tracks] == [[0], [1000]]


@pytest.mark.parametrize("fps", [3, 25])
def test_object_that_appears_far_from_one_that_left_is_new(fps: float) -> None:
    assert len(track(lambda index: [Box(100 if index < 20 else 500)], 40, fps)) == 2


def test_rider_at_one_frame_a_second() -> None:
    pair = [Box(130, 30, 60, 140), Box(70, 100, 200, 130, "horse")]
    tracks = track(lambda index: pair * (20 <= index < 34), 60, fps=1)
    assert [list(boxes) for boxes in tracks] == [list(range(20, 34))] * 2


@pytest.mark.parametrize("fps", [3, 25])
def test_weak_detections_continue_a_track_and_start_none(fps: float) -> None:
    def scene(index: int) -> list[Box]:
        return [Box(100 + 2 * index, score=0.9 if index < 10 else 0.2), Box(600, score=0.4)]

    assert_follows(track(scene, 80, fps), walker, 80)


def test_brief_clutter_is_no_track() -> None:
    assert_follows(track(lambda index: walker(index) + [Box(600)] * (index in (0, 30, 31, 59)), 60), walker, 60)


@pytest.mark.parametrize("score", [0, 0.05, 0.4, 1.4])
def test_any_range_of_scores_gives_tracks(score: float) -> None:
    (boxes,) = track(lambda index: [Box(2 * index, score=score)], 20)
    assert [box.score for box in boxes.values()] == [score] * 20


def test_score_settings() -> None:
    assert track(lambda index: [Box(100, score=0.4)], 20, start_score=0.7) == []
    assert len(track(lambda index: [Box(100, score=0.3), Box(400)], 20, start_score=0.3)) == 2


@pytest.mark.parametrize("fps", [1, 3, 60])
@pytest.mark.parametrize("frames", [1, 2, 3, 5])
def test_very_short_clip_gives_tracks(frames: int, fps: float) -> None:
    assert_follows(track(walker, frames, fps), walker, frames)


def test_no_frames_and_empty_frames() -> None:
    assert list(OnlineTracker()([])) == []
    frames = list(OnlineTracker()(film(lambda index: [], range(3))))
    assert [(frame.index, frame.detections.boxes.shape) for frame in frames] == [(index, (0, 4)) for index in range(3)]


def test_frames_with_one_timestamp() -> None:
    frames = [frame._replace(second=frame.index // 2 / 10) for frame in film(walker, range(40))]
    assert_follows(collect(OnlineTracker()(frames)), walker, 40)


def test_uneven_intervals() -> None:
    indices = np.cumsum(np.random.default_rng(0).integers(1, 25, 40)).tolist()
    (boxes,) = collect(OnlineTracker()(film(walker, indices)))
    assert list(boxes) == indices


def test_one_short_interval_at_the_end_loses_no_track() -> None:
    frames = film(lambda index: [Box(100)] * (index >= 80), [*range(0, 97, 8), 97])
    (boxes,) = collect(OnlineTracker()(frames))
    assert list(boxes) == [80, 88, 96, 97]


@pytest.mark.parametrize("delay", [0, 0.5, 1.5])
@pytest.mark.parametrize("fps", [0.5, 1, 3, 30])
def test_endless_stream_is_answered_within_the_delay(fps: float, delay: float) -> None:
    read: list[float] = []

    def stream() -> Iterator[FrameDetections]:
        for frame in film(walker, count(), fps):
            read.append(frame.second)
            yield frame

    results = OnlineTracker(delay=delay)(stream())
    assert not read
    for index, frame in enumerate(islice(results, 60)):
        assert (frame.index, frame.second) == (index, read[index])
        assert frame.detections.ids.tolist() == [0]
        # The first frame cannot know how soon the second will come.
        assert read[-1] - frame.second <= max(delay, (index == 0) / fps) + 1e-9


def test_calls_share_no_state() -> None:
    tracker = OnlineTracker()
    pairs = list(zip(tracker(film(walker, range(60))), tracker(film(lambda index: [Box(900)], range(60))), strict=True))
    assert_follows(collect(first for first, _ in pairs), walker, 60)


def test_memory_does_not_grow() -> None:
    results = OnlineTracker()(film(lambda index: [Box(500 * (index // 5 % 7))], count(), fps=3))

    def held_after(frames: int) -> int:
        for _ in islice(results, frames):
            pass
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        assert held_after(70) + 10_000 > held_after(700)
    finally:
        tracemalloc.stop()
