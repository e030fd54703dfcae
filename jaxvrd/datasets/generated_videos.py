"""Generated moving objects in ImageNet-VidVRD's layout. Their relations follow from their motion."""

from collections.abc import Sequence
from itertools import groupby, permutations
from pathlib import Path

import numpy as np

from jaxvrd.core.cache import cache_folder
from jaxvrd.core.console import tracked
from jaxvrd.core.geometry import centre, interpolate
from jaxvrd.core.records import FRAMES, STRIDE, Track, VideoAnnotation
from jaxvrd.formats.seals import build_once
from jaxvrd.formats.videos import writing_video
from jaxvrd.formats.vidvrd import write_annotation
from jaxvrd.tracking.tracklets import segment_count

_GENERATOR_VERSION = 1
_SIZES = {"person": (60, 150), "dog": (100, 70), "car": (220, 110), "ball": (40, 40), "horse": (170, 150)}
_COLOURS = {
    "person": (220, 60, 60),
    "dog": (235, 165, 40),
    "car": (50, 90, 220),
    "ball": (245, 120, 190),
    "horse": (60, 170, 90),
}
_WIDTH, _HEIGHT = 1280, 720
_FPS = 30
_SQUARE_SIDE = 16  # of the chequered pattern, in pixels


def generate_videos(count: int) -> Path:
    """A folder in the cache with `count` training videos and a quarter as many for testing."""
    folder = cache_folder(f"generated/videos{_GENERATOR_VERSION}-{count}")

    def write() -> None:
        for number in range(_with_test_videos(count)):
            video = generated_video(number)
            write_annotation(folder / ("train" if number < count else "test") / f"{video.name}.json", video)

    return build_once(folder, write)


def draw_videos(count: int) -> Path:
    """A folder in the cache whose `videos` show those of `generate_videos`. Each object is a chequered box."""
    folder = cache_folder(f"generated/drawn{_GENERATOR_VERSION}-{count}")

    def write() -> None:
        total = _with_test_videos(count)
        for video in map(generated_video, tracked(range(total), "drawing videos", total)):
            with writing_video(folder / f"videos/{video.name}.mp4", _FPS) as write_frame:
                for frame in range(video.frames):
                    write_frame(_draw_frame(video.tracks, frame), frame / _FPS)

    return build_once(folder, write)


def _with_test_videos(count: int) -> int:
    return count + max(count // 4, 1)


def _draw_frame(tracks: Sequence[Track], frame: int) -> np.ndarray:
    image = np.full((_HEIGHT, _WIDTH, 3), 128, np.uint8)
    for track in tracks:
        left, top, right, bottom = track.boxes[frame].astype(int)
        box = image[top : bottom + 1, left : right + 1]
        is_dark = (np.indices(box.shape[:2]) // _SQUARE_SIDE).sum(0) % 2 == 1
        box[:] = np.where(is_dark[..., None], 0, _COLOURS[track.label])
    return image


def generated_video(seed: int, frames: int | None = None) -> VideoAnnotation:
    rng = np.random.default_rng(seed)
    frames = frames or STRIDE * int(rng.integers(6, 14))
    tracks = tuple(_random_track(rng, number, frames) for number in range(rng.integers(2, 5)))
    rows, predicates = [], []
    for subject, object_ in permutations(tracks, 2):
        truths = [_relations(subject, object_, STRIDE * segment) for segment in range(segment_count(frames))]
        for predicate in truths[0]:
            for holds, run in groupby(range(len(truths)), lambda segment: truths[segment][predicate]):  # noqa: B023
                segments = list(run)
                if holds:
                    end = min(STRIDE * segments[-1] + FRAMES, frames)
                    rows.append((subject.id, object_.id, STRIDE * segments[0], end))
                    predicates.append(predicate)
    table = np.array(rows, np.int32).reshape(-1, 4)
    return VideoAnnotation(f"video{seed:05}", frames, tracks, tuple(predicates), table[:, :2], table[:, 2:])


def _random_track(rng: np.random.Generator, number: int, frames: int) -> Track:
    """Makes a track that moves in a straight line, or rests, for about two seconds at a time."""
    label = list(_SIZES)[rng.integers(len(_SIZES))]
    half = np.array(_SIZES[label]) * rng.uniform(0.4, 0.6)
    turns = np.cumsum([0, *rng.integers(45, 90, frames // 45 + 1)])
    places = [rng.uniform((150, 120), (1130, 600))]
    for _ in turns[1:]:
        places.append(np.clip(places[-1] + rng.normal(0, (300, 120)) * (rng.random() < 0.7), (150, 120), (1130, 600)))
    boxes = np.concatenate([places - half, places + half], 1)
    return Track(number, label, 1.0, np.arange(frames), interpolate(np.arange(frames), turns, boxes).round())


def _relations(subject: Track, object_: Track, start: int) -> dict[str, bool]:
    ends = np.array([start, start + FRAMES - 1])
    path, other = centre(subject.at(ends)), centre(object_.at(ends))
    across, down = (path - other).mean(0)
    before, after = np.linalg.norm(path - other, axis=1)
    moving = bool(np.linalg.norm(path[1] - path[0]) > 30)
    return {
        "left": across < -100,
        "right": across > 100,
        "above": down < -120,
        "toward": moving and after < before - 40,
        "away": moving and after > before + 40,
    }
