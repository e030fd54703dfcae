"""Which frame of a video each image of a COCO file is."""

import re
from collections.abc import Sequence

from jaxvrd.core import limits
from jaxvrd.core.errors import require
from jaxvrd.formats.imperfections import Notes
from jaxvrd.formats.matching import file_stem, find_by_name


def number_frames(
    names: Sequence[str], frame_ids: Sequence[int | None], frame_names: Sequence[str], notes: Notes
) -> dict[int, int]:
    """Maps each frame number to the index of its image.

    The first of these decides: the `frame_names` of a folder of frames, the images' `frame_ids`, or the numbers in the
    images' `names`.
    """
    numbers = [number for number in frame_ids if number is not None]
    all_numbered = len(numbers) == len(names)
    if frame_names and (frames := _by_file_name(names, frame_names, all_numbered, notes)):
        return frames
    if not all_numbered:
        require(not numbers, "only some of its images have a frame_id. Give each one, from 0.")
        numbers = _numbers_in_names(names, notes)
    elif min(numbers, default=0) == 1:
        notes.assume("frame_id is taken to count from 0, so frame 1 is the second")
    frames = {}
    for index, number in enumerate(numbers):
        limits.FRAMES.check(number)
        require(number not in frames, f"frame {number} is listed twice. A file holds one video's frames, each once.")
        frames[number] = index
    return frames


def _by_file_name(names: Sequence[str], frame_names: Sequence[str], all_numbered: bool, notes: Notes) -> dict[int, int]:
    """Matches images to frame files by name. Returns {} if the match is unclear and frame ids can be used instead."""
    indices = {name: index for index, name in enumerate(names)}
    if len(indices) < len(names):
        require(all_numbered, "two images have the same file_name. Give each frame one entry.")
        return {}
    frames = {number: index for number, index in enumerate(find_by_name(indices, frame_names)) if index is not None}
    if all_numbered and len(frames) not in (len(frame_names), len(names)):
        return {}
    require(
        frames,
        f"none of its images, such as {names[0]}, is among the frames, such as {frame_names[0]}. "
        "Give each image its frame's file_name, or a frame_id from 0.",
    )
    notes.leave_out("image", "of other frames than the folder's", len(names) - len(frames))
    return frames


def _numbers_in_names(names: Sequence[str], notes: Notes) -> list[int]:
    """Takes the frame numbers from the one number in which the names differ."""
    advice = "has no frame_id, and its file names do not number one video's frames. Give each image a frame_id from 0."
    stems = [file_stem(name) for name in names]
    require(len({re.sub(r"\d+", "0", stem) for stem in stems}) == 1, advice)
    columns = list(zip(*(map(int, re.findall(r"\d+", stem)) for stem in stems), strict=True))
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    require(len(varying) == 1 and max(varying[0]) <= limits.FRAMES.most, advice)
    first = 1 if min(varying[0]) == 1 else 0  # ffmpeg numbers its files from 1
    notes.assume(f"it has no frame_id, so frames are numbered as its file names are, counting from {first}")
    return [number - first for number in varying[0]]
