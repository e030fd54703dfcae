"""What the paths given to `jaxvrd detect` stand for, and the names that their results get."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jaxvrd.core.console import log
from jaxvrd.formats import images, videos
from jaxvrd.formats.files import visible_files
from jaxvrd.formats.media import is_video, open_media

MARK = ".relations"
_LONGEST_STEM = 50  # characters; a file name holds 255 bytes


class Input(NamedTuple):
    path: Path
    predictions: Path
    drawn: Path

    @property
    def key(self) -> str:
        """Its id in the predictions: an image's file name, or a video's without its suffix."""
        return open_media(self.path).name


def gather_inputs(paths: Sequence[Path], folders: str, output: Path) -> list[Input]:
    """No two results share a name, even where letter case is ignored, and none is written over an input."""
    found = list(
        dict.fromkeys(item for path in paths for item in (_expand(path, folders) if path.is_dir() else [path]))
    )
    taken, inputs = {str(path.resolve()).casefold() for path in found}, []
    for path in found:
        stem, number = (path.resolve().name if path.is_dir() else path.stem)[:_LONGEST_STEM], 1
        while True:
            name = f"{stem}{f'-{number}' if number > 1 else ''}{MARK}"
            files = output / f"{name}.json", output / f"{name}{'.mp4' if is_video(path) else '.jpg'}"
            keys, number = {str(file.resolve()).casefold() for file in files}, number + 1
            if not keys & taken:
                break
        taken |= keys
        inputs.append(Input(path, *files))
    return inputs


def _expand(folder: Path, kind: str) -> list[Path]:
    items, stills = list[Path](), defaultdict[Path, list[Path]](list)
    for file in visible_files(folder, images.SUFFIXES + videos.SUFFIXES):
        if not file.stem.endswith(MARK):
            (items if is_video(file) else stills[file.parent]).append(file)
    for parent, files in stills.items():
        frames = _look_like_frames(files) if kind == "auto" else kind == "frames"
        if kind == "auto" and len(files) > 1:
            log.info(
                f"{parent}: taking {len(files)} images as {'the frames of a video' if frames else 'photographs'}; "
                "--folders can say otherwise."
            )
        items += [parent] if frames else files
    return items or [folder]


def _look_like_frames(files: list[Path]) -> bool:
    """Frames are numbered alike and of one size. A camera's numbered photographs give themselves away by their EXIF."""
    if len(files) < 2 or len({re.sub(r"\d+", "0", file.stem) for file in files}) > 1:
        return False
    headers = [header for header in map(images.peek, files) if header]
    return len({size for size, _ in headers}) == 1 and not any(from_camera for _, from_camera in headers)
