"""Which frames the networks see, and in which thread."""

import threading

import numpy as np
import pytest

from jaxvrd import Detections
from jaxvrd.core.threads import map_ahead
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.sampling import Pace, detect_frames
from jaxvrd.tracking.stillness import ChangeFinder


def scene(person=100, ball=None, seed=0):
    """A dark figure on a pale wall, with a sensor's noise."""
    grey = np.random.default_rng(seed).normal(180, 8, (360, 640))
    grey[60:300, person : person + 90] = 30
    if ball is not None:
        grey[200:210, ball : ball + 10] = 90
    return grey.clip(0, 255).astype(np.uint8)


def reported(frames, longest=100):
    has_changed = ChangeFinder(longest)
    return [index for index, frame in enumerate(frames) if has_changed(frame, index / 3)]


def test_noise_and_swaying_are_no_change_but_time_is():
    frames = [scene(100 + 4 * (index % 2), seed=index) for index in range(14)]
    assert reported(frames) == [0] and reported(frames, 2) == [0, 6, 12] and reported(frames, 0) == list(range(14))


@pytest.mark.parametrize("place", range(400, 408))
def test_a_small_ball_is_a_change_when_it_comes_moves_and_goes(place):
    frames = [scene(), scene(ball=place), scene(ball=place, seed=1), scene(ball=place + 30), scene()]
    assert reported(frames) == [0, 1, 3, 4]


def test_slow_movement_adds_up():
    assert 3 <= max(np.diff(reported([scene(100 + 2 * index) for index in range(30)]))) <= 6


@pytest.mark.parametrize(("batch", "ahead"), [(1, 0), (1, 2), (4, 2)])
def test_still_frames_repeat_their_objects_whatever_the_batches(batch, ahead):
    calls, buffer = [], np.zeros((360, 640, 3), np.uint8)

    def camera():  # it reuses its array, and the figure walks during the second second
        for index in range(12):
            buffer[:] = scene(100 + 50 * min(max(index - 2, 0), 3))[..., None]
            yield buffer

    def detect(images, seconds):
        calls.append(list(seconds))
        return [Detections([[(image[100, :, 0] < 50).argmax(), 60, 600, 299]], ["person"]) for image in images]

    found = list(detect_frames(detect, VideoSource(camera(), 3).frames(), Pace(3, 100, batch, ahead)))
    assert [frame.detections.boxes[0, 0] for frame in found] == [100] * 3 + [150, 200] + [250] * 7
    assert [frame.index for frame in found] == list(range(12))
    assert [round(3 * second) for call in calls for second in call] == [0, 3, 4, 5] and len(calls) == {1: 4, 4: 2}[
        batch
    ]


@pytest.mark.parametrize(
    ("people", "step", "looked_at"), [(1, 20, [0, 2, 4, 5]), (1, 100, [0, 2, 3, 4, 5]), (4, 20, [0, 1, 2, 3, 4, 5])]
)
def test_every_second_frame_of_a_calm_scene_is_left_out_but_never_the_last(people, step, looked_at):
    def detect(images, seconds):
        left = step * round(3 * seconds[0])
        return [Detections([[left, 60, left + 89, 299]] * people, ["person"] * people)]

    frames = VideoSource([np.dstack([scene(20 + 60 * index)] * 3) for index in range(6)], 3).frames()
    assert [found.index for found in detect_frames(detect, frames, Pace(3, 100, 1, 2, thins=True))] == looked_at


def test_working_ahead_keeps_the_order_passes_errors_on_and_leaves_no_thread():
    before, taken = threading.active_count(), []
    results = map_ahead(lambda number: 6 // (3 - number), (taken.append(number) or number for number in range(100)), 2)
    assert (next(results), taken) == (2, [0, 1, 2]) and [next(results), next(results)] == [3, 6]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert threading.active_count() <= before
