"""Finds the inputs of `jaxvrd detect`, and the boxes or tracks that the user gives for them."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxvrd.core.console import log
from jaxvrd.core.errors import named, require
from jaxvrd.core.records import Detections
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.core.records.videos import TRACK_KEYS
from jaxvrd.formats import images
from jaxvrd.formats.coco import CocoFile, CocoImage, read_coco
from jaxvrd.formats.files import PathLike, digest, is_json, visible_files
from jaxvrd.formats.media import is_media, is_video, require_no_url
from jaxvrd.formats.mot import CORNERS_ADVICE, read_mot
from jaxvrd.formats.placement import may_be_corners, refuse_corners, require_inside
from jaxvrd.formats.videos import VideoSource
from jaxvrd.formats.vidvrd import read_tracks
from jaxvrd.inference.given import stretched
from jaxvrd.results.slots import MARK
from jaxvrd.results.stills import look_like_frames


class Given(NamedTuple):
    """The user's own objects for one input."""

    objects: Any  # Detections, {frame: Detections} or Tracks
    coco: CocoFile | None = None
    entries: Sequence[CocoImage] = ()  # the input's entries in the COCO file
    tracks_file: PathLike | None = None  # the source of the objects, if not a COCO file

    @property
    def fingerprint(self) -> str:
        """Covers only this input's objects, so editing one entry of the file redoes only one input."""
        return digest(_fingerprint(self.objects), [entry.size for entry in self.entries])

    @property
    def labels(self) -> set[str]:
        if isinstance(self.objects, Detections):
            return set(self.objects.labels)
        if isinstance(self.objects, Mapping):
            return {label for scene in self.objects.values() for label in scene.labels}
        return {track.label for track in self.objects}

    def for_picture(self, path: Path, shown: tuple[int, int], stored: tuple[int, int]) -> Any:
        """Returns the objects for `RelationDetector`. Refuses boxes that were made for another width and height."""
        # An anamorphic video's boxes may be in stored or in shown pixels. The two sizes differ in one side only.
        larger = max(shown, stored)
        if self.coco is None:
            self._require_tracks_inside(path, larger)
            return self.objects
        declared = {entry.size for entry in self.entries if entry.size}
        if shown != stored and shown in declared:
            self.coco.require_size(self.entries, shown, path)
            return {frame: stretched(scene, shown, stored) for frame, scene in self.objects.items()}
        self.coco.require_size(self.entries, stored if declared else larger, path)
        return self.objects

    def _require_tracks_inside(self, path: Path, picture: tuple[int, int]) -> None:
        is_by_frame = isinstance(self.objects, Mapping)
        parts = self.objects.values() if is_by_frame else self.objects
        boxes = np.concatenate([NO_DETECTIONS.boxes, *(part.boxes for part in parts)])
        place = f"{path}, with {self.tracks_file}"
        if is_by_frame and may_be_corners(boxes):
            with named(place):
                refuse_corners(boxes, picture, CORNERS_ADVICE)
        require_inside(boxes, picture, place)


def _fingerprint(objects: Any) -> str:
    if isinstance(objects, Detections):
        return digest(objects.boxes, objects.labels, objects.scores, objects.ids)
    if isinstance(objects, Mapping):
        return digest(*(part for frame, scene in objects.items() for part in (frame, _fingerprint(scene))))
    return digest(*(getattr(track, key) for track in objects for key in TRACK_KEYS))


class GivenObjects(NamedTuple):
    """The file with the user's own boxes or tracks, if there is one."""

    detections: PathLike | None = None
    tracks: PathLike | None = None
    classes: Sequence[str] = ()
    coco_index: PathLike | None = None

    @property
    def path(self) -> PathLike | None:
        return self.detections or self.tracks

    def read(self, inputs: Sequence[Path]) -> list[Given | None]:
        """Each input's objects; None where there are none."""
        if not self.path:
            return [None] * len(inputs)
        pictures = [item for item in inputs if not is_video(item)]
        if self.detections and pictures:
            file = read_coco(self.path, self.coco_index)
            entries = zip(pictures, file.for_pictures([item.as_posix() for item in pictures]), strict=True)
            found = {item: Given(entry.detections, file, [entry]) for item, entry in entries if entry}
            return [found.get(item) for item in inputs]
        require(not pictures, "--tracks is for videos. Give the boxes of images with --detections.")
        if self.tracks and is_json(self.path):
            require(
                not self.classes,
                "--classes is for MOT text. A tracks JSON has its class names, so leave --classes out.",
            )
            by_name = {name: Given(tracks, tracks_file=self.path) for name, tracks in read_tracks(self.path).items()}
            if len(by_name) == len(inputs) == 1:
                return [*by_name.values()]
            return [by_name.get(VideoSource(item).name) for item in inputs]
        require(len(inputs) == 1, f"{self.path} holds the frames of one video. Give that video alone.")
        if self.tracks:
            return [Given(read_mot(self.path, self.classes, with_ids=True).detections, tracks_file=self.path)]
        file = read_coco(self.path, self.coco_index)
        frames = file.for_video([frame.as_posix() for frame in VideoSource(inputs[0]).frame_files], with_ids=True)
        return [Given({number: entry.detections for number, entry in frames.items()}, file, list(frames.values()))]


def gather_inputs(paths: Sequence[Path], folders: str) -> list[Path]:
    """Lists the pictures, videos and folders of frames under some paths. One with two paths is listed once."""
    for path in paths:
        require_no_url(path)
    found = [item for path in paths for item in (_expand(path, folders) if path.is_dir() else [path])]
    distinct: dict[str, Path] = {}
    for path in found:
        distinct.setdefault(os.path.realpath(path), path)
    return list(distinct.values())


def _expand(folder: Path, kind: str) -> list[Path]:
    """Lists a folder's inputs. `kind` is the option --folders."""
    items: list[Path] = []
    stills: dict[Path, list[Path]] = defaultdict(list)
    others: Counter[str] = Counter()
    for file in visible_files(folder, [""]):
        if file.stem.endswith(MARK):
            continue
        if not is_media(file):
            others[file.suffix.lower() or "without a suffix"] += 1
        elif file.suffix.lower() in images.SUFFIXES and not is_video(file):
            stills[file.parent].append(file)
        else:
            items.append(file)
    if others:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common())
        log.info(f"{folder}: leaving out files that are not pictures or videos of a known kind: {kinds}.")
    for parent, files in stills.items():
        are_frames = look_like_frames(files) if kind == "auto" else kind == "frames"
        if kind == "auto" and len(files) > 1:
            guess = "the frames of a video" if are_frames else "photographs"
            log.info(f"{parent}: taking {len(files)} images as {guess}; --folders can say otherwise.")
        items += [parent] if are_frames else files
    return items or [folder]
