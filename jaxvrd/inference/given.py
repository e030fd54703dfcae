"""Checks the caller's boxes, and fits them to the video that they are given for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from jaxvrd.core import limits
from jaxvrd.core.console import log
from jaxvrd.core.errors import InputError, require
from jaxvrd.core.records import Detections, Track
from jaxvrd.core.records.checks import finite, whole
from jaxvrd.formats.videos import VideoSource
from jaxvrd.vision.boxes import to_continuous, to_inclusive

Boxed = TypeVar("Boxed", Detections, Track)
_KEY_ADVICE = "Key a video's detections by frame number, an integer from 0: round(second * fps)."
_OVERSHOOT = 1.05  # detectors' boxes pass the picture's edge a little
_MIN_FPS = 4  # below it, seconds cannot be told from the first frames' numbers


def require_few_enough(objects: Detections, least_score: float) -> None:
    """Refuses too many boxes. Low-score boxes do not count, since some detectors return 900 for every picture."""
    count = int((objects.scores >= least_score).sum())
    require(
        count <= limits.BOXES.most,
        f"{count:,} boxes of one image score {least_score:g} or more, which is past the limit of {limits.BOXES.most}. "
        "Raise the setting least_confidence, or keep each image's best; 20 to 100 is usual.",
    )


def frame_numbers(objects: Mapping[int, object]) -> list[int]:
    keys = finite(list(objects), "frame numbers")
    if (keys % 1).any():
        raise InputError(f"{keys[keys % 1 > 0][0]:g} is no frame number, and looks like seconds. {_KEY_ADVICE}")
    return whole(keys, "frame numbers").tolist()


def require_frame(index: int, source: VideoSource, frames: int) -> None:
    """Refuses objects in a frame that lies past the end of the video."""
    require(
        index < max(frames, source.lost_until),
        f"{source.path}: has {frames} frames, but its objects need {index + 1}. Is it the right video?",
    )


def warn_if_keyed_by_seconds(keys: Sequence[float], source: VideoSource, frames: int, seconds: float) -> None:
    """Warns if the keys end near the video's length in seconds. If they are floats too, they are refused."""
    last = max(keys, default=0)
    if len(keys) > 1 and frames >= _MIN_FPS * seconds and seconds / 2 - 1 <= last <= seconds + 1:
        message = (
            f"{source.path}: it has {frames:,} frames in {seconds:.1f} s, and its detections end at {last:g}, as if "
            f"they were keyed by seconds. {_KEY_ADVICE}"
        )
        require(not isinstance(last, float | np.floating), message)
        log.warning(f"{message} They are taken as frame numbers.")


def as_shown(parts: Sequence[Boxed], source: VideoSource) -> list[Boxed]:
    """Converts boxes from an anamorphic video's stored pixels, which other tools use, to the pixels as shown."""
    if source.header.aspect == 1 or not source.square_pixels:
        return list(parts)
    shown, stored = source.sizes
    if shown == stored:
        return list(parts)
    fit = all((part.boxes[:, 2:] < _OVERSHOOT * np.array(stored)).all() for part in parts)
    log.warning(
        f"{source.path}: it is stored at {stored[0]} x {stored[1]} pixels and shown at {shown[0]} x {shown[1]}. Its "
        + ("boxes are taken to be in stored pixels, and are stretched with it." if fit else "boxes fit only as shown.")
    )
    return [stretched(part, stored, shown) for part in parts] if fit else list(parts)


def stretched(objects: Boxed, size: tuple[int, int], new_size: tuple[int, int]) -> Boxed:
    """Scales the boxes to a picture of another width and height."""
    boxes = to_inclusive(to_continuous(objects.boxes) * np.tile(np.divide(new_size, size), 2))
    return replace(objects, boxes=np.asarray(boxes))


def accept_tracks(tracks: Any, source: VideoSource) -> list[Track]:
    """Checks the caller's tracks, and returns them in the video's pixels as shown."""
    is_list = isinstance(tracks, Sequence) and all(isinstance(track, Track) for track in tracks)
    require(is_list, "A video's objects are {frame number: Detections}, or a list of Tracks.")
    require(len({track.id for track in tracks}) == len(tracks), "Two tracks have one id. Give each its own.")
    return as_shown(tracks, source)
