"""What the paths given to `jaxvrd detect` stand for."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import Detections
from jaxvrd.core.records.videos import TRACK_KEYS
from jaxvrd.formats import images, videos
from jaxvrd.formats.coco import read_frame_detections, read_image_detections
from jaxvrd.formats.files import PathLike, digest, is_json, visible_files
from jaxvrd.formats.matching import find_by_name
from jaxvrd.formats.media import is_video, open_media
from jaxvrd.formats.mot import read_mot
from jaxvrd.formats.vidvrd import read_tracks
from jaxvrd.results.folder import MARK


class GivenObjects(NamedTuple):
    """The file with the user's own boxes or tracks, if there is one."""

    detections: PathLike | None = None
    tracks: PathLike | None = None
    classes: Sequence[str] = ()

    @property
    def path(self) -> PathLike | None:
        return self.detections or self.tracks

    def fingerprint(self, objects: Any) -> str:
        """Of one input's objects, so that a change to another's entry redoes only that other."""
        if isinstance(objects, Detections):
            return digest(objects.boxes, objects.labels, objects.scores, objects.ids)
        if isinstance(objects, Mapping):
            return digest(*(part for frame, own in objects.items() for part in (frame, self.fingerprint(own))))
        return digest(*(getattr(track, key) for track in objects or () for key in TRACK_KEYS))

    def labels(self, objects: Sequence[Any]) -> set[str] | None:
        """Those among what `read` gave; None if there is no file."""
        parts = [part for own in objects if own for part in (own.values() if isinstance(own, Mapping) else [own])]
        labels = (own.labels if isinstance(own, Detections) else [track.label for track in own] for own in parts)
        return {label for own in labels for label in own} if self.path else None

    def read(self, inputs: Sequence[Path]) -> list[Any]:
        """Each input's objects; None where there are none."""
        if not self.path:
            return [None] * len(inputs)
        videos = [is_video(item) for item in inputs]
        if self.detections and not any(videos):
            return find_by_name(read_image_detections(self.path), [item.as_posix() for item in inputs])
        require(all(videos) or self.detections, "--tracks is for videos. Give the boxes of images with --detections.")
        if self.tracks and is_json(self.path):
            require(not self.classes, "--classes is for MOT text. The tracks JSON names its own.")
            by_name = read_tracks(self.path)
            return (
                [*by_name.values()]
                if len(by_name) == len(inputs) == 1
                else [by_name.get(open_media(own).name) for own in inputs]
            )
        require(len(inputs) == 1, f"{self.path} holds the frames of one video. Give that video alone.")
        return [read_mot(self.path, self.classes, True).detections if self.tracks else read_frame_detections(self.path)]


def gather_inputs(paths: Sequence[Path], folders: str) -> list[Path]:
    """The pictures, videos and folders of frames. One that is reached by two paths counts once."""
    found = [item for path in paths for item in (_expand(path, folders) if path.is_dir() else [path])]
    distinct: dict[Path, Path] = {}
    for path in found:
        distinct.setdefault(path.resolve(), path)
    return list(distinct.values())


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
