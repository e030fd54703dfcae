"""Checks a dataset's video against its annotation."""

import numpy as np

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.geometry import centre
from jaxvrd.core.records import VideoAnnotation
from jaxvrd.formats.videos import VideoSource

_SLACK_FRAMES, _SLACK_SHARE = 2, 0.01  # how far the lengths may differ, since decoders disagree on the last frames
_MAX_OUTSIDE = 0.05  # the share of the boxes whose centres may lie outside the picture


def fit_to_annotation(source: VideoSource, video: VideoAnnotation) -> None:
    """Makes the source give the pixels that were annotated. Refuses a video of another length or size."""
    header = source.header
    shown, stored = source.sizes
    frames = header.stated_frames
    if frames != video.frames:  # the header may count frames that are not shown, or sound that goes on
        frames = sum(1 for _ in source.frames())
    # Annotation tools show an anamorphic video's stored pixels, unless the annotation says otherwise.
    source.square_pixels = video.size == shown
    width, height = shown if source.square_pixels else stored
    found = f"{source.path}: has {frames:,} frames of {width} x {height} at {header.fps:.4g} a second"
    annotated = f"the annotation of {video.name} has {video.frames:,} frames"
    if all(video.size):
        annotated += f" of {video.size[0]} x {video.size[1]}"
    same_length = abs(frames - video.frames) <= max(_SLACK_FRAMES, _SLACK_SHARE * video.frames)
    require(same_length and video.size in ((width, height), (0, 0)), f"{found}, but {annotated}.")
    if not all(video.size):
        boxes = np.concatenate([track.boxes for track in video.tracks])
        right, bottom = boxes[:, 2:].max(0)
        inside = (centre(boxes) >= (width, height)).any(1).mean() <= _MAX_OUTSIDE
        require(inside, f"{found}, but {annotated}, with boxes as far as {right:.0f}, {bottom:.0f}.")
    if frames < video.frames:
        source.padded_to = video.frames
        log.warning(f"{found}, and {annotated}. Its last frame stands in for the rest.")
    elif frames > video.frames:
        log.info(f"{found}, and {annotated}. The rest is not used.")
